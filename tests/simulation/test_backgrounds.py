"""Triggers on noise alone, flashes, and two EAS in one window."""

import numpy as np
import pytest
from simulation.cases import has_trigger, sample, setup

from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.overlay import on_noise_of

QUIET = ("detector.modules.noise_rate=0", "detector.modules.dead_share=[0,0]")


def test_noise_triggers_have_a_pair_a_bright_tail_and_varied_rates():
    events = sample("noise", 4000)
    assert not events.hits.signal.any()
    assert has_trigger(events.keep_hits(events.hits.pair).take(np.arange(500))).mean() > 0.98  # merging moves a few
    brightest = np.maximum.reduceat(events.hits.q, events.offsets[:-1])
    assert np.mean(brightest > 20) == pytest.approx(1.1 * (20 / 4.5) ** -2.45, rel=0.3)  # the spectrum's last segment
    # A period's triggers go as its noise squared. So their mean factor is 0.7 * exp(2.5 * 0.3^2), of 70 hits.
    assert events.n_hits.mean() == pytest.approx(2 + 70 * 0.7 * np.exp(2.5 * 0.3**2), rel=0.03)
    assert events.n_hits.std() > 1.8 * sample("noise", 1000, "noise.spread=0").n_hits.std()


def test_a_flash_spreads_from_a_point_at_the_speed_of_light():
    events = sample("flash", 300, *QUIET, "flash.energy=[1e6,1e6]", "flash.beam_share=0", "flash.margin=0")
    assert (events.hits.t_res.mean(), events.hits.t_res.std()) == pytest.approx((0, 3), abs=0.1)
    # Its place follows from the times alone: |r - r0|^2 = v^2 (t - t0)^2 is linear in r0, t0 and one constant.
    hits = events.take(np.array([0])).hits
    place, path = np.column_stack([hits.x, hits.y, hits.z]).astype(float), hits.t * 0.299792458 / 1.37
    terms = np.column_stack([2 * place, -2 * path, np.ones(len(path))])
    origin = np.linalg.lstsq(terms, np.sum(place**2, axis=1) - path**2)[0][:3]
    np.testing.assert_allclose(np.linalg.norm(place - origin, axis=1), hits.distance, atol=3)


def test_a_beam_moves_light_and_adds_none():
    def charges(*overrides):
        events = sample("flash", 3000, *QUIET, "flash.energy=[1e4,1e4]", "flash.module_share=1", *overrides)
        return np.add.reduceat(events.hits.q * (events.hits.distance > 60), events.offsets[:-1])

    even, directed = charges("flash.beam_share=0"), charges("flash.beam_share=1", "flash.beam_width=[90,90]")
    assert directed.mean() == pytest.approx(even.mean(), rel=0.08)
    assert directed.std() > 1.5 * even.std()


def test_flashes_span_many_decades_and_the_space_round_the_cluster():
    events = sample("flash", 2000)
    assert np.histogram(np.log10(events.rows.energy), np.arange(9))[0].min() > 10
    nearest = np.minimum.reduceat(np.where(events.hits.signal, events.hits.distance, np.inf), events.offsets[:-1])
    assert np.mean(nearest < 1) > 0.3
    assert np.mean(nearest > 60) > 0.05


def test_two_eas_have_twice_the_light_and_the_noise_of_one():
    one, two = sample("eas", 10_000), sample("double_eas", 1000)
    assert two.count(two.hits.signal).mean() == pytest.approx(2 * one.count(one.hits.signal).mean(), rel=0.1)
    assert two.count(~two.hits.signal).mean() == pytest.approx(one.count(~one.hits.signal).mean(), rel=0.02)
    assert two.rows.n_muons.min() == 2
    assert (two.hits.t[two.offsets[1:] - 1] - two.hits.t[two.offsets[:-1]]).max() <= 5000
    module = two.per_hit(np.arange(len(two))) * 288 + two.hits.channel
    order = np.lexsort((two.hits.t, module))
    assert np.diff(two.hits.t[order])[np.diff(module[order]) == 0].min() > 64.99


@pytest.mark.parametrize("name", ["flash", "noise"])
def test_on_the_noise_of_other_monte_carlo_only_the_light_or_the_pair_is_ours(name):
    donors, ours = sample("nu_atm", 500, "detector.modules.noise_rate=120"), sample(name, 500)
    shift = {"x": 3.0, "y": -2.0, "z": 0.7}  # their cluster is not quite that of the detector's file
    donors = donors.with_hits(**{axis: donors.hits[axis] + np.float32(by) for axis, by in shift.items()})
    laid = on_noise_of(donors, ours, Apparatus.of(*setup()))
    np.testing.assert_array_equal(laid.rows.key, ours.rows.key)
    np.testing.assert_array_equal(laid.count(laid.hits.signal), ours.count(ours.hits.signal))
    assert np.all(np.abs(laid.hits.t_res[laid.hits.signal]) < 100)
    pair = 2 * (name == "noise")
    assert np.sum(~laid.hits.signal) == pytest.approx(np.sum(~donors.hits.signal) + 500 * pair, rel=0.005)
    for axis in shift:
        assert np.abs(laid.hits[axis][:, None] - np.unique(donors.hits[axis])).min(axis=1).max() < 1e-3
    assert np.median(laid.hits.t[laid.offsets[1:] - 1] - laid.hits.t[laid.offsets[:-1]]) < 5000
    if name == "noise":
        assert (
            has_trigger(laid.with_hits(channel=laid.hits.string * 36 + np.rint((laid.hits.z + 261.8) / 15))).mean()
            > 0.95
        )
