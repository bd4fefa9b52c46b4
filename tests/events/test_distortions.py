import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config_of, random_events, simulated

from gvdnn.core.errors import UserError
from gvdnn.events.distortions import EFFECTS, Distortions, lacking
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events

N = 3000
EVERYTHING = Distortions.parse(
    config_of("simulate", "sample=exp")["simulation"]["exp"]["distortions"] | {"dead_share": 0.1, "noise_scale": 2.5}
)


def table(events):
    return pd.DataFrame(dict(events.hits, key=events.per_hit(events.rows.key))).set_index(["key", "index"])


def distorted(seed=0, detector_seed=0, **strengths):
    """The hits before and after, each under its event's key and its own index."""
    events = simulated("nu_cosm", N)
    return table(events), table(Distortions.only(**strengths).apply(events, seed, detector_seed))


def test_every_strength_has_an_effect_and_none_changes_nothing():
    assert list(Distortions.model_fields) == list(EFFECTS)
    pd.testing.assert_frame_equal(*distorted(), atol=0.01)


def test_smearing_moves_t_res_with_the_time():
    before, after = distorted(time_smear_ns=25)
    shift = after.t_res - before.t_res
    assert (shift.mean(), shift.std()) == pytest.approx((0, 25), abs=0.2)
    recentring = after.t - before.t - shift
    assert recentring.groupby("key").std().max() < 0.01
    assert after.t.groupby("key").is_monotonic_increasing.all()


def test_a_fit_sees_the_same_random_numbers_at_every_strength():
    (before, little), (_, much), (_, other) = (
        distorted(time_smear_ns=10),
        distorted(time_smear_ns=30),
        distorted(1, time_smear_ns=10),
    )
    assert ((much.t_res - before.t_res) - 3 * (little.t_res - before.t_res)).abs().max() < 0.01
    assert abs((little.t_res - before.t_res).corr(other.t_res - before.t_res)) < 0.01


def test_scattering_only_delays_light_and_more_from_afar():
    before, after = distorted(scattering_delay_ns_per_m=0.2)
    hits = before.assign(delay=after.t_res - before.t_res)
    assert (hits.query("not signal").delay == 0).all()
    assert hits.delay.min() >= 0
    for band in (hits.query("signal and distance < 10"), hits.query("signal and distance > 30")):
        assert band.delay.mean() == pytest.approx(0.2 * band.distance.mean(), rel=0.05)


def test_gain_is_on_every_hit_and_light_yield_on_signal():
    before, after = distorted(charge_scale=1.1, light_yield=1.5)
    np.testing.assert_allclose((after.q / before.q)[before.index], np.where(before.signal, 1.65, 1.1), rtol=1e-5)


@pytest.mark.parametrize("factor", [0, 0.4, 1.3, 3.5])
def test_noise_scale(factor):
    before, after = distorted(noise_scale=factor)
    assert after.signal.sum() == before.signal.sum()
    assert (~after.signal).sum() == pytest.approx(factor * (~before.signal).sum(), rel=0.01)
    assert after.index.duplicated().sum() < 3  # an added hit's index is a hash


def test_noise_spread_scales_each_event_by_its_own_factor():
    before, after = ((~hits.signal).groupby("key").sum() for hits in distorted(noise_spread=0.4))
    logs = np.log(after / before)
    assert (logs.median(), logs.std()) == pytest.approx((0, 0.4), abs=0.03)


def added(**strengths):
    before, after = distorted(**strengths)
    return before, after.drop(before.index)


def test_repeated_pulses_are_late_light_on_the_same_module():
    before, new = added(repeated_pulses=0.2)
    assert len(new) == pytest.approx(0.2 * before.signal.sum(), rel=0.04)
    assert new.signal.all()
    first = before[before.signal].groupby(["key", "channel"]).t_res.min()
    assert (new.groupby(["key", "channel"]).t_res.min() - first).dropna().min() >= 19.99
    assert new.groupby(["key", "channel"]).size().index.isin(first.index).all()


def test_afterpulses_follow_bright_hits_and_are_not_signal():
    before, new = added(afterpulses=0.01)
    left = before.t.groupby("key").transform("max") - before.t
    expected = -np.expm1(-0.01 * before.q) * np.clip((left - 300) / 2200, 0, 1)
    assert len(new) == pytest.approx(expected.sum(), rel=0.07)
    assert not new.signal.any()


def test_strings_lean_the_same_way_in_every_event():
    before, after = distorted(tilt_degrees=0.25)
    slopes = pd.DataFrame({name: (after[name] - before[name]) / before.z for name in "xy"}).groupby(before.string)
    assert slopes.std().max().max() < 1e-6
    np.testing.assert_allclose(np.hypot(*slopes.mean().to_numpy().T), np.tan(np.radians(0.25)), rtol=1e-3)
    assert slopes.mean().x.round(5).nunique() == 8


def test_weak_modules_lose_their_share_of_the_light():
    before, after = distorted(efficiency_spread=0.2)
    assert after.q.sum() / before.q.sum() == pytest.approx(1 - 0.2 * np.sqrt(2 / np.pi), abs=0.025)
    kept = after.channel.value_counts() / before.channel.value_counts()
    assert kept.min() < 0.7 < 0.99 < kept.max() <= 1


def test_the_detectors_seed_alone_chooses_the_dead_modules():
    one, same, other = (set(distorted(*seeds, dead_share=0.25)[1].channel) for seeds in ((0, 0), (1, 0), (0, 1)))
    assert one == same != other
    assert len(one) == pytest.approx(216, abs=25)


@given(st.lists(st.integers(0, N - 1), unique=True, max_size=20))
def test_an_event_is_distorted_alike_in_any_company(chosen):
    events = simulated("nu_cosm", N).take(np.array([*chosen, 0], int))
    together = EVERYTHING.apply(events, 3).take(np.arange(len(chosen)))
    pd.testing.assert_frame_equal(table(together), table(EVERYTHING.apply(events.take(np.arange(len(chosen))), 3)))


def test_empty_events_stay():
    events = simulated("nu_cosm", N).take(np.arange(4))
    events = events.keep_hits(events.per_hit(np.array([False, True, True, False])))
    after = EVERYTHING.apply(events, 0)
    np.testing.assert_array_equal(after.rows.key, events.rows.key)
    assert (after.n_hits > 0).tolist() == [False, True, True, False]


def test_missing_truth_is_named():
    events = prepare(random_events([30, 40]))
    assert isinstance(Distortions.only(time_smear_ns=5, afterpulses=0.1, tilt_degrees=1).apply(events, 0), Events)
    wanting = Distortions.only(time_smear_ns=5, scattering_delay_ns_per_m=0.1, dead_share=0.1)
    assert lacking(["time_smear_ns", "scattering_delay_ns_per_m", "dead_share"], events) == {
        "scattering_delay_ns_per_m": ["signal", "distance"],
        "dead_share": ["channel"],
    }
    with pytest.raises(UserError, match="scattering_delay_ns_per_m needs hits with signal and distance"):
        wanting.apply(events, 0)
