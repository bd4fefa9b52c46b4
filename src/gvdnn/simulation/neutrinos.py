"""Single muons from neutrinos, which interact wherever their muon can still reach the cluster."""

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Apparatus, margins
from gvdnn.simulation.cells import Cells, aim, centres, cos_in_atmosphere, extent, grid, pick, within
from gvdnn.simulation.kernels import Records
from gvdnn.simulation.muons import MUON, PRIMARY, Losses
from gvdnn.simulation.settings import Neutrinos

CROSS_SECTION = 0.505e-42  # m^2 for each GeV and nucleon: charged currents, the mean of neutrino and antineutrino
W_PROPAGATOR = 2.5e4  # GeV; above this the cross section grows as E^0.4, and no longer as E
NUCLEONS = 6.022e29  # in 1 m^3 of water
ZENITH_STEPS, ENERGY_STEPS = 100, 200


def intensity(neutrinos: Neutrinos, energy: Array, cos: Array) -> Array:
    """Return the neutrinos and antineutrinos per m^2, s, sr and GeV.

    Well above its critical energy, a meson in the atmosphere mostly interacts before it can decay. That steepens the
    spectrum by one power of the energy, and favours the horizon, where the air on its way is thin.
    """
    power_law = neutrinos.flux * (energy / 1e3) ** -neutrinos.spectral_index
    decays = [share / (cos_in_atmosphere(cos) + critical / energy) for share, critical in neutrinos.mesons]
    return np.asarray(power_law * np.sum(decays, axis=0) if decays else power_law)


class NeutrinoFlux:
    def __init__(self, neutrinos: Neutrinos, apparatus: Apparatus, losses: Losses) -> None:
        self._neutrinos = neutrinos
        cosines, logs = np.cos(np.radians(neutrinos.zenith)), np.log(neutrinos.energy)
        cos, energy = grid(centres(cosines, ZENITH_STEPS), np.exp(centres(logs, ENERGY_STEPS)))
        margin = margins(apparatus.ranges, cos, energy)
        half_u, half_v, half_s = extent(apparatus.cluster, cos, np.sqrt(1 - cos**2)) + margin
        energy_step = energy * np.ptp(logs) / ENERGY_STEPS
        upstream = half_s + losses.range((energy + energy_step / 2) * (1 - neutrinos.cascade_share[0]))
        cross_section = CROSS_SECTION * energy / (1 + energy / W_PROPAGATOR) ** 0.6
        targets = NUCLEONS * 4 * half_u * half_v * (upstream + half_s)
        density = intensity(neutrinos, energy, cos) * energy * cross_section * targets  # per s, sr and unit of ln E
        self.rate = float(density.mean() * np.ptp(logs) * 2 * np.pi * np.ptp(cosines))
        self._cells = Cells.of(
            density,
            weight=1.0,
            cos=cos,
            cos_step=np.ptp(cosines) / ZENITH_STEPS,
            energy=energy,
            energy_step=energy_step,
            margin=margin,
            half_u=half_u,
            half_v=half_v,
            first=-upstream,
            last=half_s,
        )

    def draw(self, n: int, rng: Generator) -> tuple[Records, Records]:
        return _neutrinos(self._cells.records, pick(self._cells.cumulative, n, rng), self._neutrinos.cascade_share, rng)


@kernel
def _neutrinos(
    cells: Records, picked: Array, cascade_share: tuple[float, float], rng: Generator
) -> tuple[Records, Records]:
    primaries: Records = np.empty(len(picked), PRIMARY)
    muons: Records = np.empty(len(picked), MUON)
    for i, primary in enumerate(primaries):
        cell, muon = cells[picked[i]], muons[i]
        aim(primary, cell, rng)
        primary.start = primary.vertex = rng.uniform(cell.first, cell.last)
        primary.cascade = primary.energy * rng.uniform(*cascade_share)
        primary.first_muon, primary.n_muons = i, 1
        muon.u, muon.v = within(0.0, 2 * cell.half_u, rng), within(0.0, 2 * cell.half_v, rng)
        muon.energy = primary.energy - primary.cascade
    return primaries, muons
