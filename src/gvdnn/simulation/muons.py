"""Muons in water: the mean loss on the way, and single showers near the cluster."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Cluster
from gvdnn.simulation.lean import Record, lean
from gvdnn.simulation.optics import SOURCE
from gvdnn.simulation.settings import Muons
from gvdnn.simulation.spectra import log_above, tabulate, value_at

# Positions are in the frame of optics.py. The muons' energies hold at `start`, and their light begins at `vertex`,
# where a neutrino leaves `cascade` GeV. Showers are drawn within `margin` of the cluster.
PRIMARY = np.dtype(
    [(name, "f4") for name in ("cos", "sin", "azimuth", "energy", "weight", "start", "vertex", "cascade", "margin")]
    + [("first_muon", "i4"), ("n_muons", "i4")]
)
MUON = np.dtype([("u", "f4"), ("v", "f4"), ("energy", "f4"), ("counted", "?")], align=True)


class Losses(NamedTuple):
    ionisation: float  # GeV/m
    radiation: float  # 1/m
    min_shower: float  # GeV
    showers: Array  # a spectrum: share of the muon's energy, and showers per m

    @classmethod
    def of(cls, muons: Muons) -> Self:
        return cls(muons.ionisation, muons.radiation, muons.min_shower, tabulate(muons.showers, unit=1000))

    def range(self, energy: Array) -> Array:
        return np.log1p(energy * self.radiation / self.ionisation) / self.radiation


@kernel
def energy_after(energy: Array, path: Array, ionisation: float, radiation: float) -> Array:
    """By the mean loss. It is negative for a muon that has stopped, and a negative `path` looks back."""
    critical = ionisation / radiation
    return (energy + critical) * np.exp(-radiation * path) - critical


@kernel
def propagate(primaries: Array, muons: Array, losses: Losses, cluster: Cluster, rng: Generator) -> tuple[Array, Array]:
    """The sources of light near the cluster, and the offsets at which each primary's begin."""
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
    return sources[:n], offsets


@lean
def _follow(
    primary: Record, muon: Record, number: int, losses: Losses, cluster: Cluster, rng: Generator, sources: Array, n: int
) -> int:
    """Write one muon's sources from `sources[n]` on, and return where they end."""
    enters, leaves = _crossing(primary, muon, cluster.radius + primary.margin, cluster.half_height + primary.margin)
    s = max(enters, primary.start)
    energy = energy_after(muon.energy, s - primary.start, losses.ionisation, losses.radiation)
    if primary.cascade > 0:
        n = _place(sources, n, muon, number, primary.vertex, 0.0, primary.cascade)
    if s < leaves and energy > losses.min_shower:
        # The rate falls with the energy. Drawing at the first rate, and passing over what is too small, is exact.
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
                n = _place(sources, n, muon, number, s, 0.0, loss)
    end = s + energy / losses.ionisation
    muon.counted = energy > 0 and end > (enters + leaves) / 2
    return _place(sources, n, muon, number, primary.vertex, end, 0.0) if energy >= 0 else n


@lean
def _crossing(primary: Record, muon: Record, radius: float, half_height: float) -> tuple[float, float]:
    """The s at which a muon enters and leaves an upright cylinder round the origin. A miss leaves before it enters."""
    half_chord = math.sqrt(max(radius**2 - muon.u**2, 0.0)) / primary.sin
    middle = muon.v * primary.cos / primary.sin
    level, half_climb = -muon.v * primary.sin / primary.cos, half_height / abs(primary.cos)
    return max(middle - half_chord, level - half_climb), min(middle + half_chord, level + half_climb)


@lean
def _place(sources: Array, n: int, muon: Record, number: int, s: float, end: float, energy: float) -> int:
    source = sources[n]
    source.u, source.v, source.s, source.end, source.energy, source.muon = muon.u, muon.v, s, end, energy, number
    return n + 1
