"""The detector and the muons' physics, as the plain numbers and tables that kernels take."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import gammaincinv

from gvdnn.events.detector import Detector
from gvdnn.events.table import Array
from gvdnn.runs.errors import UserError
from gvdnn.simulation.settings import Simulation

STEP = 0.1  # m between the entries of a table over distance
COSINES = 200  # steps of a table over a cosine, from -1 to 1
SHOWER_SIZE = 2.0  # m; nearer than this, a shower is no point and gets no brighter
OCTAVES = 48  # entries of a table over log2(brightness)


class Apparatus(NamedTuple):
    strings: Array  # (strings, 2), m from the centre
    storeys: int
    spacing: float  # m
    radius: float  # m, of the cylinder that holds the modules
    half_height: float
    depth: float

    cos_cherenkov: float
    sin_cherenkov: float
    group_index: float
    reach: float
    track_light: Array  # by distance: mean p.e. from a bare muon, times that distance, at an acceptance of 1
    shower_light: Array  # by distance: mean p.e. from 1 GeV of shower, if it shone evenly in all directions
    shower_profile: Array  # by the cosine to the shower's axis: its light, with a mean of 1
    acceptance: tuple[float, float, float, float]
    track_range: Array  # by log2(muons): m within which so many bare muons can make a module trigger
    shower_range: Array  # by log2(GeV): the same for a shower

    ionisation: float
    radiation: float
    min_shower: float
    showers: Array  # a spectrum: share of the muon's energy, and showers per m

    time_jitter: float
    charge_spread: float
    integration: float
    saturation: float
    dead_share: tuple[float, float]
    working: Array  # by channel: not dead for good
    noise: Array  # by channel: pulses per ns
    noise_charges: Array  # a spectrum

    high: float
    low: float
    coincidence: float
    window: float
    paired: Array  # by channel: it and the next can trigger together


def assemble(detector: Detector, simulation: Simulation) -> Apparatus:
    geometry, water, modules, trigger = detector.geometry, detector.water, detector.modules, detector.trigger
    if water is None or modules is None or trigger is None:
        absent = ", ".join(name for name, part in detector if part is None)
        raise UserError(f"detector {detector.name} cannot be simulated: its file lacks {absent}")
    positions, storeys, muons = geometry.positions(), geometry.modules_per_string, simulation.muons
    channels = np.arange(len(positions))
    storey = channels % storeys
    working = ~np.isin(channels, modules.dead_channels)
    paired = working & np.roll(working, -1) & (storey + 1 < storeys) & ((storey + 1) % trigger.section > 0)
    best_acceptance = polyval(np.linspace(-1, 1, COSINES), modules.acceptance).max()
    for fault, message in (
        (max(modules.dead_channels, default=0) >= len(channels), f"modules.dead_channels go past {channels[-1]}"),
        (water.depth < positions[:, 2].max(), "water.depth leaves its top above the surface"),
        (trigger.high > modules.saturation, "it can never trigger: trigger.high is above modules.saturation"),
        (not paired.any() or modules.dead_share[0] == 1, "it can never trigger: no two live modules are neighbours"),
        (best_acceptance <= 0, "it can never trigger: modules.acceptance is nowhere positive"),
    ):
        if fault:
            raise UserError(f"detector {detector.name}: {message}")

    cos_cherenkov = 1 / water.phase_index
    sin_cherenkov = np.sqrt(1 - cos_cherenkov**2)
    distance = (np.arange(int(water.reach / STEP) + 2) + 0.5) * STEP

    def light(rho: Array) -> Array:
        return modules.light_yield * np.sum([part * np.exp(-rho / length) for part, length in water.transmission], 0)

    # A metre of track spreads its light over a cone's 2 pi rho sin, and a shower over a sphere's 4 pi r^2.
    track_light = light(distance)
    shower_light = muons.shower_light * light(distance * sin_cherenkov) * sin_cherenkov / 2
    shower_light /= distance**2 + SHOWER_SIZE**2
    profile = shower_profile(np.linspace(-1, 1, COSINES + 1), cos_cherenkov)
    profile /= np.trapezoid(profile, dx=1 / COSINES)

    faint = gammaincinv(trigger.high, simulation.negligible) / best_acceptance  # a Poisson mean that rarely triggers

    def ranges(mean: Array) -> Array:
        return np.searchsorted(-mean, -faint / 2.0 ** np.arange(OCTAVES)) * STEP

    noise = np.interp(storey, (0, storeys - 1), (1, modules.noise_top_to_bottom))
    return Apparatus(
        strings=positions[::storeys, :2].copy(),
        storeys=storeys,
        spacing=geometry.spacing,
        radius=float(np.hypot(*positions[:, :2].T).max()),
        half_height=float(positions[:, 2].max()),
        depth=water.depth,
        cos_cherenkov=cos_cherenkov,
        sin_cherenkov=float(sin_cherenkov),
        group_index=water.group_index,
        reach=water.reach,
        track_light=track_light,
        shower_light=shower_light,
        shower_profile=profile,
        acceptance=modules.acceptance,
        track_range=ranges(track_light / distance),
        shower_range=ranges(shower_light * profile.max()),
        ionisation=muons.ionisation,
        radiation=muons.radiation,
        min_shower=muons.min_shower,
        showers=np.log(np.array(muons.showers) / (1, 1000)),
        time_jitter=modules.time_jitter,
        charge_spread=modules.charge_spread,
        integration=modules.integration,
        saturation=modules.saturation,
        dead_share=modules.dead_share,
        working=working,
        noise=noise / noise.mean() * modules.noise_rate * 1e-6,
        noise_charges=np.log(np.array(modules.noise_charges) / (1, modules.noise_charges[0][1])),
        high=trigger.high,
        low=trigger.low,
        coincidence=trigger.coincidence,
        window=trigger.window,
        paired=paired,
    )


def shower_profile(cosine: Array, cos_cherenkov: float) -> Array:
    """An electromagnetic shower's light against the angle to its axis: a cusp at the Cherenkov angle, and wide tails."""
    return np.exp(-5.5 * np.abs(cosine - cos_cherenkov) ** 0.5) + 0.002
