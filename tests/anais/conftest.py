from itertools import count

import pandas as pd
import pytest
from anais.cases import stage_settings

import gvdnn
from gvdnn.anais.training import job
from gvdnn.anais.training.samples import simulate_sample
from gvdnn.anais.training.study import run_study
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
def trained(tmp_path_factory, samples, study):
    """The output of the command that makes `study`, which is not simulated and trained a second time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job, "simulate_sample", lambda run, *_: samples[run])
        patch.setattr(job, "run_study", lambda *_: study)
        settings = ("stage=anais", "logger.mode=disabled", *(f"stage.{one}" for one in SMALL))
        return gvdnn.run("train", *settings, output=tmp_path_factory.mktemp("anais")).output


@pytest.fixture
def records(stage):
    return Columns.concatenate(list(stage.simulator.records("neutron", 60, seed=5)))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in `tmp_path`, and return its output folder."""
    monkeypatch.chdir(tmp_path)
    numbers = count()

    def run(verb, *arguments, output=None):
        return tmp_path / gvdnn.run(verb, *arguments, output=output or f"_output{next(numbers)}").output

    return run


@pytest.fixture
def predict(run, trained):
    return lambda *arguments, **output: pd.read_parquet(run("predict", f"model={trained}", *arguments, **output))
