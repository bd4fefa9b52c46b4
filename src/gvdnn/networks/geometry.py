"""Light-cone geometry: what the published encoder has to learn from raw coordinates, computed outright.

Hits are (events, length, 5) as q, t, x, y, z, in time order, with a mask that is False for padding. Every edge is a
ramp, so that rounding cannot flip a feature.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from gvdnn.events.light import GROUP_VELOCITY, LIGHT_SPEED

RADII = (20.0, 50.0, 100.0, 200.0)  # m
NEIGHBOURS = 12  # in time order, on each side: the cost is then linear in the number of hits
SLACK = 5.0  # m of light path, for timing errors
N_COINCIDENCE_FEATURES = 3 * len(RADII)
N_ANCHOR_FEATURES = 6
N_PAIR_FEATURES = 5


def squash(value: Tensor) -> Tensor:
    """Linear near 0 and logarithmic beyond 1, like asinh, which is several times slower on a CPU."""
    return value.abs().log1p_().mul_(value.sign())


def coincidences(hits: Tensor, mask: Tensor) -> Tensor:
    """(events, 3, radii, length): the light on other modules that is causally connected to each hit.

    For each radius: log(1 + its amount), and its mean of v dt dz / dr^2 (up or down) and of v dt / dr (early or late).
    """
    q, t, x, y, z = hits.unbind(-1)
    length = mask.shape[1]

    def neighbours(column: Tensor) -> Tensor:  # (events, 2 NEIGHBOURS + 1, length)
        return pad(column, (NEIGHBOURS, NEIGHBOURS)).unfold(1, length, 1)

    path, dx, dy, dz = (neighbours(c.contiguous()) - c.contiguous()[:, None] for c in (GROUP_VELOCITY * t, x, y, z))
    dr = (dx * dx).addcmul_(dy, dy).addcmul_(dz, dz).sqrt_()
    causal = (dr - path.abs()).div_(SLACK).add_(1.5).clamp_(0, 1)
    other_module = (dr - 1).clamp_(0, 1)
    weight = causal.mul_(other_module).mul_(neighbours(q.clamp(max=20).sqrt() * mask))
    inverse = dr.clamp(min=1).reciprocal_()
    lateness = path.mul_(inverse).mul_(weight)
    terms = (weight, lateness * dz.mul_(inverse), lateness)

    sums = []
    for radius in RADII:
        inside = (radius - dr).div_(0.2 * radius).add_(0.5).clamp_(0, 1)
        sums.append(torch.stack([(term * inside).sum(1) for term in terms], dim=1))
    amount, vertical, late = torch.stack(sums, dim=2).unbind(1)
    return torch.stack([amount.log1p(), vertical / (amount + 0.1), late / (amount + 0.1)], dim=1)


def prominence(hits: Tensor, mask: Tensor, coincident: Tensor) -> Tensor:
    """(events, length): how signal-like each hit looks. The charge is capped, or a hot channel would lead."""
    rank = coincident[:, 0].sum(1) + (hits[..., 0].clamp(max=10) + 0.1).log()
    return rank.masked_fill(~mask, -1e4)


def from_anchor(hits: Tensor, rank: Tensor) -> Tensor:
    """(events, length, 6): each hit's place and time seen from the centre of the most prominent ones."""
    place = hits[..., 1:]
    offset = place - (rank.softmax(1)[..., None] * place).sum(1, keepdim=True)
    path, dr = GROUP_VELOCITY * offset[..., :1], offset[..., 1:].norm(dim=-1, keepdim=True)
    return squash(torch.cat([path, offset[..., 1:], dr, path.abs() - dr], dim=-1) / 35)


def pair_features(queries: Tensor, keys: Tensor) -> Tensor:
    """(5, events, queries, keys): two hits' separation, and how far it is from light's cone and from a muon's."""
    dt, dx, dy, dz = (keys[:, None, :, i].contiguous() - queries[:, :, None, i] for i in range(1, 5))
    dr = (dx * dx).addcmul_(dy, dy).addcmul_(dz, dz).sqrt_()
    lag = dt.abs()
    features = (
        dt.mul_(GROUP_VELOCITY / 30),
        dz.div_(30),
        dr / 30,
        (lag * GROUP_VELOCITY).sub_(dr).div_(SLACK),
        (lag * LIGHT_SPEED).sub_(dr).div_(SLACK),
    )
    return squash(torch.stack(features))
