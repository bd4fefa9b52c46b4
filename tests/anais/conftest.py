import pytest
from anais.cases import stage_settings
from support import config_of

from gvdnn.anais.job import train_anais
from gvdnn.anais.training.samples import simulate_sample
from gvdnn.anais.training.study import run_study
from gvdnn.core.output import output_folder
from gvdnn.events.table import Columns

SMALL = ("simulator.modules=3", "simulated_events={neutron:30000,blank:60000,background:90000}")


@pytest.fixture(scope="session")
def stage():
    return stage_settings(*SMALL)


@pytest.fixture(scope="session")
def samples(stage):
    return {run: simulate_sample(run, stage, seed=0) for run in stage.simulated_events}


@pytest.fixture(scope="session")
def study(stage, samples):
    return run_study(samples, stage, seed=0)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The output of the command that makes the same `study`."""
    output = tmp_path_factory.mktemp("anais")
    config = config_of("train", "stage=anais", "logger.mode=disabled", *(f"stage.{one}" for one in SMALL))
    with output_folder(output, config):
        train_anais(config, output)
    return output


@pytest.fixture
def records(stage):
    return Columns.concatenate(list(stage.simulator.records("neutron", 60, seed=5)))
