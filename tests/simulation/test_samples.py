"""Whole samples. studies/simulation_fidelity.py holds all the official figures, on more events."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulation.cases import assert_same, has_trigger, rate, sample, setup

from gvdnn.core.errors import UserError
from gvdnn.events.prepare import prepare
from gvdnn.events.selection import Selection, count_strings
from gvdnn.events.table import Events
from gvdnn.simulation import recorded, samples
from gvdnn.simulation.samples import each_chunk, simulate
from gvdnn.statistics.estimates import Proportion

N = 10_000
LABELLED = ("eas", "nu_atm", "nu_cosm")


@pytest.mark.parametrize(("name", "h8s3", "zenith"), [("eas", 0.19, 144), ("nu_cosm", 0.45, 53)])
def test_official_figures(name, h8s3, zenith):
    events = sample(name, N)
    assert Selection(8, 3).passes(events, events.hits.signal).mean() == pytest.approx(h8s3, rel=0.25)
    assert np.median(events.rows.zenith[events.count(events.hits.signal) >= 5]) == pytest.approx(zenith, rel=0.1)


def test_merging_removes_most_repeated_hits():
    def repeated(events):
        signal = events.hits.signal
        modules = count_strings(events.with_hits(string=events.hits.channel), signal)
        return np.mean((events.count(signal) > 1.2 * modules)[Selection(8, 3).passes(events, signal)])

    assert repeated(sample("eas", N)) < 0.15
    assert repeated(sample("eas", 1000, "detector.modules.merging=0")) > 0.45


def test_bundle_sizes():
    counts, _ = np.histogram(sample("eas", N).rows.n_muons, [1, 2, 3, 6, 11, 401])
    assert counts.sum() == N
    np.testing.assert_allclose(counts / N, [0.55, 0.14, 0.14, 0.08, 0.09], rtol=0.25)


@pytest.mark.parametrize("name", LABELLED)
def test_events_are_prepared_and_in_no_order(name):
    events = sample(name, N)
    again = prepare(events)
    tied = np.diff(events.hits.t, prepend=np.nan) * np.diff(events.hits.t, append=np.nan) == 0  # once in float32
    np.testing.assert_array_equal(again.hits.channel[~tied], events.hits.channel[~tied])
    np.testing.assert_allclose(again.hits.t, events.hits.t, atol=0.01)
    np.testing.assert_allclose(events.hits.z, events.hits.channel % 36 * 15 - 262.5)
    assert (events.rows.weight == 1).all()
    assert abs(stats.spearmanr(events.rows.zenith[:-1], events.rows.zenith[1:]).statistic) < 0.04


@pytest.mark.parametrize("name", [*LABELLED, "flash"])
def test_every_event_has_a_trigger(name):
    assert has_trigger(sample(name, 300, "detector.modules.noise_rate=0", "detector.modules.merging=0")).all()


def test_noise_rate_and_its_depth():
    events = sample("nu_atm", N, "detector.modules.dead_share=[0.25,0.25]", "detector.modules.noise_rate=40")
    noise = events.hits.take(~events.hits.signal)
    assert len(noise.t) / N == pytest.approx(40e3 * 5e-6 * 288 * 0.75, rel=0.01)
    assert np.mean(noise.z > 0) == pytest.approx((1 + 26.5 / 35) / 3, abs=0.003)  # the rate rises from 1 to 2


def test_dead_channels_stay_dark():
    channels = sample("exp", 1000, "detector.modules.dead_channels=[0,17,287]").hits.channel
    assert set(range(288)) - set(channels) == {0, 17, 287}


def test_direct_light_is_on_time_and_shower_light_is_late():
    bare = sample("nu_atm", 2000, "muons.shower_light=0", "detector.modules.noise_rate=0").hits.t_res
    assert (bare.mean(), bare.std()) == pytest.approx((0, 3), abs=0.15)
    bright = sample("nu_cosm", N).hits
    assert np.mean(bright.t_res[bright.signal] > 15) > 30 * np.mean(bright.t_res[bright.signal] < -15)


@pytest.mark.parametrize("name", ["eas", "nu_atm"])
def test_the_truth_is_the_direction_of_motion(name):
    events = sample(name, N)
    hits, zenith, azimuth = events.hits, np.radians(events.rows.zenith), np.radians(events.rows.azimuth)
    direction = np.column_stack([np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)])
    along = np.sum(events.per_hit(direction) * np.column_stack([hits.x, hits.y, hits.z]), axis=1)
    start = hits.t - hits.t_res - (along + hits.distance * np.sqrt(1.37**2 - 1)) / 0.299792458
    spread = np.maximum.reduceat(start, events.offsets[:-1]) - np.minimum.reduceat(start, events.offsets[:-1])
    assert spread[events.rows.n_muons == 1].max() < 0.02


@pytest.mark.parametrize("name", LABELLED)
def test_azimuthal_symmetry(name):
    events = sample(name, N, "detector.geometry.strings=[[40,0],[0,40],[-40,0],[0,-40]]")
    assert stats.chisquare(np.bincount((events.rows.azimuth // 90).astype(int) % 4)).pvalue > 1e-3
    brightest = np.maximum.reduceat(events.hits.q, events.offsets[:-1])
    assert stats.chisquare(np.bincount(events.hits.string[events.hits.q == events.per_hit(brightest)])).pvalue > 1e-3


@pytest.mark.parametrize(("name", "n_events"), [("eas", 1000), ("nu_atm", 2000), ("nu_cosm", 2000)])
def test_trying_the_trigger_on_every_module_gives_the_same_sample(name, n_events):
    def traits(events):
        return events.rows.zenith, events.rows.energy, events.rows.n_muons, events.count(events.hits.signal)

    for quick, thorough in zip(traits(sample(name, N)), traits(sample(name, n_events, "negligible=0")), strict=True):
        assert stats.ks_2samp(quick, thorough, method="asymp").pvalue > 1e-3


def test_weights_restore_the_plain_sample():
    plain, boosted = sample("eas", N), sample("eas", 2 * N, "eas.horizon=true")
    assert boosted.rows.zenith.min() < 93
    assert rate(boosted) == pytest.approx(rate(plain), rel=0.05)
    assert np.mean(boosted.rows.zenith < 105) > 10 * np.mean(plain.rows.zenith < 105)
    for trait in (
        lambda events: events.rows.zenith < 110,
        lambda events: events.rows.zenith < 120,
        lambda events: events.rows.zenith > 150,
        lambda events: events.rows.n_muons > 2,
    ):
        one, other = (Proportion.weighted(trait(events), events.rows.weight) for events in (plain, boosted))
        assert abs(one.value - other.value) < np.hypot(one.high - one.low, other.high - other.low)  # 3.3 sigma


def test_pseudo_data_hides_its_truth():
    hidden, revealed = sample("exp", 2000, truth=False), sample("exp", 2000)
    assert set(hidden.hits) == {"q", "t", "x", "y", "z", "channel", "string", "index"}
    assert set(hidden.rows) == {"key", "n_dropped", "n_capped", "live_time"}
    np.testing.assert_array_equal(hidden.hits.index, hidden.hit_numbers())
    assert_same(hidden, Events(revealed.offsets, revealed.hits.only(*hidden.hits), revealed.rows.only(*hidden.rows)))


def test_pseudo_data_has_its_shares_and_no_weights():
    events = sample(
        "exp", 4000, "exp.noise_share=0.4", "exp.nu_atm_share=0.2", "exp.nu_cosm_share=0.1", "eas.horizon=true"
    )
    origin = events.rows.origin
    shares = [np.mean(origin == name) for name in ("noise", "nu_atm", "nu_cosm", "eas")]
    assert shares == pytest.approx([0.4, 0.2, 0.1, 0.3], abs=0.025)
    assert not events.count(events.hits.signal)[origin == "noise"].any()
    assert events.rows.zenith[origin == "nu_atm"].max() <= 90 < events.rows.zenith[origin == "eas"].min()
    assert (events.rows.weight == 1).all()
    neutrinos = events.hits.take(events.per_hit(origin == "nu_atm") & events.hits.signal)
    assert stats.iqr(neutrinos.t_res, scale="normal") > 29


def test_noise_alone_keeps_its_trigger_when_the_noise_is_thinned():
    plain = (f"exp.distortions.{name}=0" for name in ("time_smear_ns", "efficiency_spread"))
    events = sample("exp", 500, "exp.noise_share=1", "exp.nu_atm_share=0", "exp.distortions.noise_scale=0.1", *plain)
    assert np.median(events.n_hits) < 12
    assert has_trigger(events).mean() > 0.99  # a noise pulse just before one of the pair can move it out of time


def test_a_seed_gives_the_same_events_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr(samples, "CHUNK_SIZE", 100)
    runs = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        runs.append(Events.concatenate(list(simulate("exp", 750, 1, *setup(), truth=True))))
    assert_same(*runs)
    assert len(set(runs[0].rows.key)) == 750


def test_seeds_and_samples_share_no_event():
    parts = [sample("nu_atm", 500, seed=seed) for seed in (0, 1, 2**32)]
    parts.append(sample("exp", 500, "exp.noise_share=0", "exp.nu_atm_share=1", seed=0))
    rows = Events.concatenate(parts).rows
    assert len(set(zip(rows.zenith, rows.azimuth, strict=True))) == 2000


def test_work_waits_for_the_caller(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    started = []
    chunks = each_chunk(started.append, 10**12, 0, "test")
    next(chunks)
    chunks.close()
    assert len(started) == 3


@given(
    name=st.sampled_from(["nu_atm", "nu_cosm", "exp", "noise", "flash"]),
    strings=st.lists(st.tuples(st.integers(-80, 80), st.integers(-80, 80)).map(list), min_size=1, max_size=4),
    storeys=st.integers(2, 40),
    spacing=st.floats(3, 15),
    zenith=st.sampled_from([[0, 0], [90, 90], [180, 180], [0, 180]]),
)
def test_any_cluster_gives_sound_events(name, strings, storeys, spacing, zenith):
    geometry = {"strings": strings, "modules_per_string": storeys, "spacing": spacing}
    overrides = [f"detector.geometry.{key}={value}" for key, value in geometry.items()]
    events = sample(name, 20, *overrides, f"nu_atm.zenith={zenith}", f"nu_cosm.zenith={zenith}")
    assert len(events) == 20
    assert events.n_hits.min() >= 1
    assert 0 <= events.hits.channel.min() <= events.hits.channel.max() < len(strings) * storeys
    assert not events.rows.n_dropped.any()
    assert np.isfinite(events.hits.t_res[events.hits.signal]).all()


@pytest.mark.parametrize(
    ("name", "override", "message"),
    [
        ("muons", "negligible=0", "sample=muons: not one of eas"),
        ("eas", "detector.modules.noise_rate=-1", "modules.noise_rate=-1"),
        ("eas", "detector.trigger.high=3000", "can never trigger: trigger.high is above"),
        ("eas", "detector.modules.dead_share=[1,1]", "can never trigger: modules.dead_share"),
        ("eas", "detector.geometry.modules_per_string=1", "can never trigger: no two working"),
        ("nu_atm", "detector.modules.acceptance=[-1,0,0,0]", "only 0 of .* nu_atm primaries triggered"),
        ("eas", "detector.trigger.coincidence=1e-12", "only 0 of .* eas primaries triggered"),
        ("eas", "detector.modules.dead_channels=[288]", "past the last channel, 287"),
        ("eas", "detector.water.depth=100", "above the surface"),
        ("eas", "detector.water=null", "cannot be simulated: its file lacks water"),
        ("eas", "eas.energy=[2,20]", "no muon reaches the detector"),
        ("eas", "eas.zenith=[0,90]", "simulation.eas.zenith"),
        ("nu_atm", "nu_atm.energy=[100,10]", r"\[lowest, highest\]"),
        ("eas", "muons.showers=[[0.1,5],[2,1]]", "at most all of a muon's energy"),
        ("exp", "detector.modules.noise_rate=0", "noise alone never triggers"),
        ("exp", "detector.trigger.high=150", "noise alone never triggers"),
        ("noise", "detector.modules.noise_rate=0", "noise alone never triggers"),
        ("noise", "noise.scale=0", "simulation.noise.scale=0"),
        ("flash", "flash.beam_width=[0,10]", "simulation.flash.beam_width"),
        ("flash", "muons.shower_light=0", "only 0 of .* flash primaries triggered"),
        ("exp", "exp.nu_atm_share=0.5", "add up to more than 1"),
    ],
)
def test_impossible_settings_are_refused(name, override, message, monkeypatch):
    monkeypatch.setattr(recorded, "PATIENCE", 20_000)
    with pytest.raises(UserError, match=message):
        sample(name, 10, override)
