from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import find_peaks

from gvdnn.anais.inputs.wavedump import BinaryChannel
from gvdnn.anais.simulation.simulator import DIGITIZER
from gvdnn.anais.status import NAMES
from gvdnn.anais.waveforms.calibration import count_photoelectrons, energy_of, fixed_charges
from gvdnn.anais.waveforms.features import CAPS, EXTRA, PAPER, measure
from gvdnn.anais.waveforms.pulses import _find_peaks
from gvdnn.core.errors import UserError
from gvdnn.events.table import Columns

scipy_features = run_path(Path(__file__).parents[2] / "benchmarks/anais_reference.py")["features"]

TIME = np.arange(2520) / 2  # ns
SIGMA = 2.0  # ns
CHARGE = 10 * SIGMA * np.sqrt(2 * np.pi)  # mV ns of a spike that is 10 mV high


def spikes(*times):
    return sum((10 * np.exp(-0.5 * ((TIME - time) / SIGMA) ** 2) for time in times), 0 * TIME)


def features_of(stage, *pairs):
    """Of pairs of pulses in mV."""
    counts = 15000 - np.array(pairs) / DIGITIZER.millivolts
    events = measure(Columns(pmt0=counts[:, 0], pmt1=counts[:, 1]), DIGITIZER, stage.pulses)
    return count_photoelectrons(events, fixed_charges(events, (CHARGE, CHARGE)))


def test_an_exponential_gives_its_integrals(stage):
    pulse = np.where(TIME >= 250, 50 * np.exp(-(TIME - 250) / 230), 0)
    events = features_of(stage, (pulse, pulse / 3))

    def share(time):  # the running mean triggers 2 ns before a step this high
        return 1 - np.exp(-(time - 2) / 230)

    assert events.t0 == 248
    assert pytest.approx(1 - share(100) / share(600), abs=1e-6) == events.P1
    assert pytest.approx(share(50) / share(600), abs=1e-6) == events.P2
    for time in CAPS:
        assert events[f"CAP{time}"] == pytest.approx(share(time) / share(1260 - 248), abs=1e-6)
    assert events.Asynphe == pytest.approx(0.5)


def test_separate_photoelectrons_are_counted_and_timed(stage):
    events = features_of(stage, (spikes(250, 330, 500), spikes(250, 900)))
    assert (events.n0, events.n1) == (3, 2)
    assert events.nphe == pytest.approx(5, abs=0.03)  # a little comes before the trigger
    assert energy_of(events, 15.0) == pytest.approx(events.nphe / 15)
    assert events.mu_p + events.t0 == pytest.approx((250 + 330 + 500 + 250 + 900) / 5)
    assert events.prompt == pytest.approx(2, abs=0.03)
    assert events.per_peak == pytest.approx(1, abs=0.01)
    single = features_of(stage, (spikes(250), spikes(400)))
    assert events.flash == pytest.approx(2 * single.flash)

    def density(time):
        return np.log(0.85 / 230 * np.exp(-time / 230) + 0.15 / 1200 * np.exp(-time / 1200))

    assert events.like0 == pytest.approx((density(80) + density(250)) / 2)
    assert events.like1 == pytest.approx(density(650))


@pytest.mark.parametrize("run", ["neutron", "blank"])
def test_features_equal_the_scipy_reference(stage, run):
    records = next(stage.simulator.records(run, 500, seed=1))
    settings = stage.pulses.model_copy(update={"trigger": "first"})
    events = count_photoelectrons(measure(records, DIGITIZER, settings), np.full((500, 2), 40.0))
    usable = np.flatnonzero(events.status == 0)
    assert len(usable) > 470
    for event in usable:
        expected = scipy_features(np.array([records.pmt0[event], records.pmt1[event]]), DIGITIZER, stage.pulses)
        assert {name: events[name][event] for name in expected} == pytest.approx(expected, rel=1e-5, abs=1e-6)
        assert expected.keys() >= set(PAPER)


@given(st.lists(st.integers(0, 3), min_size=2, max_size=40), st.integers(0, 3))
def test_flat_steps_are_treated_as_scipy_treats_them(values, level):
    peaks = np.empty(40, np.int64)
    count = _find_peaks(np.array(values), float(level), peaks)
    assert list(peaks[:count]) == list(find_peaks(values, height=level)[0])


def test_measured_pulses_give_the_known_p1_and_p2(stage, shared_data):
    traces = next(BinaryChannel(shared_data / "waveforms/nai_wave.dat", 6006).read([range(100)])).samples
    digitizer = DIGITIZER.model_copy(update={"sampling": 1, "samples": 6006, "millivolts": 1, "limits": (-1.0, 1024.0)})
    settings = stage.pulses.model_copy(update={"baseline": 1000, "trigger_mean": 5, "trigger_level": 3})
    events = measure(Columns(pmt0=traces, pmt1=traces), digitizer, settings)
    assert len(traces) == 53
    assert [np.median(events.P1), np.median(events.P2)] == pytest.approx([0.696, 0.134], abs=5e-4)
    by_default = measure(Columns(pmt0=traces, pmt1=traces), digitizer, stage.pulses)
    assert not by_default.status.any()
    assert pytest.approx(events.P1, abs=0.04) == by_default.P1


def test_unusable_records_are_named_and_have_no_features(stage):
    good, nothing = spikes(250, 400), spikes()
    cases = {
        "ok": (good, nothing),
        "empty": (nothing, nothing),
        "late": (spikes(470), spikes(480)),
        "saturated": (good, 200 * good),
        "not_finite": (good, np.where(TIME == 700, np.nan, good)),
    }
    events = features_of(stage, *cases.values())
    assert list(NAMES[events.status]) == list(cases)
    for name in (*PAPER, *EXTRA):
        assert list(np.isfinite(events[name])) == [True, False, False, False, False]


@given(st.integers(0, 2**32), st.floats(0.1, 300))
def test_any_record_that_is_ok_has_finite_features(stage, seed, level):
    noise = np.random.default_rng(seed).normal(0, level, (20, 2, 2520))
    events = features_of(stage, *noise)
    assert all(np.isfinite(events[name][events.status == 0]).all() for name in (*PAPER, *EXTRA))


def test_a_record_too_short_for_the_windows_is_refused(stage):
    with pytest.raises(UserError, match=r"check input\.sampling"):
        measure(Columns(pmt0=np.ones((1, 900)), pmt1=np.ones((1, 900))), DIGITIZER, stage.pulses)


def test_the_trigger_finds_a_late_pulse_in_a_noisy_record(stage):
    time, digitizer = np.arange(3000), DIGITIZER.model_copy(update={"sampling": 1, "samples": 3000})
    pulse = np.where(time >= 1700, 80 * np.exp(-(time - 1700) / 230), 0) + 24 * np.exp(-0.5 * ((time - 600) / 5) ** 2)
    traces = np.rint(15000 - pulse + np.random.default_rng(0).normal(0, 4.4, (2, 200, 3000))).astype(np.int16)
    events = measure(Columns(pmt0=traces[0], pmt1=traces[1]), digitizer, stage.pulses)
    assert np.abs(events.t0 - 1700).max() < 5  # neither the noise nor the dark count at 600 ns
    assert pytest.approx((np.exp(-100 / 230) - np.exp(-600 / 230)) / (1 - np.exp(-600 / 230)), abs=0.03) == events.P1


def test_in_the_experiments_own_records_the_pulse_starts_at_the_first_crossing(stage):
    records = next(stage.simulator.records("neutron", 3000, seed=2))
    first = measure(records, DIGITIZER, stage.pulses.model_copy(update={"trigger": "first"}))
    found = measure(records, DIGITIZER, stage.pulses)
    prompt = (first.t0 < 260) & (first.n0 + first.n1 < 60)
    assert np.mean(np.abs(found.t0 - first.t0)[prompt] <= 1) > 0.995
