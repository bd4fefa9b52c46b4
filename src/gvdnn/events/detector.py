"""A detector, as `conf/detector/` describes one."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from gvdnn.events.table import Array
from gvdnn.runs.settings import Settings


class Geometry(Settings):
    strings: list[tuple[float, float]] = Field(min_length=1)  # (x, y) in m, in channel order
    modules_per_string: PositiveInt
    spacing: PositiveFloat  # m between a string's modules

    def positions(self) -> Array:
        """(channels, 3) in m, relative to the cluster's centre. Channels run up each string in turn."""
        xy = np.repeat(np.array(self.strings), self.modules_per_string, axis=0)
        z = np.tile(np.arange(self.modules_per_string) * self.spacing, len(self.strings))
        positions = np.column_stack([xy, z])
        return np.asarray(positions - positions.mean(axis=0))


class Detector(Settings):
    name: str  # clusters of one telescope share it, and a model refuses any other
    geometry: Geometry

    @classmethod
    def named(cls, name: str) -> Self:
        """A shipped detector, or the user's YAML file."""
        return cls.load("detector", name)
