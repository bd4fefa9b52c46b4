"""Muons in water: their losses on the way, and single showers near the cluster."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import gammainc

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Cluster
from gvdnn.simulation.kernels import LEVELS, Record, Records, exp32, inlined, level_of, with_room
from gvdnn.simulation.optics import SOURCE
from gvdnn.simulation.settings import Muons
from gvdnn.simulation.spectra import tabulate, value_at

MOST_FOLDINGS = 25.0  # of a muon's energy; no cosmic ray can pay for more
ENTRY_MARGIN = 32.0  # m round the cluster; for Baikal-GVD this gives the collaboration's cylinder of 90 by 590 m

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
        ("trigger_time", "f4"),  # ns, once it has triggered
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
    straggling: float
    min_shower: float  # GeV
    showers: Array  # a spectrum: share of the muon's energy, and showers per m
    rates: Array  # by the level of the muon's energy: the logarithm of the showers per m, and the m between them

    @classmethod
    def of(cls, muons: Muons) -> Self:
        showers = tabulate(muons.showers, unit=1000)
        logs = np.interp(np.log(muons.min_shower / LEVELS), showers[:, 0], showers[:, 1])
        rates = np.column_stack([logs, np.exp(-logs)])
        return cls(muons.ionisation, muons.radiation, muons.straggling, muons.min_shower, showers, rates)

    def straggled_thresholds(self, paths: Array) -> tuple[Array, Array]:
        """Return the energies that muons need for each path, and the chance of each need: both (paths, steps).

        Radiation takes a random number of e-foldings from a muon's energy. That number follows a gamma distribution,
        whose scale is `straggling` and whose shape keeps the mean loss.
        """
        shape = self.radiation * paths[:, None] / math.log1p(self.straggling)
        edges = np.minimum(3 * shape * self.straggling, MOST_FOLDINGS) * np.linspace(0, 1, 49)
        below = gammainc(shape, edges / self.straggling)
        below[:, -1] = 1
        foldings = (edges[:, 1:] + edges[:, :-1]) / 2
        return self.ionisation * paths[:, None] * np.expm1(foldings) / foldings, np.diff(below)

    def range(self, energy: Array) -> Array:
        return np.asarray(np.log1p(energy * self.radiation / self.ionisation) / self.radiation)


@inlined
def energy_after(energy: float, path: float, losses: Losses) -> float:
    """Return the energy after the mean loss. It is negative for a muon that has stopped."""
    critical = losses.ionisation / losses.radiation
    return (energy + critical) * exp32(-losses.radiation * path) - critical


@kernel
def propagate(primaries: Records, muons: Records, losses: Losses, cluster: Cluster, rng: Generator) -> Batch:
    """Add the sources of light near the cluster."""
    longest = 2 * (cluster.radius + cluster.half_height + 2 * primaries.margin.max())
    most = int(2 * longest * math.exp(losses.showers[0, 1])) + 100  # from one muon; beyond any Poisson's reach
    sources, offsets = np.empty(2 * len(muons) + most, SOURCE), np.zeros(len(primaries) + 1, np.int64)
    number, m, n = 0, 0, 0  # the next primary, muon and source
    while number < len(primaries):
        sources = with_room(sources, n, most)
        number, m, n = _follow_from(number, m, n, Batch(primaries, muons, sources, offsets), most, losses, cluster, rng)
    return Batch(primaries, muons, sources[:n], offsets)


@inlined
def _follow_from(
    first: int, m: int, n: int, batch: Batch, most: int, losses: Losses, cluster: Cluster, rng: Generator
) -> tuple[int, int, int]:
    """Follow muons while their sources are sure to fit. Return the numbers of the next primary, muon and source."""
    for number in range(first, len(batch.primaries)):
        primary = batch.primaries[number]
        while m < primary.first_muon + primary.n_muons:
            if n + most > len(batch.sources):
                return number, m, n
            m, n = m + 1, _follow(primary, batch.muons[m], m, losses, cluster, rng, batch.sources, n)
        batch.offsets[number + 1] = n
    return len(batch.primaries), m, n


@inlined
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
    muon.counted = False
    return _place(sources, n, muon, m, primary.vertex, s + energy / losses.ionisation, 0.0) if energy >= 0 else n


@kernel
def count_arrivals(batch: Batch, fired: Array, cluster: Cluster) -> None:
    """Mark as counted the muons of the primaries that fired, if they get as far as the cluster."""
    for number in fired:
        for source in batch.sources[batch.offsets[number] : batch.offsets[number + 1]]:
            muon = batch.muons[source.muon]
            enters, _ = _crossing(batch.primaries[number], muon, cluster.radius, cluster.half_height)
            muon.counted |= source.energy == 0 and source.end > enters


@kernel
def entering_energies(batch: Batch, fired: Array, losses: Losses, cluster: Cluster) -> Array:
    """Return the summed GeV of each fired primary's muons on entering the cluster, or at their birth inside it.

    A muon that passes by counts where it is nearest to the centre.
    """
    energies, radius, half_height = np.zeros(len(fired), np.float32), cluster.radius, cluster.half_height
    for event, number in enumerate(fired):
        primary, n = batch.primaries[number], batch.offsets[number]
        for m in range(primary.first_muon, primary.first_muon + primary.n_muons):
            muon = batch.muons[m]
            enters, leaves = _crossing(primary, muon, radius + ENTRY_MARGIN, half_height + ENTRY_MARGIN)
            entry = max(enters if enters < leaves else 0.0, primary.vertex)
            first, last = _crossing(primary, muon, radius + primary.margin, half_height + primary.margin)
            first = min(max(first, primary.start), entry) if first < last else entry  # showers are drawn from here
            energy = energy_after(muon.energy, first - primary.start, losses) - losses.ionisation * (entry - first)
            while n < batch.offsets[number + 1] and batch.sources[n].muon == m:
                if primary.vertex < batch.sources[n].s < entry:
                    energy -= batch.sources[n].energy
                n += 1
            energies[event] += max(energy, 0.0)
    return energies


@inlined
def _crossing(primary: Record, muon: Record, radius: float, half_height: float) -> tuple[float, float]:
    """Return the s at which a muon enters and leaves an upright, centred cylinder. For a miss, it leaves first."""
    half_chord = math.sqrt(max(radius**2 - muon.u**2, 0.0)) / primary.sin
    middle = muon.v * primary.cos / primary.sin
    level, half_climb = -muon.v * primary.sin / primary.cos, half_height / abs(primary.cos)
    return max(middle - half_chord, level - half_climb), min(middle + half_chord, level + half_climb)


@inlined
def _place(sources: Records, n: int, muon: Record, m: int, s: float, end: float, energy: float) -> int:
    source = sources[n]
    source.u, source.v, source.s, source.end, source.energy, source.muon = muon.u, muon.v, s, end, energy, m
    return n + 1
