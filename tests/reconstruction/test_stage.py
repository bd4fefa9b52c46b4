"""The reconstruction as a stage: what it learns from, and what it gives."""

import numpy as np
import pytest
from support import simulated
from training.cases import QUICK, card

import gvdnn
from gvdnn.events.table import Columns, Events
from gvdnn.io.parquet import write_events
from gvdnn.networks.reconstructor import OUTPUTS


def train_without(columns, folder, *overrides):
    events = simulated("nu_cosm", 300)
    rows = Columns({name: values for name, values in events.rows.items() if name not in columns})
    write_events(Events(events.offsets, events.hits, rows), folder / "nu.parquet")
    settings = ("stage=reconstruction", "upstream=pretrained", f"data.nu_cosm={folder / 'nu.parquet'}")
    small = ("stages.reconstruction.mixture={eas:0,nu_atm:0}", "encoder.reconstruction.batch_size=16")
    return gvdnn.run("train", *QUICK, *settings, *small, *overrides, output=folder / "out").output


def test_without_the_muons_energy_it_learns_the_primarys_and_says_so(tmp_path, capsys):
    output = train_without(["muon_energy"], tmp_path)
    assert card(output, "reconstruction")["trained_on"]["settings"]["energy"] == "energy"
    assert "mean error of the primary's energy" in capsys.readouterr().out

    events, pipeline = gvdnn.read(tmp_path / "nu.parquet")[:80], gvdnn.Pipeline.load(output)
    every, stopping = pipeline(events, cascade=False).to_list(), pipeline(events).to_list()
    for name in OUTPUTS:
        assert [row[name] is not None for row in every] == [row["n_signal_hits"] >= 4 for row in every]
        assert [row[name] is not None for row in stopping] == [row["candidate"] for row in stopping]
    pairs = [(one["zenith"], other["zenith"]) for one, other in zip(every, stopping, strict=True) if one["candidate"]]
    np.testing.assert_allclose(*np.transpose(pairs), atol=0.05)


@pytest.mark.parametrize(("column", "energy"), [("azimuth", "auto"), ("muon_energy", "muon_energy")])
def test_a_truth_that_the_monte_carlo_lacks_is_refused(tmp_path, column, energy):
    with pytest.raises(gvdnn.UserError, match=f"nu.parquet: the events of nu_cosm have no true {column}"):
        train_without([column], tmp_path, f"stages.reconstruction.energy={energy}")
