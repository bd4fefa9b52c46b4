"""The reconstruction as a stage: what it learns from, and what it gives."""

import numpy as np
import pytest
from support import simulated
from training.cases import QUICK, card

import gvdnn
from gvdnn.events.distortions import Distortions
from gvdnn.events.table import Columns, Events
from gvdnn.io.parquet import write_events
from gvdnn.networks.reconstructor import OUTPUTS
from gvdnn.reconstruction import accuracy


def reconstructed(events):
    outputs = gvdnn.Pipeline.load("pretrained").judge(events, cascade=False).rows
    return accuracy.with_truth(outputs, events.rows, "muon_energy")


@pytest.mark.parametrize(
    ("strengths", "median"), [({}, 1.7), ({"scattering_delay_ns_per_m": 0.3}, 3.5), ({"time_smear_ns": 29}, 6.5)]
)
def test_the_shipped_stage_finds_the_direction_and_its_errors_cover(strengths, median):
    rows = reconstructed(Distortions.only(**strengths).apply(simulated("nu_cosm", 3000).take(np.arange(1500)), 0))
    assert accuracy.within_radius(rows).mean() == pytest.approx(0.9, abs=0.04)
    assert accuracy.within_ellipse(rows).mean() == pytest.approx(0.9, abs=0.04)
    h8s3 = rows.take((rows.n_signal_hits >= 8) & (rows.n_signal_strings >= 3))
    assert np.median(accuracy.angular_error(h8s3)) < median
    assert accuracy.energy_error(h8s3).mean() < 0.43


def test_one_string_gives_a_zenith_and_an_error_that_leaves_the_azimuth_open():
    rows = reconstructed(simulated("nu_atm", 1500))
    rows = rows.take((rows.n_signal_strings == 1) & (rows.zenith > 25))
    assert len(rows.zenith) > 50
    assert np.median(np.abs(rows.zenith - rows.true_zenith)) < 6
    assert np.median(rows.ellipse_major / np.sin(np.radians(rows.zenith))) > 140
    assert np.median(np.abs(rows.ellipse_angle - 90)) < 10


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
