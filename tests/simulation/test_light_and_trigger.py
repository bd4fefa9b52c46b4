"""Single sources and pulses, against hand calculations."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from simulation.cases import setup

from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.electronics import PULSE, add_pulse, first_trigger, integrate, new_buffer, read_out
from gvdnn.simulation.kernels import LEVELS, level_of
from gvdnn.simulation.muons import MUON, PRIMARY, Batch, Losses, entering_energies, propagate
from gvdnn.simulation.optics import SOURCE, shine
from gvdnn.simulation.response import respond

APPARATUS = Apparatus.of(*setup())
QUIET = ("detector.modules.noise_rate=0", "detector.modules.dead_share=[0,0]")
C = 0.299792458
COS = 1 / 1.33
SIN = math.sqrt(1 - COS**2)


def light(module, cos_zenith=1.0, s=-1e4, end=1e4, energy=0.0):
    source = np.array([(0, 0, s, end, energy, 0)], SOURCE)[0]
    return shine(source, *map(float, module), cos_zenith, math.sqrt(1 - cos_zenith**2), APPARATUS.optics)


def acceptance(c):
    return 0.3082 - 0.54192 * c + 0.19831 * c**2 + 0.04912 * c**3


def bare_muon(rho, c):
    return 1.1 * acceptance(c) * 506.7 * (0.0652 * np.exp(-rho / 5.7) + 0.0389 * np.exp(-rho / 12.9)) / rho


@pytest.mark.parametrize("rho", [1, 5, 20, 60, 149])
@pytest.mark.parametrize("direction", [1.0, -1.0])
def test_yield_against_distance(rho, direction):
    assert light((rho, 0, 0), direction)[0] == pytest.approx(bare_muon(rho, -direction * COS), rel=0.01)


def test_yield_follows_the_standard_reconstructions_table(shared_data):
    table = pd.read_csv(shared_data / "baikal/bars_muon_light_table.csv", comment="#").query("0 < rho_m < 150")
    ours = [light((rho, 0, 0))[0] * rho / (1.1 * 506.7 * acceptance(-COS)) for rho in table.rho_m]
    np.testing.assert_allclose(ours, table.n_avg, rtol=0.12)


def test_modules_face_down():
    above, below = (light((0, v, 0), cos_zenith=0.0)[0] for v in (10, -10))
    assert (above, below) == pytest.approx((bare_muon(10, -SIN), bare_muon(10, SIN)), rel=0.01)


def test_cherenkov_time():
    # Light for a module 20 m from the track leaves it 22.81 m earlier, and flies 30.34 m at c / 1.37.
    assert light((12, 16, 100))[1] == pytest.approx((100 - 22.81 + 30.34 * 1.37) / C, abs=0.05)


def test_no_light_beyond_the_reach_or_from_where_the_muon_is_not():
    assert light((151, 0, 0))[0] == light((0, 0, 151), s=0, energy=1e6)[0] == 0
    assert light((20, 0, 100), end=77)[0] == light((20, 0, 100), s=78)[0] == 0
    assert light((20, 0, 100), s=77, end=78)[0] > 0


def test_a_showers_light_is_spherical_in_time_and_brightest_on_the_cone():
    assert light((30, 0, -30), s=10, energy=5)[1] == pytest.approx((10 + 50 * 1.37) / C)
    angles = np.radians(np.arange(1801) / 10)
    means = [light((30 * np.sin(a), 0, 30 * np.cos(a)), s=0, energy=1)[0] / acceptance(-np.cos(a)) for a in angles]
    assert np.degrees(angles[np.argmax(means)]) == pytest.approx(41.2, abs=0.7)
    assert means[900] / means[1800] == pytest.approx(0.01587 / 0.00241, rel=0.02)  # the published fit, by hand
    # As many photons cross the sphere as cross the cone of 5.3 m of bare track at the same flight path.
    on_sphere = np.trapezoid(means * np.sin(angles), angles) * 2 * np.pi * 30**2
    on_cone = 5.3 * bare_muon(30 * SIN, 0) / acceptance(0) * 2 * np.pi * 30 * SIN * SIN
    assert on_sphere == pytest.approx(on_cone, rel=0.02)


def buffer_with(*pulses, electronics=APPARATUS.electronics):
    buffer = new_buffer(electronics, len(pulses), 1.0)
    buffer.counts[:] = 0
    for channel, t, q in pulses:
        add_pulse(buffer, channel, float(t), float(q), True)
    for channel, *_ in pulses:
        integrate(buffer, channel, electronics.integration, electronics)
    return buffer


def test_pulses_are_summed_over_20_ns_and_saturate():
    buffer = buffer_with((3, 119, 2), (3, 100, 1), (3, 121, 4), (3, 500, 1500), (3, 510, 1500))
    assert buffer.pulses[: buffer.counts[3], 3][["t", "q"]].tolist() == [(100, 3), (121, 4), (500, 2000)]


@pytest.mark.parametrize(
    ("pulses", "expected"),
    [
        ([(3, 0, 4.5), (4, 100, 1.5)], 100),
        ([(3, 50, 1.5), (4, 10, 4.5)], 50),
        ([(3, 0, 2.5), (3, 15, 2.5), (4, 30, 2)], 30),
        ([(3, 0, 9), (4, 700, 9), (3, 720, 2), (4, 40, 2)], 40),
        ([(3, 0, 4.5), (4, 101, 1.5)], math.inf),
        ([(3, 0, 4.4), (4, 0, 4.4)], math.inf),
        ([(3, 0, 99), (4, 0, 1.4)], math.inf),
        ([(3, 0, 9), (5, 0, 9)], math.inf),
        ([(3, 0, 9), (3, 50, 9)], math.inf),
        ([(11, 0, 9), (12, 0, 9)], math.inf),  # two sections
        ([(35, 0, 9), (36, 0, 9)], math.inf),  # two strings
    ],
)
def test_trigger(pulses, expected):
    buffer = buffer_with(*pulses)
    assert first_trigger(buffer, APPARATUS.electronics) == expected


def read(*pulses):
    """The hits of a window without noise round a trigger at 1000 ns."""
    electronics = Apparatus.of(*setup(*QUIET)).electronics
    buffer = buffer_with(*pulses, electronics=electronics)
    hits = np.zeros(buffer.pulses.size, PULSE)
    return hits[: read_out(buffer, 1000.0, 1.0, electronics, np.random.default_rng(0), hits)]


def test_the_window_has_the_trigger_in_its_middle():
    pulses = [(channel, t, 1) for channel, t in enumerate((950, -1501, -1470, 3470, 3501))]
    assert read(*pulses)["t"].tolist() == [-50, -2470, 2470]


def test_pulses_that_overlap_make_one_hit_after_the_trigger():
    assert read((3, 1000, 2.5), (3, 1060, 2.5), (3, 1090, 1))[["t", "q"]].tolist() == [(0, 5), (90, 1)]
    assert first_trigger(buffer_with((3, 1000, 2.5), (3, 1060, 2.5), (4, 1000, 2)), APPARATUS.electronics) == math.inf


def vertical(n, u, v, energy=0.0, margin=0.0):
    """`n` up-going muons at an azimuth of 0, where u is y and v is -x."""
    primaries = np.zeros(n, PRIMARY)
    for name, value in {"cos": 1, "sin": 1e-9, "vertex": -1e4, "start": -1e3, "margin": margin, "n_muons": 1}.items():
        primaries[name] = value
    primaries["first_muon"] = np.arange(n)
    return primaries, np.array([(u, v, energy, False)] * n, MUON)


def test_a_muon_beside_a_string_gives_the_expected_charges_and_times():
    n, (x, y) = 1000, APPARATUS.cluster.strings[7]
    sources = np.array([(y, -x - 2, -1e4, 1e4, 0, number) for number in range(n)], SOURCE)
    batch = Batch(*vertical(n, y, -x - 2), sources, np.arange(n + 1))
    fired, counts, hits = respond(batch, Apparatus.of(*setup(*QUIET)), np.random.default_rng(0))
    assert len(fired) == n
    near, mean = hits[hits["channel"] // 36 == 7], bare_muon(2, -COS)
    assert near["q"].mean() == pytest.approx(mean, rel=0.01)
    assert near["q"].var() == pytest.approx(mean * (1 + 0.33**2), rel=0.03)
    late = near["t"] + np.repeat(batch.primaries["trigger_time"], counts)[hits["channel"] // 36 == 7]
    late -= (near["channel"] % 36 * 15 - 262.5 + 2 * (1.37 - COS) / SIN) / C
    assert (late.mean(), late.std()) == pytest.approx((0, 3), abs=0.06)
    rho = np.hypot(*(APPARATUS.cluster.strings[:7] - (x + 2, y)).T)
    assert len(hits) - len(near) == pytest.approx(n * 36 * bare_muon(rho, -COS).sum(), rel=0.12)


def test_near_and_far_modules_get_their_share_of_a_showers_light():
    n, (x, y) = 3000, APPARATUS.cluster.strings[7]
    sources = np.array([(y, -x - 4, -20, 0, 500, number) for number in range(n)], SOURCE)
    quiet = Apparatus.of(*setup(*QUIET))
    fired, _, hits = respond(Batch(*vertical(n, y, -x - 4), sources, np.arange(n + 1)), quiet, np.random.default_rng(0))
    assert len(fired) > 0.99 * n
    means = np.array([shine(sources[0], y, -x, z, 1.0, 1e-9, quiet.optics)[0] for x, y, z in quiet.cluster.positions.T])
    seen, expected = np.bincount(hits["channel"], minlength=288), -len(fired) * np.expm1(-means)
    for group in (means < 0.02, (means >= 0.02) & (means < 0.2), (means >= 0.2) & (means < 1)):
        assert abs(seen[group].sum() - expected[group].sum()) < 4 * expected[group].sum() ** 0.5 < seen[group].sum() / 3


@pytest.mark.parametrize(
    ("v", "vertex", "expected"),
    [
        (0, -400, 100 - 7 - 0.24 * 105.5),  # it enters 32 m below the lowest modules
        (0, -200, 100),  # it is born inside
        (95, -400, 100 - 7 - 5 - 0.24 * 400),  # it passes by, and stops before it is level with the centre
        (95, -200, 100 - 5 - 0.24 * 200),
    ],
)
def test_the_muons_energy_on_entering(v, vertex, expected):
    primaries, muons = vertical(1, 0, v, energy=100, margin=200)
    primaries["start"] = primaries["vertex"] = vertex
    showers = [(vertex, 50), *((s, energy) for s, energy in ((-350, 7), (-100, 5), (100, 3)) if s > vertex)]
    sources = np.array([(0, v, s, 0, energy, 0) for s, energy in showers], SOURCE)
    batch = Batch(primaries, muons, sources, np.array([0, len(sources)]))
    (energy,) = entering_energies(batch, np.array([0]), Losses.of(setup()[1].muons), APPARATUS.cluster)
    assert energy == pytest.approx(max(expected, 0), abs=0.01)


@pytest.mark.parametrize(("energy", "per_km"), [(1e2, 5), (1e3, 20), (1e5, 190)])
def test_showers_per_km(energy, per_km):
    primaries, muons = vertical(20_000, 0, 0, energy)
    primaries["start"] = 242.5  # 20 m below the top, so that the muons lose little
    batch = propagate(primaries, muons, Losses.of(setup()[1].muons), APPARATUS.cluster, np.random.default_rng(0))
    showers = batch.sources["energy"][batch.sources["energy"] > 0]
    assert len(showers) / (20_000 * 0.02) == pytest.approx(per_km, rel=0.1)
    assert 2 < showers.min() < showers.max() <= energy


def test_a_slow_muon_stops_after_its_range():
    primaries, muons = vertical(1, 0, 0, energy=1.2)
    primaries["start"] = 0
    batch = propagate(primaries, muons, Losses.of(setup()[1].muons), APPARATUS.cluster, np.random.default_rng(0))
    assert batch.sources["end"].tolist() == pytest.approx([1.2 / 0.24], rel=1e-4)


@given(st.floats(0, 2**47, width=32))
@example(2.5)
def test_a_level_is_the_first_that_is_no_less(value):
    assert level_of(value) == np.searchsorted(LEVELS, value)
