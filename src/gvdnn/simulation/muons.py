"""Muons in water: the mean loss on the way, and single showers near the cluster."""

import math
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Cluster
from gvdnn.simulation.lean import Record, Records, lean
from gvdnn.simulation.optics import SOURCE
from gvdnn.simulation.settings import Muons
from gvdnn.simulation.spectra import log_above, tabulate, value_at

PRIMARY = np.dtype(  # positions are in the frame of optics.py
    [
        ("cos", "f4"),  # of the zenith
        ("sin", "f4"),
        ("azimuth", "f4"),  # radians
        ("energy", "f4"),  # GeV
        ("weight", "f4"),
        ("vertex", "f4"),  # the s at which its muons begin
        ("cascade", "f4"),  # GeV that are left there
        ("start", "f4"),  # the s at which its muons' energies are given
        ("margin", "f4"),  # m round the cluster within which showers are drawn
        ("first_muon", "i4"),
        ("n_muons", "i4"),
    ]
)
# The truth of an event counts the muons that get as far as the cluster, and any other whose light is seen.
MUON = np.dtype([("u", "f4"), ("v", "f4"), ("energy", "f4"), ("counted", "?")], align=True)

Real = TypeVar("Real", float, Array)


class Batch(NamedTuple):
    primaries: Records
    muons: Records
    sources: Records
    offsets: Array  # primary i has the sources offsets[i]:offsets[i + 1]


class Losses(NamedTuple):
    ionisation: float  # GeV/m
    radiation: float  # 1/m
    min_shower: float  # GeV
    showers: Array  # a spectrum: share of the muon's energy, and showers per m

    @classmethod
    def of(cls, muons: Muons) -> Self:
        return cls(muons.ionisation, muons.radiation, muons.min_shower, tabulate(muons.showers, unit=1000))

    def range(self, energy: Array) -> Array:
        return np.asarray(np.log1p(energy * self.radiation / self.ionisation) / self.radiation)


@kernel
def energy_after(energy: float, path: Real, ionisation: float, radiation: float) -> Real:
    """By the mean loss. It is negative for a muon that has stopped, and a negative `path` looks back."""
    critical = ionisation / radiation
    after: Real = (energy + critical) * np.exp(-radiation * path) - critical
    return after


@kernel
def propagate(primaries: Records, muons: Records, losses: Losses, cluster: Cluster, rng: Generator) -> Batch:
    """Add the sources of light near the cluster."""
    longest = 2 * (cluster.radius + cluster.half_height + 2 * primaries.margin.max())
    most = int(2 * longest * math.exp(losses.showers[0, 1])) + 100  # from one muon; beyond any Poisson's reach
    sources, offsets = np.empty(2 * len(muons) + most, SOURCE), np.zeros(len(primaries) + 1, np.int64)
    n = 0
    for i in range(len(primaries)):
        primary = primaries[i]
        for m in range(primary.first_muon, primary.first_muon + primary.n_muons):
            if n + most > len(sources):
                sources = np.concatenate((sources, sources))
            n = _follow(primary, muons[m], m, losses, cluster, rng, sources, n)
        offsets[i + 1] = n
    return Batch(primaries, muons, sources[:n], offsets)


@lean
def _follow(
    primary: Record, muon: Record, m: int, losses: Losses, cluster: Cluster, rng: Generator, sources: Records, n: int
) -> int:
    """Write the sources of muon number `m` from `sources[n]` on, and return where they end."""
    enters, leaves = _crossing(primary, muon, cluster.radius + primary.margin, cluster.half_height + primary.margin)
    s: float = max(enters, primary.start)
    energy: float = energy_after(muon.energy, s - primary.start, losses.ionisation, losses.radiation)
    if primary.cascade > 0:
        n = _place(sources, n, muon, m, primary.vertex, 0.0, primary.cascade)
    if s < leaves and energy > losses.min_shower:
        # The rate falls with the energy. To draw at the first rate, and pass over what is too small, is exact.
        log_rate = log_above(losses.showers, losses.min_shower / energy)
        free_path = math.exp(-log_rate)
        while True:
            step = free_path * rng.standard_exponential()
            if step >= min(energy / losses.ionisation, leaves - s):
                break
            s += step
            energy -= losses.ionisation * step
            loss = energy * value_at(losses.showers, log_rate - rng.standard_exponential())
            if loss > losses.min_shower:
                energy -= loss
                n = _place(sources, n, muon, m, s, 0.0, loss)
    end = s + energy / losses.ionisation
    muon.counted = False  # a single muon that triggers has been seen
    if primary.n_muons > 1 and energy >= 0:
        muon.counted = end > _crossing(primary, muon, cluster.radius, cluster.half_height)[0]
    return _place(sources, n, muon, m, primary.vertex, end, 0.0) if energy >= 0 else n


@lean
def _crossing(primary: Record, muon: Record, radius: float, half_height: float) -> tuple[float, float]:
    """The s at which a muon enters and leaves an upright cylinder round the origin. For a miss, it leaves first."""
    half_chord = math.sqrt(max(radius**2 - muon.u**2, 0.0)) / primary.sin
    middle = muon.v * primary.cos / primary.sin
    level, half_climb = -muon.v * primary.sin / primary.cos, half_height / abs(primary.cos)
    return max(middle - half_chord, level - half_climb), min(middle + half_chord, level + half_climb)


@lean
def _place(sources: Records, n: int, muon: Record, m: int, s: float, end: float, energy: float) -> int:
    source = sources[n]
    source.u, source.v, source.s, source.end, source.energy, source.muon = muon.u, muon.v, s, end, energy, m
    return n + 1
