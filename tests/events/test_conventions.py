"""Input with other conventions is named, and honest input of any class and size is not."""

import numpy as np
import pandas as pd
import pytest
from support import measured_run, simulated

import gvdnn
from gvdnn.events.arrays import from_awkward
from gvdnn.events.conventions import Conventions
from gvdnn.events.detector import Detector
from gvdnn.events.distortions import Distortions
from gvdnn.events.prepare import prepare
from gvdnn.events.table import FEATURES, Columns, Events, offsets_of

BAIKAL = Detector.named("baikal")


@pytest.fixture(scope="module", params=["trained", "described"])
def conventions(request):
    if request.param == "described":
        return Conventions.described_by(BAIKAL)
    trained = Conventions.of(Events.concatenate([simulated("eas", 300), simulated("nu_cosm", 300)]))
    return Conventions.parse(trained.model_dump(mode="json"))


def changed(**columns):
    return lambda events: prepare(events.with_hits(**{name: f(events.hits) for name, f in columns.items()}))


def doubled(events):
    return prepare(Events(2 * events.offsets, events.hits.take(np.arange(events.offsets[-1]).repeat(2)), events.rows))


def chunks(events, size, most=40):
    return [events.take(np.arange(start, start + size)) for start in range(0, len(events) - size + 1, size)[:most]]


def refusals(conventions, events):
    """Of the whole sample, and of its pieces of several sizes."""
    pieces = [events, *(piece for size in (1, 2, 3, 10, 100) for piece in chunks(events, size))]
    return [message for piece in pieces for message in conventions.mismatches(piece)]


@pytest.mark.parametrize(
    ("fault", "size", "cause"),
    [
        (changed(z=lambda hits: -hits.z), 150, "Is z a depth"),
        (changed(q=lambda hits: 25 * hits.q), 1, "ADC counts"),
        (changed(q=lambda hits: 3 * hits.q), 100, "ADC counts"),
        (changed(q=lambda hits: np.log10(hits.q)), 10, "logarithms"),
        (changed(q=lambda hits: 0 * hits.q), 1, "same charge, 0. Are the charges missing"),
        (changed(q=lambda hits: 0 * hits.q + 1), 1, "same charge, 1. Are the charges missing"),
        (changed(t=lambda hits: hits.t / 5), 2, "clock ticks"),
        (changed(t=lambda hits: hits.t / 2), 30, "clock ticks"),
        (changed(t=lambda hits: hits.t * 10), 2, "smaller unit than ns"),
        (changed(z=lambda hits: hits.z / 15), 2, "Is z in another unit"),
        (changed(x=lambda hits: hits.z, z=lambda hits: hits.x), 10, "swapped"),
        (changed(x=lambda hits: hits.x / 10, y=lambda hits: hits.y / 10), 2, "Are x and y in another unit"),
        (doubled, 1, "Hits occur twice"),
    ],
)
def test_a_fault_is_named_in_every_small_chunk(conventions, fault, size, cause):
    for chunk in chunks(fault(simulated("eas", 300)), size, most=20):
        messages = conventions.mismatches(chunk)
        assert messages
        assert all(cause in message for message in messages)


def test_a_depth_shows_without_channel_numbers_and_with_them_although_the_strings_sway(conventions):
    events = simulated("eas", 300)
    bare = Events(events.offsets, events.hits.only(*FEATURES), Columns())
    assert not conventions.mismatches(bare)
    assert "depth" in conventions.mismatches(bare.with_hits(z=-bare.hits.z))[0]
    sway = events.per_hit(np.linspace(0, 3, len(events)))
    assert "depth" in conventions.mismatches(events.with_hits(z=sway - events.hits.z, x=events.hits.x + sway))[0]


def test_a_message_says_what_was_found_and_what_was_expected():
    events = simulated("eas", 300)
    (message,) = Conventions.described_by(BAIKAL).mismatches(events.with_hits(t=events.hits.t / 5))
    ticks = np.median([np.ptp(t) for t in np.split(events.hits.t, events.offsets[1:-1])]) / 5
    assert message.startswith(f"A typical event lasts {round(ticks, -1):.0f}, where about 4,900 ns is expected.")


def test_events_without_their_noise_are_unlike_triggers(conventions):
    events = simulated("nu_cosm", 300)
    assert "noise hits been removed" in conventions.mismatches(prepare(events.keep_hits(events.hits.signal)))[0]


@pytest.mark.parametrize("sample", ["eas", "nu_atm", "nu_cosm", "exp"])
def test_each_class_passes_at_any_size(conventions, sample):
    assert not refusals(conventions, simulated(sample, 300))


@pytest.mark.parametrize(
    "strengths",
    [
        {"noise_scale": 0.5, "noise_spread": 0.5, "dead_share": 0.2, "efficiency_spread": 0.2, "charge_scale": 0.8},
        {"noise_scale": 1.5, "afterpulses": 0.05, "repeated_pulses": 0.4, "charge_scale": 1.2, "light_yield": 1.2},
        {"time_smear_ns": 40, "scattering_delay_ns_per_m": 1, "tilt_degrees": 1},
    ],
)
def test_the_strongest_distortions_pass(conventions, strengths):
    assert not refusals(conventions, Distortions.only(**strengths).apply(simulated("nu_cosm", 300), seed=1))


def test_a_laser_at_the_bottom_with_flat_noise_passes(conventions):
    random, positions = np.random.default_rng(0), BAIKAL.geometry.positions()
    distance = np.linalg.norm(positions - [0, 0, -200], axis=1)
    lit = np.flatnonzero(distance < 150).repeat(3)  # 400 bright hits, against 70 of noise
    channel = np.column_stack([np.tile(lit, (200, 1)), random.integers(288, size=(200, 70))])
    q = np.column_stack([random.uniform(20, 2000, (200, len(lit))), random.normal(1, 0.35, (200, 70)).clip(0.1)])
    late = distance[lit] / 0.2188 + random.exponential(300, (200, len(lit)))
    t = np.column_stack([late, random.uniform(-2500, 2500, (200, 70))])
    hits = Columns(zip(FEATURES, (q.ravel(), t.ravel(), *positions[channel.ravel()].T), strict=True))
    assert not refusals(conventions, prepare(Events(offsets_of(np.full(200, channel.shape[1])), hits, Columns())))


def test_the_faults_of_a_run_are_no_other_conventions(conventions):
    events = measured_run(1)
    assert not conventions.mismatches(prepare(measured_run(1, fault="early")))
    assert not conventions.mismatches(prepare(measured_run(1, fault="hot")))
    dead_top = events.keep_hits(events.hits.z < 90)
    assert dead_top.hits.z.mean() < -50  # further down than if z were a depth
    assert not conventions.mismatches(dead_top)
    on_hot = np.arange(len(events.hits.t)) % 4 == 0
    module = {"channel": 252, "x": 1, "y": -1, "z": -262}
    hot_bottom = {name: np.where(on_hot, value, events.hits[name]) for name, value in module.items()}
    assert not conventions.mismatches(events.with_hits(**hot_bottom))


def test_nothing_is_said_of_no_events_or_tiny_ones(conventions):
    events = simulated("eas", 300)
    assert not conventions.mismatches(prepare(Events.none()))
    assert not conventions.mismatches(events.keep_hits(events.hit_numbers() < 3))


def test_excluded_runs_are_not_judged(conventions):
    events = simulated("eas", 300)
    excluded = np.arange(300) < 200
    events = events.with_hits(q=np.where(events.per_hit(excluded), 0, events.hits.q))
    assert conventions.mismatches(events)
    assert not conventions.mismatches(events.with_rows(excluded=excluded))


def test_a_model_expects_its_own_conventions_whatever_they_are():
    plain = simulated("eas", 300)
    own = doubled(changed(z=lambda hits: -hits.z, q=lambda hits: 0 * hits.q + 1, t=lambda hits: hits.t / 5)(plain))
    assert not refusals(Conventions.of(own), own)
    assert any("lasts" in message for message in Conventions.of(own).mismatches(plain))
    assert "depth" in Conventions.of(plain.with_hits(z=-plain.hits.z)).mismatches(plain)[0]


def test_the_collaborations_own_events_pass(conventions, shared_data):
    measured = pd.read_csv(shared_data / "baikal/real_exp_events.csv", comment="#")
    x, y, z = BAIKAL.geometry.positions()[measured.channel].T
    hits = Columns(q=measured.q_pe.to_numpy(), t=measured.t_ns.to_numpy(), x=x, y=y, z=z)
    official = pd.read_csv(shared_data / "baikal/real_mc_muatm_event.csv", comment="#")
    hits = Columns.concatenate([hits, Columns({name: official[name].to_numpy() for name in FEATURES})])
    events = prepare(Events(offsets_of(np.array([*measured.groupby("event").size(), len(official)])), hits, Columns()))
    assert not refusals(conventions, events)
    assert not conventions.mismatches(events.take(np.arange(400) % 4))  # at the margin of a large sample


def test_orca_passes_its_own_summary_and_its_file_without_charges_does_not(shared_data):
    events, uncalibrated = (
        from_awkward(gvdnn.read(shared_data / "km3net" / name, format="km3net"))
        for name in ("orca6_numu.root", "usr-sample.root")
    )
    for conventions in (Conventions.of(events.take(np.arange(98))), Conventions.described_by(Detector.named("orca6"))):
        assert not refusals(conventions, events)
        assert "Are the charges missing?" in conventions.mismatches(uncalibrated)[0]
