"""A flux as a table of cells, from which primaries are drawn.

Each cell has its rate through a rectangle in (u, v), the frame of optics.py. The rectangle is only as much wider than
the cluster as the cell's light can reach, so that few primaries are drawn in vain and all have the same weight.
"""

import math
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Cluster
from gvdnn.simulation.kernels import Record, Records, inlined

CURVATURE = 0.1  # the cosine of the zenith, where it is made in the atmosphere, of a particle that arrives horizontally


class Flux(Protocol):
    rate: float  # primaries a second

    def draw(self, n: int, rng: Generator) -> tuple[Records, Records]:
        """Return `n` primaries, and their muons."""


class Cells(NamedTuple):
    records: Records
    cumulative: Array  # the chance of drawing this cell or an earlier one

    @classmethod
    def of(cls, rate: Array, **columns: Array | float) -> Self:
        """Keep the cells that have a rate."""
        occurs = rate > 0
        records = np.empty(occurs.sum(), [(name, "f4") for name in columns])
        for name, column in columns.items():
            records[name] = np.broadcast_to(column, rate.shape)[occurs]
        cumulative = np.cumsum(rate[occurs])
        return cls(records, cumulative / cumulative[-1])


@kernel
def pick(cumulative: Array, n: int, rng: Generator) -> Array:
    """Draw `n` cells independently. They come in rising order, in which memory is read fastest."""
    points = np.cumsum(rng.standard_exponential(n + 1))
    picked = np.empty(n, np.int32)
    cell = 0
    for i in range(n):
        while cumulative[cell] * points[n] < points[i]:
            cell += 1
        picked[i] = cell
    return picked


@inlined
def aim(primary: Record, cell: Record, rng: Generator) -> None:
    """Give a primary its direction and energy within its cell."""
    cos = min(max(within(cell.cos, cell.cos_step, rng), -1.0), 1.0)
    primary.cos, primary.sin = cos or 1e-9, math.sqrt(1 - cos * cos) or 1e-9  # both get divided by
    primary.azimuth = 2 * np.pi * rng.random()
    primary.energy = within(cell.energy, cell.energy_step, rng)
    primary.weight, primary.margin = cell.weight, cell.margin


@inlined
def within(centre: float, width: float, rng: Generator) -> float:
    return centre + width * (rng.random() - 0.5)


def cos_in_atmosphere(cos: Array) -> Array:
    """Return |cos(zenith)| at the height where mesons decay. The Earth's curvature keeps it above 0."""
    return np.asarray(np.sqrt(cos**2 + CURVATURE**2 * (1 - cos**2)))


def extent(cluster: Cluster, cos: Array, sin: Array) -> Array:
    """Return half the cluster's extent in u, v and s, with the shape (3, cells)."""
    radius, half_height, cos = cluster.radius, cluster.half_height, np.abs(cos)
    return np.stack([np.full_like(cos, radius), half_height * sin + radius * cos, half_height * cos + radius * sin])


def centres(ends: Array, n: int) -> Array:
    """Return the centres of `n` equal steps between two ends."""
    return np.linspace(ends[0], ends[1], 2 * n + 1)[1::2]


def grid(*axes: Array) -> list[Array]:
    return [values.ravel() for values in np.meshgrid(*axes, indexing="ij")]
