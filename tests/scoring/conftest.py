import pandas as pd
import pytest
from support import simulated

import gvdnn
from gvdnn.io.parquet import write_events


@pytest.fixture
def predict(tmp_path, monkeypatch):
    """The command, in this process. It gives the table that a user would read."""
    monkeypatch.chdir(tmp_path)

    def run(*overrides, model="pretrained", output="out"):
        return pd.read_parquet(gvdnn.run("predict", *overrides, model=model, output=output).output)

    return run


@pytest.fixture
def inputs(tmp_path):
    """Three files of 300 events, in the folder `in`."""
    (tmp_path / "in").mkdir()
    for name in ("eas", "nu_atm", "nu_cosm"):
        write_events(simulated(name, 300), tmp_path / f"in/{name}.parquet", {"gvdnn.simulated": name})
    return tmp_path / "in"
