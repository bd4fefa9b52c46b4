"""A detector as the plain numbers and tables that kernels take."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaincinv

from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector, Geometry, Modules, Trigger
from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.kernels import LEVELS, inlined, level_of
from gvdnn.simulation.optics import Optics
from gvdnn.simulation.settings import Simulation
from gvdnn.simulation.spectra import tabulate

ZENITHS = 20  # steps from 0 to 1 in the ranges' cosine
DIM = 0.02  # mean p.e. on a module, below which light is drawn by a faster method


class Cluster(NamedTuple):
    strings: Array  # (strings, 2), m from the centre
    positions: Array  # (3, channels) float32, m from the centre
    storeys: int
    spacing: float  # m
    radius: float  # m, of the cylinder that holds the modules
    half_height: float  # m

    @classmethod
    def of(cls, geometry: Geometry) -> Self:
        positions, storeys = geometry.positions(), geometry.modules_per_string
        radius, top = np.hypot(*positions[:, :2].T).max(), positions[:, 2].max()
        modules = np.ascontiguousarray(positions.T, np.float32)
        return cls(positions[::storeys, :2].copy(), modules, storeys, geometry.spacing, float(radius), float(top))


class Electronics(NamedTuple):
    time_jitter: float
    charge_spread: float
    integration: float
    merging: float
    saturation: float
    dead_share: tuple[float, float]
    working: Array  # by channel: not dead for good
    noise: Array  # by channel: pulses per ns
    noise_charges: Array  # a spectrum, with a total of 1
    high: float
    low: float
    coincidence: float
    window: float
    paired: Array  # by channel: it and the next can trigger together

    @classmethod
    def of(cls, geometry: Geometry, modules: Modules, trigger: Trigger) -> Self:
        storeys = geometry.modules_per_string
        channels = np.arange(len(geometry.strings) * storeys)
        storey = channels % storeys
        working = ~np.isin(channels, modules.dead_channels)
        noise = np.interp(storey, (0, storeys - 1), (1, modules.noise_top_to_bottom))
        return cls(
            **modules.model_dump(include=set(cls._fields) - {"noise_charges"}),
            **trigger.model_dump(exclude={"section"}),
            working=working,
            noise=noise / noise.mean() * modules.noise_rate * 1e-6,
            noise_charges=tabulate(modules.noise_charges, unit=modules.noise_charges[0][1]),
            paired=working & np.roll(working, -1) & (storey + 1 < storeys) & ((storey + 1) % trigger.section > 0),
        )

    def noise_can_trigger(self) -> bool:
        return bool(self.noise.any() and math.log(self.high) < self.noise_charges[-1, 0])


class Ranges(NamedTuple):
    """How near a module must be to a source to get a given amount of light."""

    faintest: float  # that amount, as mean p.e.
    metres: Array  # by cos(zenith); by kind, bare tracks or showers; and by the level of their number or their GeV

    @classmethod
    def of(cls, optics: Optics, faintest: float) -> Self:
        cosines = np.linspace(-1, 1, 2 * ZENITHS + 1)
        return cls(faintest, np.array([optics.ranges(cos, faintest / LEVELS) for cos in cosines]))


@inlined
def range_of(ranges: Ranges, cos_zenith: float, energy: float, crowd: float) -> float:
    """Return the range in m of `crowd` showers of `energy` GeV. No energy stands for bare tracks."""
    row = int((cos_zenith + 1) * ZENITHS + 0.5)
    return float(ranges.metres[row, int(energy > 0), level_of(crowd * max(energy, 1.0))])


@kernel
def margins(ranges: Ranges, cos_zenith: Array, energy: Array) -> Array:
    """Return the range in m of muons that have a shower of `energy` GeV."""
    margin = np.empty(len(energy))
    for i in range(len(margin)):
        margin[i] = max(range_of(ranges, cos_zenith[i], 0.0, 1.0), range_of(ranges, cos_zenith[i], energy[i], 1.0))
    return margin


class Apparatus(NamedTuple):
    cluster: Cluster
    depth: float  # m, of the cluster's centre
    optics: Optics
    electronics: Electronics
    ranges: Ranges  # within which the trigger is worth asking
    glow: Ranges  # beyond which light is dim

    @classmethod
    def of(cls, detector: Detector, simulation: Simulation) -> Self:
        """Refuse a detector that is described only in part, or that cannot work."""
        water, modules, trigger = detector.water, detector.modules, detector.trigger
        if water is None or modules is None or trigger is None:
            absent = ", ".join(name for name, part in detector if part is None and name != "site")
            raise UserError(f"detector {detector.name} cannot be simulated: its file lacks {absent}")
        cluster, electronics = Cluster.of(detector.geometry), Electronics.of(detector.geometry, modules, trigger)
        last = len(electronics.working) - 1
        for fault, message in (
            (max(modules.dead_channels, default=0) > last, f"modules.dead_channels go past the last channel, {last}"),
            (water.depth < cluster.half_height, "water.depth leaves its top above the surface"),
            (trigger.high > modules.saturation, "it can never trigger: trigger.high is above modules.saturation"),
            (modules.dead_share[0] == 1, "it can never trigger: modules.dead_share leaves no module alive"),
            (not electronics.paired.any(), "it can never trigger: no two working modules are neighbours"),
        ):
            if fault:
                raise UserError(f"detector {detector.name}: {message}")
        optics = Optics.of(water, modules, simulation.muons.shower_light)
        high = max(trigger.high - modules.charge_spread * math.sqrt(trigger.high), 0.0) + 0.5  # photoelectrons
        faintest = float(gammaincinv(high, simulation.negligible))  # the inverse of a Poisson's tail
        return cls(cluster, water.depth, optics, electronics, Ranges.of(optics, faintest), Ranges.of(optics, DIM))
