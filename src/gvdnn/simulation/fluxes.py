"""Muons on their way to the cluster: bundles from air showers, and single ones from neutrinos.

A flux is a table of cells, each with its rate through a rectangle in (u, v). That is only as much wider than the
cluster as the cell's light can reach, so that few primaries are drawn in vain, and still all have the same weight.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import gammainc

from gvdnn.core.errors import UserError
from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Apparatus, Cluster, margins
from gvdnn.simulation.lean import Record, Records, exp32, lean
from gvdnn.simulation.muons import MUON, PRIMARY, Losses, energy_after
from gvdnn.simulation.settings import AirShowers, Neutrinos

# Elbert's formula for the mean number of muons above an energy E, from A nucleons that each have E / x:
# A * ELBERT_SCALE / (E cos) * x^-ELBERT_RISE * (1 - x)^yield_cutoff
ELBERT_SCALE, ELBERT_RISE = 14.5, 0.757
CURVATURE = 0.1  # the cosine, where it is made, of a muon that arrives horizontally
USUAL_SHOWER = 2.0  # GeV for each muon; a bundle's rectangle is wide enough for this at its very brightest
BRIGHT_SHOWER = 8.0  # and its showers are drawn from as far before the cluster as this can trigger
LAST_METRES = 8.0  # a muon that stops this soon after its start is still too far from the cluster to matter
W_PROPAGATOR = 1e4  # GeV; above this a neutrino's cross section grows as E^0.4, and no longer as E
ZENITH_STEPS, ENERGY_STEPS = 64, 32
BANDS = 16  # across v, since the upper part of the cluster sees more muons


class BundleFlux:
    """Cosmic rays with a knee, Elbert's yield of muons in Poisson numbers, and the mean loss in the water above."""

    def __init__(self, eas: AirShowers, apparatus: Apparatus, losses: Losses) -> None:
        self._eas, self._losses = eas, losses
        log_zeniths = np.log(np.subtract(eas.zenith, 88))  # finest near the horizon, where the flux is steepest
        log_zenith, band, nucleus, log_energy, several = _grid(
            _centres(log_zeniths, ZENITH_STEPS),
            _centres(np.array([-1, 1]), BANDS),
            np.arange(len(eas.nuclei)),
            _centres(np.log(eas.energy), ENERGY_STEPS),
            np.array([False, True]),  # a single muon needs a far smaller rectangle than a bundle
        )
        mass, abundance, index = np.array(eas.nuclei)[nucleus].T
        energy, zenith = np.exp(log_energy), 88 + np.exp(log_zenith)
        cos, sin = np.cos(np.radians(zenith)), np.sin(np.radians(zenith))

        def muons_after(slant: Array) -> tuple[Records, Records]:
            """Their mean number, and the least energy that they had at the surface."""
            threshold = losses.energy_for(slant + LAST_METRES)
            x = np.minimum(threshold * mass / energy, 1)
            scale = mass * ELBERT_SCALE / (threshold * np.hypot(cos, CURVATURE * sin))
            return scale * x**-ELBERT_RISE * (1 - x) ** eas.yield_cutoff, threshold

        crowd = 1 + several * (1 + np.minimum(muons_after(apparatus.depth / -cos)[0], eas.max_muons))
        margin = margins(apparatus.ranges, cos, BRIGHT_SHOWER * crowd) + eas.separation * np.log(crowd)
        aside = margins(apparatus.ranges, cos, USUAL_SHOWER * crowd) + eas.separation * np.log(crowd)
        half_u, half_v, _ = _extent(apparatus.cluster, cos, sin) + aside
        v, v_step = band * half_v, 2 * half_v / BANDS
        # The muons are drawn where the band first comes within the margin, through the side or through the top.
        side = ((v + v_step / 2) * cos - apparatus.cluster.radius - margin) / sin
        start = np.maximum(side, (apparatus.cluster.half_height + margin - (v - v_step / 2) * sin) / cos)
        slant = np.maximum((apparatus.depth - v * sin) / -cos + start, 0)
        mean, threshold = muons_after(slant)
        chance = np.where(several, gammainc(2, mean), mean * np.exp(-mean))  # Poisson's, of one muon or of more

        knee = eas.knee * np.maximum(mass / 2, 1)
        flux = abundance * (energy / 1e3) ** (1 - index) * np.maximum(energy / knee, 1) ** -eas.knee_steepening
        rate = flux * chance * (mean < eas.max_muons) * half_u * half_v * sin * (zenith - 88)
        if not rate.any():
            raise UserError("simulation.eas: at these energies and zeniths, no muon reaches the detector")
        angles, boosts = np.transpose(eas.horizon_boost)
        boost = np.exp(np.interp(zenith, angles, np.log(boosts))) if eas.horizon else np.ones_like(rate)
        self._cumulative, self._cells = _table(
            rate * boost,
            weight=(rate * boost).sum() / rate.sum() / boost,
            cos=cos,
            cos_step=sin * np.radians(zenith - 88) * np.ptp(log_zeniths) / ZENITH_STEPS,
            energy=energy,
            energy_step=energy * np.ptp(np.log(eas.energy)) / ENERGY_STEPS,
            margin=margin,
            half_u=half_u,
            v=v,
            v_step=v_step,
            start=start,
            mean=several * mean,
            threshold=threshold,
            highest=energy / mass,
            slant=slant,
        )

    def draw(self, n: int, rng: Generator) -> tuple[Records, Records]:
        """`n` primaries, and their muons."""
        eas, picked = self._eas, _pick(self._cumulative, n, rng)
        return _bundles(self._cells, picked, eas.max_muons, eas.separation, eas.yield_cutoff, self._losses, rng)


@kernel
def _bundles(
    cells: Records, picked: Array, max_muons: int, separation: float, cutoff: float, losses: Losses, rng: Generator
) -> tuple[Records, Records]:
    primaries: Records = np.empty(len(picked), PRIMARY)
    total = 0
    for i, primary in enumerate(primaries):
        cell = cells[picked[i]]
        _aim(primary, cell, rng)
        primary.start, primary.vertex, primary.cascade = cell.start, -np.inf, 0
        primary.first_muon = total
        primary.n_muons = _at_least_two(cell.mean, rng.random(), max_muons) if cell.mean else 1
        total += primary.n_muons
    muons: Records = np.empty(total, MUON)
    for i, primary in enumerate(primaries):
        cell = cells[picked[i]]
        u, v = _within(0.0, 2 * cell.half_u, rng), _within(cell.v, cell.v_step, rng)
        for m in range(primary.first_muon, primary.first_muon + primary.n_muons):
            muon = muons[m]
            muon.u, muon.v = u, v
            if primary.n_muons > 1:  # round the axis the density falls as exp(-r / r0), and two muons are 2.6 r0 apart
                r = separation / 2.6 * (rng.standard_exponential() + rng.standard_exponential())
                bearing = np.float32(2 * np.pi * rng.random())
                muon.u, muon.v = u + r * math.cos(bearing), v + r * math.sin(bearing)
            # Elbert's spectrum is a power law times a cut-off, so the lesser of a draw from each follows it.
            power_law = cell.threshold * exp32(rng.standard_exponential() / (1 + ELBERT_RISE))
            cut_off = cell.highest - (cell.highest - cell.threshold) * exp32(-rng.standard_exponential() / cutoff)
            muon.energy = energy_after(min(power_law, cut_off), cell.slant, losses)
    return primaries, muons


@kernel
def _at_least_two(mean: float, uniform: float, most: int) -> int:
    """A Poisson number, given that it is 2 or more."""
    mean = np.float64(mean)
    n, term, left = 2, mean * mean / 2, uniform * (math.expm1(mean) - mean)
    while left > term and n < most:
        n, term, left = n + 1, term * mean / (n + 1), left - term
    return n


class NeutrinoFlux:
    """An isotropic power law of muon neutrinos, which interact wherever their muon can still reach the cluster."""

    def __init__(self, neutrinos: Neutrinos, apparatus: Apparatus, losses: Losses) -> None:
        self._cascade_share = neutrinos.cascade_share
        cosines, logs = np.cos(np.radians(neutrinos.zenith)), np.log(neutrinos.energy)
        cos, energy = _grid(_centres(cosines, 100), np.exp(_centres(logs, 200)))
        margin = margins(apparatus.ranges, cos, energy)
        half_u, half_v, half_s = _extent(apparatus.cluster, cos, np.sqrt(1 - cos**2)) + margin
        energy_step = energy * np.ptp(logs) / 200
        upstream = half_s + losses.range((energy + energy_step / 2) * (1 - neutrinos.cascade_share[0]))
        cross_section = energy / (1 + energy / W_PROPAGATOR) ** 0.6
        self._cumulative, self._cells = _table(
            energy ** (1 - neutrinos.spectral_index) * cross_section * half_u * half_v * (upstream + half_s),
            weight=1.0,
            cos=cos,
            cos_step=np.ptp(cosines) / 100,
            energy=energy,
            energy_step=energy_step,
            margin=margin,
            half_u=half_u,
            half_v=half_v,
            first=-upstream,
            last=half_s,
        )

    def draw(self, n: int, rng: Generator) -> tuple[Records, Records]:
        """`n` primaries, and their muons."""
        return _neutrinos(self._cells, _pick(self._cumulative, n, rng), self._cascade_share, rng)


@kernel
def _neutrinos(
    cells: Records, picked: Array, cascade_share: tuple[float, float], rng: Generator
) -> tuple[Records, Records]:
    primaries: Records = np.empty(len(picked), PRIMARY)
    muons: Records = np.empty(len(picked), MUON)
    for i, primary in enumerate(primaries):
        cell, muon = cells[picked[i]], muons[i]
        _aim(primary, cell, rng)
        primary.start = primary.vertex = rng.uniform(cell.first, cell.last)
        primary.cascade = primary.energy * rng.uniform(*cascade_share)
        primary.first_muon, primary.n_muons = i, 1
        muon.u, muon.v = _within(0.0, 2 * cell.half_u, rng), _within(0.0, 2 * cell.half_v, rng)
        muon.energy = primary.energy - primary.cascade
    return primaries, muons


@lean
def _aim(primary: Record, cell: Record, rng: Generator) -> None:
    cos = min(max(_within(cell.cos, cell.cos_step, rng), -1.0), 1.0)
    primary.cos, primary.sin = cos or 1e-9, math.sqrt(1 - cos * cos) or 1e-9  # both get divided by
    primary.azimuth = 2 * np.pi * rng.random()
    primary.energy = _within(cell.energy, cell.energy_step, rng)
    primary.weight, primary.margin = cell.weight, cell.margin


@lean
def _within(centre: float, width: float, rng: Generator) -> float:
    return centre + width * (rng.random() - 0.5)


@kernel
def _pick(cumulative: Array, n: int, rng: Generator) -> Array:
    """`n` independent draws of a cell, in rising order, which is how memory is read fastest."""
    points = np.cumsum(rng.standard_exponential(n + 1))
    picked = np.empty(n, np.int32)
    cell = 0
    for i in range(n):
        while cumulative[cell] * points[n] < points[i]:
            cell += 1
        picked[i] = cell
    return picked


def _table(rate: Array, **columns: Array | float) -> tuple[Array, Records]:
    """The cumulative chances of the cells that occur, and those cells as records."""
    occurs = rate > 0
    cells = np.empty(occurs.sum(), [(name, "f4") for name in columns])
    for name, column in columns.items():
        cells[name] = np.broadcast_to(column, rate.shape)[occurs]
    cumulative = np.cumsum(rate[occurs])
    return cumulative / cumulative[-1], cells


def _extent(cluster: Cluster, cos: Array, sin: Array) -> Array:
    """(3, cells): half the cluster's extent in u, v and s."""
    radius, half_height, cos = cluster.radius, cluster.half_height, np.abs(cos)
    return np.stack([np.full_like(cos, radius), half_height * sin + radius * cos, half_height * cos + radius * sin])


def _centres(ends: Array, n: int) -> Array:
    """Of `n` equal steps."""
    return np.linspace(ends[0], ends[1], 2 * n + 1)[1::2]


def _grid(*axes: Array) -> list[Array]:
    return [values.ravel() for values in np.meshgrid(*axes, indexing="ij")]
