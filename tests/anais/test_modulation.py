import json

import numpy as np
import pandas as pd
import pytest
from anais.cases import write_records
from scipy.optimize import minimize

import gvdnn
from gvdnn.anais.modulation import job
from gvdnn.anais.modulation.fit import fit_rates, waves
from gvdnn.anais.modulation.live_times import Intervals
from gvdnn.anais.modulation.rates import Rates
from gvdnn.anais.modulation.result import analyse
from gvdnn.anais.modulation.settings import Background, Modulation
from gvdnn.core.errors import UserError
from gvdnn.reports.page import Page

START, DAY = pd.Timestamp("2018-01-01").timestamp(), 86400


@pytest.fixture(scope="module")
def settings():
    config = gvdnn.configure("modulation", "input=none")
    return Modulation.parse({key: config[key] for key in Modulation.model_fields})


@pytest.fixture
def fit(run, monkeypatch):
    """Run the command without drawing its figures, and return its JSON."""
    monkeypatch.setattr(job, "page_of", lambda *arguments: Page("", [], notices=arguments[4]))
    return lambda *arguments: json.loads((run("modulation", *arguments) / "modulation.json").read_text())


def toy(rng, amplitude=0.0105, phase=152.5, days=None, detectors=3, exposure=600.0):
    """Return a table of rates whose backgrounds, of tritium, lead-210 and sodium-22, are not of the fit's form."""
    day, detector = (
        axis.ravel() for axis in np.meshgrid(np.arange(220.0, 2400, 15) if days is None else days, range(detectors))
    )
    rate = 0.6 + 0.3 * detector * np.exp(-day / 6490) + 2 * np.exp(-day / 11700) + 0.2 * np.exp(-day / 1370)
    rate += amplitude * np.sinc(15 / 365.25) * np.cos(2 * np.pi * (day - phase) / 365.25)
    exposure = exposure * rng.uniform(0.5, 1, len(day))
    return pd.DataFrame(
        {"day": day, "detector": detector, "counts": rng.poisson(rate * exposure), "exposure": exposure}
    )


def test_cosine_100s_amplitude_is_reproduced(shared_data, fit, tmp_path):
    wide = pd.read_csv(shared_data / "cosine100/EventRate_erc1-6.csv")
    crystals = []
    for name in (f"crystal{number}" for number in (2, 3, 4, 6, 7)):
        counts = wide[f"counts_{name}"]
        columns = {"day": wide.day_centers, "detector": name, "counts": counts}
        crystals.append(pd.DataFrame(columns | {"exposure": counts / wide[f"event_rate_{name}"]}))
    pd.concat(crystals).to_csv(tmp_path / "rates.csv", index=False)
    amplitude = fit("input=rates.csv")["amplitude"]
    assert amplitude["value"] == pytest.approx(0.0017, abs=0.3 * 0.0029)
    assert amplitude["error"] == pytest.approx(0.0029, rel=0.1)


def test_toys_recover_the_signal_and_their_intervals_cover(settings):
    rng, pulls, p_values = np.random.default_rng(0), [], []
    for _ in range(200):
        rates = Rates.of(toy(rng, exposure=6000))
        found = fit_rates(rates, settings.background, waves(rates, 365.25, 152.5)[:, :1])
        pulls.append((found.amplitudes[0] - 0.0105) / np.sqrt(found.covariance[0, 0]))
        p_values.append(found.chi2 / found.ndof)
    assert np.mean(pulls) == pytest.approx(0, abs=0.21)  # three errors of 200 toys, like the next two
    assert np.std(pulls) == pytest.approx(1, abs=0.15)
    assert np.mean(np.abs(pulls) < 1) == pytest.approx(0.683, abs=0.1)
    assert np.mean(p_values) == pytest.approx(1, abs=0.02)


def test_the_fit_is_the_poisson_maximum_at_low_counts():
    rates = Rates.of(toy(np.random.default_rng(1), amplitude=1, detectors=1, exposure=1.0))
    wave = waves(rates, 365.25, 152.5)[:, 0]

    def cost(values):
        expected = (values[0] + values[1] * wave) * rates.exposure
        return np.sum(expected - rates.counts * np.log(expected))

    found = fit_rates(rates, Background(lifetimes=[], degree=0), wave[:, None])
    assert found.amplitudes[0] == pytest.approx(minimize(cost, [2.5, 0], method="Nelder-Mead").x[1], abs=2e-3)


def test_the_free_phase_and_the_compatibilities(settings):
    rates = Rates.of(toy(np.random.default_rng(2), amplitude=0.1, phase=350))
    result = analyse(rates, settings).result
    free, value, error = result.free_phase, result.amplitude.value, result.amplitude.error
    assert free.amplitude.value == pytest.approx(0.1, abs=3 * free.amplitude.error)
    assert free.phase.value == pytest.approx(350, abs=3 * free.phase.error)
    assert free.phase.error == pytest.approx(error / 0.1 * 365.25 / 2 / np.pi, rel=0.2)
    assert value == pytest.approx(0.1 * np.cos(2 * np.pi * (350 - 152.5) / 365.25), abs=3 * error)
    assert result.no_modulation.sigma == pytest.approx(-value / error)
    assert result.dama.sigma == pytest.approx((0.0105 - value) / np.hypot(error, 0.0011))
    other = fit_rates(rates, settings.other_backgrounds[0], waves(rates, 365.25, 152.5)[:, :1])
    assert value + result.other_backgrounds[0].shift == pytest.approx(other.amplitudes[0])


def test_a_blind_fit_shows_nothing_of_the_amplitude(run, tmp_path, capsys):
    toy(np.random.default_rng(3), amplitude=0.5, detectors=1).assign(detector="<b>$x").to_csv(tmp_path / "a.csv")
    blind, printed = run("modulation", "input=a.csv", "blind=true"), capsys.readouterr().out
    opened = run("modulation", "input=a.csv")
    hidden, shown = (json.loads((folder / "modulation.json").read_text()) for folder in (blind, opened))
    assert hidden["amplitude"] == shown["amplitude"] | {"value": None}
    assert hidden["free_phase"] is hidden["dama"] is hidden["no_modulation"] is None
    value = f"{shown['amplitude']['value']:.4f} ±"
    assert value in (opened / "report.html").read_text()
    assert value not in (blind / "report.html").read_text() + printed
    assert "<b>" not in (opened / "report.html").read_text()
    assert not (blind / "rates.csv").exists()


def test_a_blind_page_draws_the_same_points_whatever_the_amplitude(settings):
    table, blind, drawn = toy(np.random.default_rng(4), 0, detectors=1), settings.model_copy(update={"blind": True}), []
    for amplitude in (0, 0.2):
        signal = np.rint(amplitude * table.exposure * np.cos(2 * np.pi * (table.day - 100) / 365.25))
        rates = Rates.of(table.assign(counts=table.counts + signal))
        page = job.page_of(rates, analyse(rates, blind), blind, None, [], {}, False)
        drawn.append(
            np.concatenate([line.get_ydata() for one in page.plots for ax in one.figure.axes for line in ax.lines])
        )
    np.testing.assert_allclose(*drawn, atol=0.01)


@pytest.mark.parametrize(
    ("days", "cause"),
    [
        (np.arange(0.0, 340, 10), "span 340 days.*at least a year"),
        (np.add.outer(365.0 * np.arange(6), [140, 150, 160]).ravel(), "degenerate"),
        (np.r_[np.arange(0.0, 60, 10), np.arange(900.0, 960, 10)], "degenerate"),
        (np.arange(0.0, 3000, 365), "at least three in a year"),
    ],
)
def test_too_little_data_gets_a_message_and_no_number(fit, tmp_path, days, cause):
    toy(np.random.default_rng(0), days=days).to_csv(tmp_path / "a.csv")
    with pytest.raises(UserError, match=cause):
        fit("input=a.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("counts", 12.5, "whole number of counts"),
        ("counts", -1, "whole number of counts"),
        ("exposure", 0, "exposure above 0"),
        ("exposure", np.nan, "exposure above 0"),
        ("day", 58000, "not a Julian date"),
        ("day", 220, "repeats the day and detector"),
    ],
)
def test_a_bad_row_is_named(fit, tmp_path, column, value, cause):
    table = toy(np.random.default_rng(0)).astype({"counts": float})
    table.loc[4, column] = value
    table.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    with pytest.raises(UserError, match=rf"a\.csv: row 5 .*{cause}"):
        fit("input=a.csv")


def test_live_time_is_shared_out_among_the_bins():
    intervals = Intervals(np.array([1.0, 8.0, 30.0]), np.array([3.0, 14.0, 31.0]), np.array([1.0, 0.5, 1.0]))
    seconds, middle = intervals.binned(np.array([0.0, 10, 20, 30, 40]))
    np.testing.assert_allclose([seconds, middle], [[3, 2, 0, 1], [(2 * 2 + 9) / 3, 12, np.nan, 30.5]])
    assert list(intervals.holding(np.array([0.0, 1, 5, 31, 32]))) == [-1, 0, -1, 2, -1]


@pytest.fixture
def runs(samples, predict, tmp_path):
    """Feature tables over three years, whose single hits are modulated by 30%. Module 0 stops after two."""
    rng, events = np.random.default_rng(0), pd.DataFrame(samples["background"].events)
    day = rng.uniform(0, 1096, len(events))
    events["multiplicity"] = rng.choice([1, 2], len(events), p=[0.7, 0.3])
    events["time"], events["run"] = START + DAY * day, day.astype(int) // 100
    kept = (
        rng.random(len(day))
        < np.where(events.multiplicity > 1, 1, 1 + 0.3 * np.cos(2 * np.pi * (day - 152.5) / 365.25)) / 1.3
    )
    events[kept & ((events.detector > 0) | (day < 730))].to_parquet(tmp_path / "runs.parquet")
    live = {
        "start": START,
        "stop": START + DAY * np.array([730, 1096, 1096]),
        "detector": range(3),
        "live_fraction": 0.005,
    }
    pd.DataFrame(live).to_csv(tmp_path / "live.csv")
    return predict("input=runs.parquet", output="scores")


def test_predictions_and_live_times_give_the_rates_and_the_amplitude(runs, study, fit, run, tmp_path):
    found, outcome = fit("input=scores", "live_times=live.csv"), study.filters["XGBoost"].outcome
    rates = pd.read_csv(tmp_path / "_output0/rates.csv")
    assert rates.groupby("detector").counts.sum().tolist() == runs.groupby("detector").accepted.sum().tolist()
    sensitive = 12.5 * (outcome.kept / outcome.neutrons) @ np.diff(study.grid.edges)
    np.testing.assert_allclose(
        rates.groupby("detector").exposure.sum(), 0.005 * np.array([730, 1096, 1096]) * sensitive
    )
    amplitude, mean = found["amplitude"], rates.counts.sum() / rates.exposure.sum()
    assert amplitude["value"] == pytest.approx(0.3 * mean, abs=3 * amplitude["error"])
    assert amplitude["error"] < 0.05 * mean
    assert fit("input=_output0/rates.csv")["amplitude"] == pytest.approx(amplitude)
    assert found["simulated"]
    control = fit("input=scores", "live_times=live.csv", "hits=multiple", "background.lifetimes=[]", "bin_days=60")
    assert (control["no_modulation"]["sigma"] < 3, control["dama"]) == (True, None)


def test_missing_and_repeated_runs_are_refused(runs, predict, fit, tmp_path):
    predict("input=runs.parquet", "exclude.runs=[3]", output="without")
    with pytest.raises(UserError, match=r"after 2018-10-2.*has no events"):
        fit("input=without", "live_times=live.csv")
    with pytest.raises(UserError, match="more than once"):
        fit("input=[scores,without]", "live_times=live.csv")
    with pytest.raises(UserError, match="need live_times="):
        fit("input=scores")
    (tmp_path / "scores/_summary.json").unlink()
    with pytest.raises(UserError, match="incomplete"):
        fit("input=scores", "live_times=live.csv")


def test_predictions_with_a_fixed_gain_are_refused(records, predict, fit, tmp_path):
    write_records(records, tmp_path / "a.h5")
    predict("input=a.h5", "anais.photoelectron=model", output="scores")
    with pytest.raises(UserError, match="100% of the events were not calibrated by period"):
        fit("input=scores", "live_times=live.csv")
