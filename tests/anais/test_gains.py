import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gvdnn.anais.simulation.simulator import DIGITIZER
from gvdnn.anais.waveforms.features import measure
from gvdnn.anais.waveforms.gains import Gains, Periods, daily_sums, joined
from gvdnn.core.errors import UserError
from gvdnn.events.table import Columns

START = 14 * 1300  # a day on which a period starts


def singles(day, charge, detector=0):
    ones = np.ones(len(day))
    columns = dict.fromkeys(("rms0", "rms1", "t0"), ones) | {"single0": charge * ones, "single1": 2 * charge * ones}
    return Columns(columns | {"time": 86400.0 * day, "detector": detector * ones.astype(int), "status": 0 * ones})


def test_the_last_peaks_give_each_pmts_gain(stage, samples):
    true = stage.simulator.gains() * 3.0 * 12.0 * np.sqrt(np.pi / np.log(16))  # height x width of a Gaussian
    measured = np.array(list(samples["background"].charges.values()))
    assert measured / true == pytest.approx(1.02, abs=0.04)


def test_too_few_sparse_pulses_are_refused(stage, records):
    with pytest.raises(UserError, match="sparse pulses"):
        Gains.measure(daily_sums(measure(records, DIGITIZER, stage.pulses)), stage.periods)


def test_each_period_has_its_own_charge_and_thin_ones_join_their_neighbours():
    period = np.repeat([0, 1, 2, 5, 6], [100, 40, 60, 100, 20])
    events, few = singles(START + 14 * period + 0.5, 10.0 + period), singles(np.full(5, START), 7.0, detector=3)
    gains = Gains.measure(joined([daily_sums(events), daily_sums(few)]), Periods(days=14, min_pulses=100), (1.0, 2.0))
    expected = np.repeat([10, (40 * 11 + 60 * 12) / 100, (100 * 15 + 20 * 16) / 120], [100, 100, 120])
    np.testing.assert_allclose(gains.charges(events), np.column_stack([expected, 2 * expected]))
    assert gains.charges(few).tolist() == [[1, 2]] * 5
    assert np.isnan(gains.charges(singles(np.full(1, START), 1.0, detector=2))).all()
    assert gains.unfollowed_share() == pytest.approx(5 / 325)


@given(st.integers(0, 2**32), st.integers(1, 30), st.integers(1, 200))
def test_calibrated_singles_average_one_photoelectron_however_the_input_is_cut(seed, days, min_pulses):
    rng = np.random.default_rng(seed)
    day = np.where(rng.random(500) < 0.05, np.nan, START + rng.uniform(0, 100, 500))
    events = singles(day, rng.gamma(6, 6, 500))
    sums = joined(daily_sums(events.take(rows)) for rows in np.array_split(rng.permutation(500), 7))
    gains = Gains.measure(sums, Periods(days=days, min_pulses=min_pulses))
    assert np.mean(events.single0 / gains.charges(events)[:, 0]) == pytest.approx(1)
    assert gains.table.pulses0.min() >= min_pulses
