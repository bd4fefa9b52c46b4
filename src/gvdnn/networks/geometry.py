"""Light-cone geometry: what the published encoder has to learn from raw coordinates, computed outright.

Hits are q, t, x, y, z along the first dimension. Every edge is a ramp, so that rounding cannot flip a feature.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from gvdnn.events.light import GROUP_VELOCITY, LIGHT_SPEED
from gvdnn.networks.ragged import Ragged

RADII = (20.0, 50.0, 100.0, 200.0)  # m
NEIGHBOURS = 12  # in time order, on each side: the cost is then linear in the number of hits
SLACK = 5.0  # m of light path, for timing errors
N_COINCIDENCE_FEATURES = 3 * len(RADII)
N_ANCHOR_FEATURES = 6
N_PAIR_FEATURES = 5


def squash(value: Tensor) -> Tensor:
    """Linear near 0 and logarithmic beyond 1, like asinh, which is several times slower on a CPU."""
    return value.abs().log1p_().mul_(value.sign())


def coincidences(events: Ragged) -> Tensor:
    """(3, radii, hits): the light on other modules that is causally connected to each hit.

    For each radius: log(1 + its amount), and its mean of v dt dz / dr^2 (up or down) and of v dt / dr (early or late).
    """
    q, t, x, y, z = events.hits
    apart = events.rows() * (10 * RADII[-1])  # a fourth axis, along which events are out of each other's reach
    columns = torch.stack([q.clamp(max=20).sqrt(), GROUP_VELOCITY * t, x, y, z, apart])
    around = pad(columns, (NEIGHBOURS, NEIGHBOURS)).unfold(1, 2 * NEIGHBOURS + 1, 1).mT  # (6, neighbours, hits)
    # Left to itself, torch would lay the result out with the few neighbours innermost, which is slow.
    path, dx, dy, dz, dw = torch.sub(around[1:], columns[1:, None], out=columns.new_empty(around[1:].shape))
    square = (dx * dx).addcmul_(dy, dy).addcmul_(dz, dz).addcmul_(dw, dw).clamp_(min=1)
    inverse = square.rsqrt()
    dr = square.mul_(inverse)
    causal = (dr - path.abs()).div_(SLACK).add_(1.5).clamp_(0, 1)
    other_module = (dr - 1.01).clamp_(0, 1)
    weight = causal.mul_(other_module).mul_(around[0])
    lateness = (path * inverse).mul_(weight)
    # From 1 at 0.9 of a radius to 0 at 1.1 of it.
    inside = (dr * dr.new_tensor([-5 / radius for radius in RADII])[:, None, None]).add_(5.5).clamp_(0, 1)
    amount, vertical, late = ((inside * term).sum(1) for term in (weight, inverse.mul_(dz).mul_(lateness), lateness))
    return torch.stack([amount.log1p(), vertical / (amount + 0.1), late / (amount + 0.1)])


def prominence(q: Tensor, coincident: Tensor) -> Tensor:
    """(hits,): how signal-like each hit looks. The charge is capped, or a hot channel would lead."""
    return coincident[0].sum(0) + (q.clamp(max=10) + 0.1).log()


def from_anchor(offset: Tensor) -> Tensor:
    """(6, hits) features of each hit's t, x, y, z as seen from the centre of the most prominent ones."""
    path, dr = GROUP_VELOCITY * offset[:1], offset[1:].square().sum(0, keepdim=True).sqrt()
    return squash(torch.cat([path, offset[1:], dr, path.abs() - dr]) / 35)


def pair_features(hits: Tensor) -> Tensor:
    """(5, events, length, length): two hits' separation, and how far it is from light's cone and from a muon's."""
    dt, dx, dy, dz = hits[1:, :, None] - hits[1:, :, :, None]
    dr = (dx * dx).addcmul_(dy, dy).addcmul_(dz, dz).sqrt_()
    lag = dt.abs()
    features = torch.stack([dt, dz, dr, dr.sub(lag, alpha=GROUP_VELOCITY), dr.sub(lag, alpha=LIGHT_SPEED)])
    scales = features.new_tensor([GROUP_VELOCITY / 30, 1 / 30, 1 / 30, 1 / SLACK, 1 / SLACK])
    return squash(features.mul_(scales[:, None, None, None]))
