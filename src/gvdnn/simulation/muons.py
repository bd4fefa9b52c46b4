"""Muons in water: the mean loss on the way, and single showers near the cluster."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Cluster
from gvdnn.simulation.lean import LEVELS, Record, Records, exp32, lean, level_of, with_room
from gvdnn.simulation.optics import SOURCE
from gvdnn.simulation.settings import Muons
from gvdnn.simulation.spectra import tabulate, value_at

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
    rates: Array  # by the level of the muon's energy: the logarithm of the showers per m, and the m between them

    @classmethod
    def of(cls, muons: Muons) -> Self:
        showers = tabulate(muons.showers, unit=1000)
        logs = np.interp(np.log(muons.min_shower / LEVELS), showers[:, 0], showers[:, 1])
        return cls(muons.ionisation, muons.radiation, muons.min_shower, showers, np.column_stack([logs, np.exp(-logs)]))

    def energy_for(self, path: Array) -> Array:
        """The energy whose range is `path`. Nothing gets as far as the cap, beyond which this would overflow."""
        return np.asarray(np.expm1(np.minimum(self.radiation * path, 50)) * self.ionisation / self.radiation)

    def range(self, energy: Array) -> Array:
        return np.asarray(np.log1p(energy * self.radiation / self.ionisation) / self.radiation)


@lean
def energy_after(energy: float, path: float, losses: Losses) -> float:
    """By the mean loss. It is negative for a muon that has stopped."""
    critical = losses.ionisation / losses.radiation
    return (energy + critical) * exp32(-losses.radiation * path) - critical


@kernel
def propagate(primaries: Records, muons: Records, losses: Losses, cluster: Cluster, rng: Generator) -> Batch:
    """Add the sources of light near the cluster."""
    longest = 2 * (cluster.radius + cluster.half_height + 2 * primaries.margin.max())
    most = int(2 * longest * math.exp(losses.showers[0, 1])) + 100  # from one muon; beyond any Poisson's reach
    batch = Batch(primaries, muons, np.empty(0, SOURCE), np.zeros(len(primaries) + 1, np.int64))
    done = 0
    while done < len(primaries):
        room = 2 * len(muons) + most * primaries[done].n_muons
        batch = Batch(primaries, muons, with_room(batch.sources, batch.offsets[done], room), batch.offsets)
        done = _follow_from(done, batch, most, losses, cluster, rng)
    return Batch(primaries, muons, batch.sources[: batch.offsets[-1]], batch.offsets)


@lean
def _follow_from(first: int, batch: Batch, most: int, losses: Losses, cluster: Cluster, rng: Generator) -> int:
    """Follow primaries while their sources are sure to fit, and return the number of the next."""
    for i in range(first, len(batch.primaries)):
        primary, n = batch.primaries[i], batch.offsets[i]
        if n + most * primary.n_muons > len(batch.sources):
            return i
        for m in range(primary.first_muon, primary.first_muon + primary.n_muons):
            n = _follow(primary, batch.muons[m], m, losses, cluster, rng, batch.sources, n)
        batch.offsets[i + 1] = n
    return len(batch.primaries)


@lean
def _follow(
    primary: Record, muon: Record, m: int, losses: Losses, cluster: Cluster, rng: Generator, sources: Records, n: int
) -> int:
    """Write the sources of muon number `m` from `sources[n]` on, and return where they end."""
    enters, leaves = _crossing(primary, muon, cluster.radius + primary.margin, cluster.half_height + primary.margin)
    s: float = max(enters, primary.start)
    energy: float = energy_after(muon.energy, s - primary.start, losses)
    if primary.cascade > 0:
        n = _place(sources, n, muon, m, primary.vertex, 0.0, primary.cascade)
    if s < leaves and energy > losses.min_shower:
        # The rate falls with the energy. To draw at a higher rate, and pass over what is too small, is exact.
        log_rate, free_path = losses.rates[level_of(energy), 0], losses.rates[level_of(energy), 1]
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
