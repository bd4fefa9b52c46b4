"""The fit against pseudo-data whose distortions it is not told."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support import key_paths, random_events, read_wandb, simulated

import gvdnn
from gvdnn import Pipeline, UserError
from gvdnn.calibration.comparison import Means, agreement
from gvdnn.calibration.fit import fit, means_of
from gvdnn.calibration.scores import bulk_of_scores
from gvdnn.calibration.summaries import SUMMARIES, histograms, selected
from gvdnn.events.calibration import Calibration
from gvdnn.events.distortions import Distortions
from gvdnn.events.light import LIGHT_SPEED
from gvdnn.events.prepare import prepare
from gvdnn.events.table import FEATURES, Columns, Events
from gvdnn.io.parquet import write_events


@cache
def showers(seed):
    events = simulated("eas", 12_000, seed)
    return events.take(events.count(events.hits.signal) >= 5)


def pseudo_data(**strengths):
    return Distortions.only(**strengths).apply(showers(12), seed=0)


def only(events, *columns):
    return Events(events.offsets, events.hits.only(*FEATURES, *columns), events.rows.only("key"))


def calibrate(folder, mc, data, *overrides):
    write_events(mc, folder / "mc.parquet")
    write_events(data, folder / "data.parquet")
    files = f"data.eas={folder}/mc.parquet", f"data.exp={folder}/data.parquet"
    gvdnn.run("calibrate", *files, *overrides, "logger.mode=disabled", output=folder / "out")
    return json.loads((folder / "out/calibration.json").read_text())


def test_the_command_finds_hidden_distortions_and_draws_them(tmp_path):
    hidden = {"time_smear_ns": 25, "charge_scale": 1.15, "noise_scale": 0.7, "light_yield": 1.2, "repeated_pulses": 0.2}
    write_events(showers(11), tmp_path / "mc.parquet")
    write_events(only(pseudo_data(**hidden)), tmp_path / "<b>data.parquet")
    files = {"eas": tmp_path / "mc.parquet", "exp": tmp_path / "<b>data.parquet"}
    gvdnn.run("calibrate", data=files, output=tmp_path / "out")

    found = json.loads((tmp_path / "out/calibration.json").read_text())
    assert found["time_smear_ns"]["value"] == pytest.approx(25, abs=3)
    assert found["charge_scale"]["value"] == pytest.approx(1.15, rel=0.03)
    for name, value in hidden.items():
        assert abs(found[name]["value"] - value) < 4 * found[name]["error"]
        assert found[name]["error"] < 0.1 * value
    goodness = found["goodness_of_fit"]
    assert goodness["explains_data"]
    assert goodness["before"]["p_value"] < 1e-50
    assert Calibration.read(tmp_path / "out", "baikal").values["noise_scale"] == found["noise_scale"]["value"]
    assert {path.stem for path in (tmp_path / "out/figures").iterdir()} == {"fitted", "scores"}
    assert "<b>" not in (tmp_path / "out/calibration.html").read_text("utf-8")

    released = json.loads((Path(__file__).parents[1] / "released/files/calibration.json").read_bytes())
    assert key_paths(released) - key_paths(found) <= {("left_out", name) for name in released["left_out"]}
    run = read_wandb(tmp_path / "out")
    assert "closing_figures" in run.history
    assert "calibration.json" in run.artifact_files
    assert run.summary["used_artifacts"][0].startswith("model-")


def test_no_smearing_is_found_where_there_is_none():
    """The two samples swap their roles, so that what they differ in by chance pulls the fits opposite ways."""
    names, gain = ["time_smear_ns", "charge_scale"], Distortions.only(charge_scale=0.9)
    fits = [fit(showers(a), means_of(selected(gain.apply(showers(b), 0))), names) for a, b in ((11, 12), (12, 11))]
    assert np.mean([found.strengths["time_smear_ns"].value for found in fits]) < 3
    assert [found.strengths["charge_scale"].value for found in fits] == pytest.approx([0.9, 0.9], rel=0.03)


def test_what_monte_carlo_lacks_the_truth_for_is_left_out_and_what_is_left_over_is_said(tmp_path, capsys):
    found = calibrate(tmp_path, only(showers(11)), pseudo_data(noise_scale=0.6), "model=null")
    assert found["left_out"]["scattering_delay_ns_per_m"] == "the hits of data.eas lack signal and distance"
    assert "noise_scale" in found["left_out"].keys() - found.keys()
    assert not found["goodness_of_fit"]["explains_data"]
    assert "It shows most in this histogram: hits far from the light in time" in capsys.readouterr().out
    assert "do not explain" in str(Calibration.read(tmp_path / "out", "baikal"))


def test_too_few_events_are_refused_by_the_name_of_their_file(tmp_path):
    with pytest.raises(UserError, match=r"data\.parquet: only 0 of 3 events in data\.exp have 8 modules"):
        calibrate(tmp_path, showers(11), prepare(random_events([0, 1, 40])))
    assert not (tmp_path / "out").exists()


def test_neutrinos_among_the_eas_and_charges_in_other_units_are_refused(tmp_path):
    few = showers(11).cut(0, 500)
    with pytest.raises(UserError, match=r"mc\.parquet: holds up-going events"):
        calibrate(tmp_path, Events.concatenate([few, simulated("nu_cosm", 300).cut(0, 5)]), few)
    with pytest.raises(UserError, match=r"data\.parquet: these events are unlike"):
        calibrate(tmp_path, few, few.with_hits(q=150 * few.hits.q))
    with pytest.raises(UserError, match="and a fit needs 500"):
        calibrate(tmp_path, few, few.with_hits(q=150 * few.hits.q), "allow_unfamiliar=true")


@pytest.mark.parametrize("setting", ["data.nu_atm=nu.root", "data.events.nu_cosm=9", "simulation.eas.horizon=true"])
def test_a_setting_without_effect_is_refused(tmp_path, setting):
    with pytest.raises(UserError, match=f"{setting.partition('=')[0]} has no effect"):
        gvdnn.run("calibrate", "data.eas=mc.root", "data.exp=data.root", setting, output=tmp_path / "out")


def test_neutrinos_in_the_data_do_not_enter_the_check_on_scores():
    pipeline, mc, data = Pipeline.load("pretrained"), selected(showers(11)), selected(showers(12))
    neutrinos = selected(simulated("nu_cosm", 300))
    neutrinos = neutrinos.take(pipeline.judge(neutrinos, cascade=True).rows.nu_logit > 0)
    compared = bulk_of_scores(pipeline, data, before=Events.concatenate([data, neutrinos]), after=mc)
    assert len(neutrinos) > 30
    np.testing.assert_allclose(compared.before.values, compared.data.values)


def test_a_vertical_muon_fills_the_bins_that_a_hand_calculation_gives():
    z = 15.0 * np.array([0, 1, 2, 3, 5, 6, 7, 8, 8, 8])
    t = -z / LIGHT_SPEED + np.array([0, 0, 0, 0, 0, 0, 0, 0, 40, 1000])
    hits = Columns(q=np.full(10, 2.5), t=t, x=np.zeros(10), y=np.zeros(10), z=z)
    events = selected(prepare(Events(np.array([0, 10]), hits, Columns())))
    assert events.count(events.hits.lit).tolist() == [8]
    found = {name: bins[0] for name, bins in histograms(events).items()}
    for name, value in {"step": 1, "bend": 0, "lit_charge": 2.5, "lit_modules": 8, "noise_hits": 1}.items():
        assert found[name][np.digitize(value, SUMMARIES[name].edges)] == 1
    assert found["gap"] == pytest.approx([6 / 7, 1 / 7, 0])
    assert found["repeats"][1] == found["afterpulses"][1] == 1 / 8


def test_the_chi_square_of_like_samples_has_its_degrees_of_freedom_as_mean():
    random = np.random.default_rng(0)

    def sample():
        shares = random.dirichlet(np.ones(4), 400)
        return Means(Columns(first=shares, twin=shares[:, ::-1]), random.uniform(0.2, 2, 400))

    found = [agreement(sample(), sample()) for _ in range(300)]
    assert {numbers.degrees_of_freedom for numbers in found} == {3}
    assert np.mean([numbers.chi2 for numbers in found]) == pytest.approx(3, abs=0.4)


def test_perfect_monte_carlo_has_uniform_p_values_with_many_bins_and_few_events():
    random = np.random.default_rng(0)
    samples = (Means(Columns(bins=random.normal(size=(60, 30))), np.ones(60)) for _ in range(600))
    p_values = np.array([agreement(data, mc).p_value for data, mc in zip(samples, samples, strict=True)])
    assert np.mean(p_values < 0.05) == pytest.approx(0.05, abs=0.035)  # a plain chi-square gives 0.35
