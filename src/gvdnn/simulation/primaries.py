"""Muons on their way to the cluster: bundles from air showers, and single ones from neutrinos.

Positions are in the frame of the primary: `u` is horizontal and across its direction, `v` is across too and points
upward, and `s` runs along it. The origin is the cluster's centre, and a muon passes `s` at the time s / c.

A flux is a table of cells, each with its rate through a rectangle in (u, v). That is only as much wider than the
cluster as the cell's light can reach, so few primaries are drawn in vain, and all have the same weight.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gvdnn.events.table import Array, offsets_of
from gvdnn.runs.errors import UserError
from gvdnn.simulation.apparatus import OCTAVES, Apparatus
from gvdnn.simulation.settings import AirShowers, Neutrinos

# Elbert's formula for the muons above an energy E from a nucleus of A nucleons, each of the energy E / x:
# A * ELBERT_SCALE / (E cos) * x^-ELBERT_RISE * (1 - x)^ELBERT_CUTOFF
ELBERT_SCALE, ELBERT_RISE, ELBERT_CUTOFF = 14.5, 0.757, 5.25
CURVATURE = 0.1  # the cosine at production of a muon that arrives horizontally
BRIGHT_SHOWER = 100.0  # GeV for each muon; a bundle's rectangle is wide enough for this
W_PROPAGATOR = 1e4  # GeV; above this a neutrino's cross section grows as E^0.4, and no longer as E
BANDS = 8  # across v, since the upper part of the cluster sees more muons


class Primaries(NamedTuple):
    cos_zenith: Array
    azimuth: Array  # radians
    energy: Array  # GeV
    weight: Array
    start: Array  # s of the vertex, or of where the bundle is first followed
    cascade: Array  # GeV left at the vertex
    offsets: Array  # primary i owns the muons offsets[i]:offsets[i + 1]
    u: Array
    v: Array
    muon_energy: Array  # GeV at the start


class BundleFlux:
    """Cosmic rays with a knee, Elbert's muon yield with Poisson numbers, and the mean loss in the water above."""

    def __init__(self, eas: AirShowers, apparatus: Apparatus) -> None:
        self._eas, self._apparatus = eas, apparatus
        zenith, band, nucleus, energy = _grid(
            _centres(*eas.zenith, 172),
            _centres(-1, 1, BANDS),
            np.arange(len(eas.nuclei)),
            _centres(*np.log(eas.energy), 48),
        )
        self._half_step = np.radians(eas.zenith[1] - eas.zenith[0]) / 172 / 2
        mass, abundance = np.array(eas.nuclei)[nucleus].T
        energy, cos, sin = np.exp(energy), -np.cos(np.radians(zenith)), np.sin(np.radians(zenith))
        half_u, half_v, half_s = _shadow(apparatus, cos, sin)

        def muons(slant: Array) -> tuple[Array, Array]:
            threshold = _energy_before(np.ones_like(slant), slant, apparatus)
            x = np.minimum(threshold * mass / energy, 1)
            flux = mass * ELBERT_SCALE / (threshold * np.hypot(cos, CURVATURE * sin))
            return flux * x**-ELBERT_RISE * (1 - x) ** ELBERT_CUTOFF, threshold

        crowd = np.minimum(muons(apparatus.depth / cos)[0], eas.max_muons)
        margin = _range(apparatus, BRIGHT_SHOWER * (1 + crowd)) + eas.separation * np.log1p(crowd)
        half_u, half_v, start = half_u + margin, half_v + margin, -half_s - margin
        slant = np.maximum((apparatus.depth - band * half_v * sin) / cos + start, 0)
        mean, threshold = muons(slant)
        knee = eas.knee * np.maximum(mass / 2, 1)
        flux = abundance * energy ** (1 - eas.spectral_index) * np.maximum(energy / knee, 1) ** -eas.knee_steepening
        rate = flux * -np.expm1(-mean) * half_u * half_v * sin * (mean < eas.max_muons)
        if not rate.sum() > 0:
            raise UserError("simulation.eas: no muon reaches the detector from these energies and zeniths")

        angles, boosts = np.transpose(eas.horizon_boost)
        boost = np.exp(np.interp(zenith, angles, np.log(boosts))) if eas.horizon else np.ones_like(rate)
        self._chance = rate * boost / (rate * boost).sum()
        weight = (rate * boost).sum() / rate.sum() / boost
        self._cells = np.stack(
            [np.radians(zenith), band, energy, mass, weight, half_u, half_v, start, slant, mean, threshold]
        )

    def draw(self, n: int, rng: Generator) -> Primaries:
        cells = np.repeat(self._cells, rng.multinomial(n, self._chance), axis=1)
        zenith, band, energy, mass, weight, half_u, half_v, start, slant, mean, threshold = cells
        # A Poisson number, given that it is not 0: wait for the first muon, and count those after it.
        rest = np.maximum(mean + np.log1p(rng.random(n) * np.expm1(-mean)), 0)
        counts = np.minimum(1 + rng.poisson(rest), self._eas.max_muons)
        owner = np.repeat(np.arange(n), counts)
        # Elbert's spectrum is the product of a power law and a cut-off, so the lesser of a draw from each follows it.
        lowest, highest = threshold[owner], (energy / mass)[owner]
        power_law = lowest * np.exp(rng.standard_exponential(len(owner)) / (1 + ELBERT_RISE))
        cut_off = highest - (highest - lowest) * rng.random(len(owner)) ** (1 / ELBERT_CUTOFF)
        # Round the axis, the density falls as exp(-r / r0). Two such muons are 2.6 r0 apart in the median.
        several = np.flatnonzero(counts[owner] > 1)
        r = rng.standard_gamma(2, len(several)) * self._eas.separation / 2.6
        bearing = rng.uniform(0, 2 * np.pi, len(several))
        u = (half_u * rng.uniform(-1, 1, n))[owner]
        v = (half_v * (band + rng.uniform(-1, 1, n) / BANDS))[owner]
        u[several] += r * np.cos(bearing)
        v[several] += r * np.sin(bearing)
        return Primaries(
            cos_zenith=np.cos(zenith + self._half_step * rng.uniform(-1, 1, n)),
            azimuth=rng.uniform(0, 2 * np.pi, n),
            energy=energy,
            weight=weight,
            start=start,
            cascade=np.zeros(n),
            offsets=offsets_of(counts),
            u=u,
            v=v,
            muon_energy=_energy_before(np.minimum(power_law, cut_off), -slant[owner], self._apparatus),
        )


class NeutrinoFlux:
    """An isotropic power law of muon neutrinos, which interact wherever their muon can still reach the cluster."""

    def __init__(self, neutrinos: Neutrinos, apparatus: Apparatus) -> None:
        self._neutrinos = neutrinos
        cosines, logs = np.cos(np.radians(neutrinos.zenith)), np.log(neutrinos.energy)
        cos, energy = _grid(_centres(*cosines, 100), np.exp(_centres(*logs, 100)))
        self._half_steps = np.ptp(cosines) / 200, np.ptp(logs) / 200
        half_u, half_v, half_s = _shadow(apparatus, np.abs(cos), np.sqrt(1 - cos**2))
        margin = _range(apparatus, energy)
        most = energy * np.exp(self._half_steps[1]) * (1 - neutrinos.cascade_share[0])
        muon_range = np.log1p(most * apparatus.radiation / apparatus.ionisation) / apparatus.radiation
        half_u, half_v, first, last = half_u + margin, half_v + margin, -half_s - margin - muon_range, half_s + margin
        cross_section = energy / (1 + energy / W_PROPAGATOR) ** 0.6
        rate = energy ** (1 - neutrinos.spectral_index) * cross_section * half_u * half_v * (last - first)
        self._chance = rate / rate.sum()
        self._cells = np.stack([cos, energy, half_u, half_v, first, last])

    def draw(self, n: int, rng: Generator) -> Primaries:
        cos, energy, half_u, half_v, first, last = np.repeat(self._cells, rng.multinomial(n, self._chance), axis=1)
        energy = energy * np.exp(self._half_steps[1] * rng.uniform(-1, 1, n))
        cascade = energy * rng.uniform(*self._neutrinos.cascade_share, n)
        return Primaries(
            cos_zenith=np.clip(cos + self._half_steps[0] * rng.uniform(-1, 1, n), -1, 1),
            azimuth=rng.uniform(0, 2 * np.pi, n),
            energy=energy,
            weight=np.ones(n),
            start=rng.uniform(first, last),
            cascade=cascade,
            offsets=np.arange(n + 1),
            u=half_u * rng.uniform(-1, 1, n),
            v=half_v * rng.uniform(-1, 1, n),
            muon_energy=energy - cascade,
        )


def _energy_before(energy: Array, path: Array, apparatus: Apparatus) -> Array:
    """What a muon had `path` metres earlier, by its mean loss."""
    critical = apparatus.ionisation / apparatus.radiation
    return (energy + critical) * np.exp(np.minimum(apparatus.radiation * path, 100)) - critical


def _shadow(apparatus: Apparatus, cos: Array, sin: Array) -> tuple[float, Array, Array]:
    """Half the cluster's extent in u, v and s."""
    radius, half_height = apparatus.radius, apparatus.half_height
    return radius, half_height * sin + radius * cos, half_height * cos + radius * sin


def _range(apparatus: Apparatus, energy: Array) -> Array:
    """From how far a muon with a shower of this energy can trigger."""
    shower = np.interp(np.log2(energy), np.arange(OCTAVES), apparatus.shower_range)
    return np.maximum(shower, apparatus.track_range[0])


def _centres(first: float, last: float, n: int) -> Array:
    return first + (last - first) * (np.arange(n) + 0.5) / n


def _grid(*axes: Array) -> list[Array]:
    return [values.ravel() for values in np.meshgrid(*axes, indexing="ij")]
