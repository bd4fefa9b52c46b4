"""Straight tracks and Gauss-Newton steps on them, in operators that have gradients and that ONNX knows.

Times are multiplied by the speed of light, so that all is in m. A step has five parameters: a delay, two shifts in m
and two turns in degrees. Shifts and turns go towards growing zenith and then towards growing azimuth.
"""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from gvdnn.events.light import LAG
from gvdnn.networks.ragged import Ragged

N_PARAMETERS = 5
DEGREE = math.pi / 180
NEAREST = 0.5  # m; distances from a track level off here, where their slope would jump


class Grouping:
    """Which event each hit belongs to. One event alone needs no index, which keeps its ONNX graph small."""

    def __init__(self, events: Ragged) -> None:
        self.n_events = events.offsets.shape[0] - 1
        self.rows = events.rows() if self.n_events > 1 else None

    def total(self, of_hits: Tensor) -> Tensor:
        if self.rows is None:
            return of_hits.sum(0, keepdim=True)
        return of_hits.new_zeros(self.n_events, *of_hits.shape[1:]).index_add(0, self.rows, of_hits)

    def per_hit(self, of_events: Tensor) -> Tensor:
        """Return values that broadcast against those of the hits."""
        return of_events if self.rows is None else of_events.index_select(0, self.rows)


class Track(NamedTuple):
    point: Tensor  # (events, 4) a time, and the muon's x, y, z at that time
    axes: Tensor  # (events, 3, 3) unit vectors: the direction of motion, growing zenith and growing azimuth

    @classmethod
    def along(cls, point: Tensor, direction: Tensor) -> Self:
        """Return the track through a point. The direction may have any length."""
        x, y, z = (direction := normalize(direction)).split(1, dim=1)
        sin_zenith = (x * x + y * y + 1e-8).sqrt()
        cos, sin = x / sin_zenith, y / sin_zenith
        axes = torch.cat([direction, z * cos, z * sin, -sin_zenith, -sin, cos, torch.zeros_like(z)], dim=1)
        return cls(point, axes.view(-1, 3, 3))

    def after(self, step: Tensor) -> tuple[Tensor, Tensor]:
        """Return the point and the direction that a step leads to."""
        delay, moves = step.split([1, 4], dim=1)
        direction, across = self.axes.split([1, 2], dim=1)
        shift, turn = (moves.view(-1, 2, 2, 1) * across[:, None]).sum(2).unbind(1)
        return self.point + torch.cat([delay, shift], dim=1), direction[:, 0] + DEGREE * turn


class View(NamedTuple):
    """The hits as a track sees them. Each field is (hits, columns)."""

    along: Tensor
    distance: Tensor
    side: Tensor  # the unit vector from the track to the hit, in the two axes across the track
    residual: Tensor  # how much later the hit is than the muon's own light

    @classmethod
    def of(cls, hits: Tensor, track: Track, grouping: Grouping) -> Self:
        """Describe (hits, 4) rows of time, x, y, z."""
        time, offset = (hits - grouping.per_hit(track.point)).split([1, 3], dim=1)
        along, across = (grouping.per_hit(track.axes) * offset[:, None]).sum(2).split([1, 2], dim=1)
        distance = ((across * across).sum(1, keepdim=True) + NEAREST**2).sqrt()
        return cls(along, distance, across / distance, time - along - LAG * distance)

    def equations(self, delay: Tensor, distance: Tensor) -> Tensor:
        """Return (hits, 2, parameters + 1): the slopes and right sides that ask for this residual and this distance."""
        turned = DEGREE * self.side
        of_distance = pad(-torch.cat([self.side, self.along * turned], dim=1), (1, 0))
        of_time = pad(pad(self.distance * turned, (2, 0)), (1, 0), value=1.0) + LAG * of_distance
        rows = [of_time, self.residual - delay, of_distance, distance - self.distance]
        return torch.cat(rows, dim=1).view(-1, 2, N_PARAMETERS + 1)


def inverse(matrices: Tensor, identity: Tensor) -> Tensor:
    """Invert positive definite (events, n, n) matrices by Gauss and Jordan's elimination, since ONNX has no solver."""
    size = identity.shape[0]
    both = torch.cat([matrices, identity.expand_as(matrices)], dim=2)
    for place in range(size):
        row, column = both[:, place : place + 1], both[:, :, place : place + 1]
        scaled = row / row[:, :, place : place + 1]
        both = torch.where(identity[:, place : place + 1] > 0, scaled, both - column * scaled)
    return both[:, :, size:]


def angles_of(directions: Tensor) -> tuple[Tensor, Tensor]:
    """Return the zenith, and the azimuth from 0 to 360, in degrees."""
    x, y, z = directions.unbind(-1)
    return torch.atan2((x * x + y * y + 1e-12).sqrt(), z) / DEGREE, 180 + torch.atan2(-y, -x) / DEGREE
