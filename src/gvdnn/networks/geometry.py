"""Light-cone geometry: what the published encoder has to learn from raw coordinates, computed outright.

Hits are q, t, x, y, z along the first dimension. Every edge is a ramp, so that rounding cannot flip a feature.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import hardsigmoid, pad

from gvdnn.events.light import GROUP_VELOCITY, LIGHT_SPEED
from gvdnn.networks.ragged import Ragged, joined

RADII = (20.0, 50.0, 100.0, 200.0)  # m
NEIGHBOURS = 12  # in time order, on each side: the cost is then linear in the number of hits
SLACK = 5.0  # m of light path, for timing errors
N_COINCIDENCE_FEATURES = 3 * len(RADII)
N_ANCHOR_FEATURES = 6
N_PAIR_FEATURES = 5


def squash(value: Tensor) -> Tensor:
    """Compress values like asinh, which is several times slower on a CPU: linear near 0, and logarithmic beyond 1."""
    return value.abs().log1p_().mul_(value.sign())


class Coincidences(nn.Module):
    """The light on other modules that is causally connected to each hit.

    For each radius: log(1 + its amount), and its mean of v dt dz / dr^2 (up or down) and of v dt / dr (early or late).
    """

    slopes: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("slopes", -30 / torch.tensor(RADII)[:, None, None], persistent=False)

    def forward(self, events: Ragged, rows: Tensor) -> Tensor:
        """Return (3, radii, hits). `rows` is the number of each hit's event."""
        q, t, x, y, z = events.hits
        apart = rows * (10 * RADII[-1])  # a fourth axis, along which events are out of each other's reach
        columns = torch.stack([q.clamp(max=20).sqrt_(), GROUP_VELOCITY * t, x, y, z, apart])
        sums = joined([self._sums(run.hits) for run in Ragged(columns, events.offsets).runs(2 * NEIGHBOURS)], dim=2)
        return torch.cat([sums[:1].log1p(), sums[1:] / (sums[:1] + 0.1)])

    def _sums(self, columns: Tensor) -> Tensor:
        around = pad(columns, (NEIGHBOURS, NEIGHBOURS)).unfold(1, 2 * NEIGHBOURS + 1, 1).mT  # (6, neighbours, hits)
        # Left to itself, torch would lay the result out with the few neighbours innermost, which is slow.
        path, dx, dy, dz, dw = torch.sub(around[1:], columns[1:, None], out=columns.new_empty(around[1:].shape))
        dr = (dx * dx).addcmul_(dy, dy).addcmul_(dz, dz).addcmul_(dw, dw).clamp_(min=1).sqrt_()
        causal = (dr - path.abs()).div_(SLACK).add_(1.5).clamp_(0, 1)
        other_module = (dr - 1.01).clamp_(0, 1)
        inside = hardsigmoid((dr * self.slopes).add_(30), inplace=True)  # from 1 at 0.9 of a radius to 0 at 1.1 of it
        # Each sum has one factor more than the one before.
        amount = inside.mul_(causal.mul_(other_module).mul_(around[0])).sum(1)
        late = inside.mul_(path / dr).sum(1)
        return torch.stack([amount, inside.mul_(dz / dr).sum(1), late])


def prominence(q: Tensor, coincident: Tensor) -> Tensor:
    """Return (hits,) how signal-like each hit looks. The charge is capped, or a hot channel would lead."""
    return coincident[0].sum(0) + (q.clamp(max=10) + 0.1).log_()


def from_anchor(offset: Tensor) -> Tensor:
    """Return (6, hits) features of each hit's t, x, y, z as seen from the centre of the most prominent ones."""
    path, dr = GROUP_VELOCITY * offset[:1], offset[1:].square().sum(0, keepdim=True).sqrt_()
    return squash(torch.cat([path, offset[1:], dr, path.abs() - dr]).div_(35))


class PairFeatures(nn.Module):
    """Two hits' separation, and how far it is from light's cone and from a muon's."""

    speeds: Tensor
    scales: Tensor

    def __init__(self) -> None:
        super().__init__()
        speeds, scales = [GROUP_VELOCITY, LIGHT_SPEED], [GROUP_VELOCITY / 30, 1 / 30, 1 / 30, 1 / SLACK, 1 / SLACK]
        self.register_buffer("speeds", torch.tensor(speeds)[:, None], persistent=False)
        self.register_buffer("scales", torch.tensor(scales)[:, None], persistent=False)

    def forward(self, hits: Tensor) -> Tensor:
        """Return (5, rows * length * length) features of (5, rows, length) hits."""
        offset = (hits[1:, :, None] - hits[1:, :, :, None]).flatten(1)
        dr = offset[1:].square().sum(0, keepdim=True).sqrt_()
        off_cones = dr.addcmul(self.speeds, offset[:1].abs(), value=-1)
        return squash(torch.cat([offset[:1], offset[3:], dr, off_cones]).mul_(self.scales))
