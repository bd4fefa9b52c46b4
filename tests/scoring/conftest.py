import pandas as pd
import pytest
from support import config_of, simulated

from gvdnn.core.output import output_folder
from gvdnn.io.parquet import write_events
from gvdnn.scoring.job import score_files


@pytest.fixture
def predict(trained, tmp_path, monkeypatch):
    """The command, in this process. It gives the table that a user would read."""
    monkeypatch.chdir(tmp_path)

    def run(*overrides, output="out"):
        config = config_of("predict", f"model={trained.model}", *overrides)
        with output_folder(tmp_path / output, config):
            score_files(config, tmp_path / output)
        return pd.read_parquet(tmp_path / output)

    return run


@pytest.fixture
def inputs(tmp_path):
    """Three files of 300 events, in the folder `in`."""
    (tmp_path / "in").mkdir()
    for name in ("eas", "nu_atm", "nu_cosm"):
        write_events(simulated(name, 300), tmp_path / f"in/{name}.parquet", {"gvdnn.simulated": name})
    return tmp_path / "in"
