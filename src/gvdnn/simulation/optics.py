"""How much light a source puts on a module, and when.

Positions are in the frame of the primary: `u` is horizontal and across its direction, `v` is across too and points
upward, and `s` runs along it. The origin is the cluster's centre, and a muon passes `s` at the time s / c.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.polynomial import polyval

from gvdnn.events.detector import Modules, Water
from gvdnn.events.light import LIGHT_SPEED
from gvdnn.events.table import Array
from gvdnn.simulation.kernels import Record, inlined

STEPS_PER_METRE = 20  # in a table over distance
COSINES = 100  # steps from 0 to 1 in a table over a cosine
MODULE_RADIUS = 0.2  # m; a source that comes nearer gets no brighter

# A stretch of bare track from s to `end` has no energy. A shower at s has one, in GeV. `muon` numbers who made it.
SOURCE = np.dtype([("u", "f4"), ("v", "f4"), ("s", "f4"), ("end", "f4"), ("energy", "f4"), ("muon", "i4")])


class Optics(NamedTuple):
    cos_cherenkov: float
    sin_cherenkov: float
    group_index: float
    reach: float  # m
    acceptance: tuple[float, float, float, float]
    track: Array  # by distance: mean p.e. from a bare muon, times that distance, at an acceptance of 1
    shower: Array  # by distance: mean p.e. from 1 GeV of shower, if it shone evenly in all directions
    profile: Array  # by the cosine to a shower's axis: its light, with a mean of 1

    @classmethod
    def of(cls, water: Water, modules: Modules, shower_light: float) -> Self:
        def light(rho: Array) -> Array:
            amplitudes, lengths = np.transpose(water.transmission)
            return np.asarray(modules.light_yield * np.exp(-rho[:, None] / lengths) @ amplitudes)

        cos = 1 / water.phase_index
        sin = math.sqrt(1 - cos**2)
        r = (np.arange(int(water.reach * STEPS_PER_METRE) + 2) + 0.5) / STEPS_PER_METRE
        # A metre of track spreads its light over a cone's 2 pi rho sin, and a shower over a sphere's 4 pi r^2.
        shower = shower_light * light(r * sin) * sin / 2 / np.maximum(r, MODULE_RADIUS) ** 2
        return cls(cos, sin, water.group_index, water.reach, modules.acceptance, light(r), shower, _shower_profile(cos))

    def ranges(self, cos_zenith: float, faintest: Array) -> Array:
        """Return how far a bare muon, and 1 GeV of shower, can give each mean in `faintest` to any module."""
        cos = np.linspace(-1, 1, len(self.profile))
        sideways = np.outer(np.sqrt((1 - cos**2) * (1 - cos_zenith**2)), np.linspace(-1, 1, 5))
        best = np.maximum(polyval(-(cos[:, None] * cos_zenith + sideways), self.acceptance).max(axis=1), 0)
        r = (np.arange(len(self.track)) + 0.5) / STEPS_PER_METRE
        track = self.track / r * np.interp(self.cos_cherenkov, cos, best)
        shower = self.shower * np.max(self.profile * best)
        return np.array([np.searchsorted(-mean, -faintest) for mean in (track, shower)]) / STEPS_PER_METRE


def _shower_profile(cos_cherenkov: float) -> Array:
    """Return Raedel and Wiebusch's fit to showers in Geant4, averaged over each step since it has a cusp."""
    cos = (np.arange(200 * COSINES) + 0.5) / (100 * COSINES) - 1
    light = np.maximum(4.27033 * np.exp(-6.02527 * np.abs(cos - cos_cherenkov) ** 0.29887) - 0.00103, 0)
    step = np.rint((cos + 1) * COSINES).astype(int)
    return np.asarray(np.bincount(step, light) / np.bincount(step) / light.mean())


@inlined
def shine(source: Record, u: float, v: float, s: float, cos: float, sin: float, optics: Optics) -> tuple[float, float]:
    """Return the mean p.e. on a module at (u, v, s), and their time. `cos` and `sin` are of the primary's zenith."""
    du, dv = u - source.u, v - source.v
    if source.energy == 0:
        rho = math.sqrt(du * du + dv * dv + 1e-12)
        path = rho / optics.sin_cherenkov
        ds = path * optics.cos_cherenkov
        if rho >= optics.reach or not source.s <= s - ds <= source.end:
            return 0.0, 0.0
        mean = optics.track[int(rho * STEPS_PER_METRE)] / max(rho, MODULE_RADIUS)
    else:
        ds = s - source.s
        squared = du * du + dv * dv + ds * ds + 1e-12
        if squared >= optics.reach**2:
            return 0.0, 0.0
        path = math.sqrt(squared)
        mean = source.energy * optics.shower[int(path * STEPS_PER_METRE)]
        mean *= optics.profile[int((ds / path + 1) * COSINES + 0.5)]
    return mean * acceptance(-(dv * sin + ds * cos) / path, optics), (s - ds + path * optics.group_index) / LIGHT_SPEED


@inlined
def acceptance(c: float, optics: Optics) -> float:
    """Return a module's sensitivity to light whose direction has the cosine `c` to straight down."""
    a0, a1, a2, a3 = optics.acceptance
    return max(a0 + c * (a1 + c * (a2 + c * a3)), 0.0)
