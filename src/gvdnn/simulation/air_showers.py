"""Bundles of muons from air showers, on their way to the cluster."""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import gammainc

from gvdnn.core.errors import UserError
from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Apparatus, margins
from gvdnn.simulation.cells import Cells, aim, centres, cos_in_atmosphere, extent, grid, pick, within
from gvdnn.simulation.kernels import Records, exp32
from gvdnn.simulation.muons import MUON, PRIMARY, Losses, energy_after
from gvdnn.simulation.settings import AirShowers

# Elbert's formula for the mean number of muons above an energy E, from A nucleons that each have E / x:
# A * ELBERT_SCALE / (E cos) * x^-ELBERT_RISE * (1 - x)^yield_cutoff
ELBERT_SCALE, ELBERT_RISE = 14.5, 0.757
EARTH_RADIUS = 6.371e6  # m
USUAL_SHOWER = 2.0  # GeV for each muon; a bundle's rectangle is wide enough for this at its very brightest
BRIGHT_SHOWER = 8.0  # and its showers are drawn from as far before the cluster as this can trigger
LAST_METRES = 8.0  # a muon that stops this soon after its start is still too far from the cluster to matter
ZENITH_STEPS, ENERGY_STEPS = 64, 32
BANDS = 16  # across v, since the upper part of the cluster sees more muons
PATHS = np.geomspace(LAST_METRES, 1e6, 128)  # m of water, at which the muons that get through are tabulated


class Survivors:
    """The muons of a vertical nucleon that get through a path in water, for each of several nucleon energies."""

    def __init__(self, nucleon_energies: Array, cutoff: float, losses: Losses) -> None:
        thresholds, chances = losses.straggled_thresholds(PATHS)
        x = np.minimum(thresholds / nucleon_energies[:, None, None], 1)
        muons = chances * ELBERT_SCALE / thresholds * x**-ELBERT_RISE * (1 - x) ** cutoff + 1e-300
        number = muons.sum(axis=2)
        self._logs = np.stack([np.log(number), np.sum(muons * np.log(thresholds), axis=2) / number])

    def __call__(self, nucleon: Array, path: Array) -> Array:
        """Return their mean number, and the surface energy that was just enough for a typical one of them."""
        place = np.interp(np.log(path), np.log(PATHS), np.arange(len(PATHS)))
        step = np.minimum(place.astype(int), len(PATHS) - 2)
        before, after = self._logs[:, nucleon, step], self._logs[:, nucleon, step + 1]
        return np.asarray(np.exp(before + (place - step) * (after - before)))


class BundleFlux:
    """Cosmic rays with a knee, Elbert's yield of muons in Poisson numbers, and their losses in the water above."""

    def __init__(self, eas: AirShowers, apparatus: Apparatus, losses: Losses) -> None:
        self._eas, self._losses = eas, losses
        cluster, log_energies = apparatus.cluster, np.log(eas.energy)
        nuclei, energies = grid(np.arange(len(eas.nuclei)), np.exp(centres(log_energies, ENERGY_STEPS)))
        masses, abundances, indices = np.array(eas.nuclei)[nuclei].T
        above_knee = np.maximum(energies / (eas.knee * np.maximum(masses / 2, 1)), 1)
        spectrum = eas.flux * abundances * (energies / 1e3) ** -indices * above_knee**-eas.knee_steepening
        survivors = Survivors(energies / masses, eas.yield_cutoff, losses)

        log_zeniths = np.log(np.subtract(eas.zenith, 88))  # finest near the horizon, where the flux is steepest
        log_zenith, band, kind, several = grid(
            centres(log_zeniths, ZENITH_STEPS),
            centres(np.array([-1, 1]), BANDS),
            np.arange(len(energies)),
            np.array([False, True]),  # a single muon needs a far smaller rectangle than a bundle
        )
        mass, energy, zenith = masses[kind], energies[kind], 88 + np.exp(log_zenith)
        cos, sin = np.cos(np.radians(zenith)), np.sin(np.radians(zenith))
        nucleons = mass / cos_in_atmosphere(cos)  # as many vertical ones would give the same muons

        at_centre = nucleons * survivors(kind, _path_from_surface(apparatus.depth, cos))[0]
        crowd = 1 + several * (1 + np.minimum(at_centre, eas.max_muons))
        margin = margins(apparatus.ranges, cos, BRIGHT_SHOWER * crowd) + eas.separation * np.log(crowd)
        aside = margins(apparatus.ranges, cos, USUAL_SHOWER * crowd) + eas.separation * np.log(crowd)
        half_u, half_v, _ = extent(cluster, cos, sin) + aside
        v, v_step = band * half_v, 2 * half_v / BANDS
        cap = (
            cluster.radius * -cos + aside
        )  # the cluster's top and bottom look like ellipses, so the outer bands are short
        half_u *= np.sqrt(1 - (np.maximum(np.abs(v) - v_step / 2 - cluster.half_height * sin, 0) / cap) ** 2)
        # The muons are drawn where the band first comes within the margin, through the side or through the top.
        side = ((v + v_step / 2) * cos - cluster.radius - margin) / sin
        start = np.maximum(side, (cluster.half_height + margin - (v - v_step / 2) * sin) / cos)
        path = np.maximum(_path_from_surface(apparatus.depth - v * sin, cos) + start, 0)
        number, threshold = survivors(kind, path + LAST_METRES)
        mean = nucleons * number
        chance = np.where(several, gammainc(2, mean), mean * np.exp(-mean))  # Poisson's, of one muon or of more
        chance *= (mean < eas.max_muons) & (threshold < energy / mass) & (number > 1e-100)
        if not chance.any():
            raise UserError("simulation.eas: at these energies and zeniths, no muon reaches the detector")

        # The rates leave out the widths of the steps until the end, since a range of energies or zeniths may have none.
        cos_step = sin * np.radians(zenith - 88) / ZENITH_STEPS
        rate = spectrum[kind] * energy / ENERGY_STEPS * 2 * np.pi * cos_step * 2 * half_u * v_step * chance
        self.rate = float(rate.sum() * np.ptp(log_energies) * np.ptp(log_zeniths))
        angles, boosts = np.transpose(eas.horizon_boost)
        boost = np.exp(np.interp(zenith, angles, np.log(boosts))) if eas.horizon else np.ones_like(rate)
        self._cells = Cells.of(
            rate * boost,
            weight=(rate * boost).sum() / rate.sum() / boost,
            cos=cos,
            cos_step=cos_step * np.ptp(log_zeniths),
            energy=energy,
            energy_step=energy * np.ptp(log_energies) / ENERGY_STEPS,
            margin=margin,
            half_u=half_u,
            v=v,
            v_step=v_step,
            start=start,
            mean=several * mean,
            threshold=threshold,
            highest=energy / mass,
            # The muons that get through have lost less than the mean, as if their path had been this short.
            path=losses.range(threshold) - LAST_METRES,
        )

    def draw(self, n: int, rng: Generator) -> tuple[Records, Records]:
        eas, picked = self._eas, pick(self._cells.cumulative, n, rng)
        return _bundles(self._cells.records, picked, eas.max_muons, eas.separation, eas.yield_cutoff, self._losses, rng)


def _path_from_surface(depth: Array | float, cos: Array) -> Array:
    """Return the metres of water that a down-going muon has crossed at `depth`, on a round Earth."""
    depth = np.maximum(depth, 0)
    along = (EARTH_RADIUS - depth) * -cos
    return np.asarray(np.sqrt(along**2 + depth * (2 * EARTH_RADIUS - depth)) - along)


@kernel
def _bundles(
    cells: Records, picked: Array, max_muons: int, separation: float, cutoff: float, losses: Losses, rng: Generator
) -> tuple[Records, Records]:
    primaries: Records = np.empty(len(picked), PRIMARY)
    total = 0
    for i, primary in enumerate(primaries):
        cell = cells[picked[i]]
        aim(primary, cell, rng)
        primary.start, primary.vertex, primary.cascade = cell.start, -np.inf, 0
        primary.first_muon = total
        primary.n_muons = _at_least_two(cell.mean, rng.random(), max_muons) if cell.mean else 1
        total += primary.n_muons
    muons: Records = np.empty(total, MUON)
    for i, primary in enumerate(primaries):
        cell = cells[picked[i]]
        u, v = within(0.0, 2 * cell.half_u, rng), within(cell.v, cell.v_step, rng)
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
            muon.energy = energy_after(min(power_law, cut_off), cell.path, losses)
    return primaries, muons


@kernel
def _at_least_two(mean: float, uniform: float, most: int) -> int:
    """Draw a Poisson number, given that it is 2 or more."""
    mean = np.float64(mean)
    n, term, left = 2, mean * mean / 2, uniform * (math.expm1(mean) - mean)
    while left > term and n < most:
        n, term, left = n + 1, term * mean / (n + 1), left - term
    return n
