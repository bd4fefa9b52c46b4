"""A detector, as `conf/detector/` describes one. `baikal.yaml` there gives the units and meaning of each field."""

from typing import Annotated, Self

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

from gvdnn.core.settings import Settings, Share
from gvdnn.events.table import Array


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("a range is written [lowest, highest]")
    return ends


def _falling(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    steps = np.diff(points, axis=0)
    if not (np.all(steps[:, 0] > 0) and np.all(steps[:, 1] < 0)):
        raise ValueError("from point to point, the first number must rise and the second must fall")
    return points


Ordered = AfterValidator(_rising)
Spectrum = Annotated[list[tuple[PositiveFloat, PositiveFloat]], Field(min_length=2), AfterValidator(_falling)]


class Geometry(Settings):
    strings: list[tuple[float, float]] = Field(min_length=1, max_length=1000)  # (x, y) in m, in channel order
    modules_per_string: int = Field(ge=1, le=1000)
    spacing: PositiveFloat  # m between a string's modules

    def positions(self) -> Array:
        """Return (channels, 3) positions in m from the cluster's centre. Channels run up each string in turn."""
        xy = np.repeat(np.array(self.strings), self.modules_per_string, axis=0)
        z = np.tile(np.arange(self.modules_per_string) * self.spacing, len(self.strings))
        positions = np.column_stack([xy, z])
        return np.asarray(positions - positions.mean(axis=0))


class Water(Settings):
    depth: PositiveFloat
    phase_index: float = Field(gt=1)
    group_index: float = Field(gt=1)
    transmission: list[tuple[PositiveFloat, PositiveFloat]] = Field(min_length=1)
    reach: float = Field(gt=0, le=1000)


class Modules(Settings):
    light_yield: PositiveFloat
    acceptance: tuple[float, float, float, float]
    time_jitter: NonNegativeFloat
    charge_spread: Share
    integration: NonNegativeFloat
    merging: NonNegativeFloat = 0.0  # files of release 0.1.0 lack it
    saturation: PositiveFloat
    dead_share: Annotated[tuple[Share, Share], Ordered]
    dead_channels: list[NonNegativeInt]
    noise_rate: float = Field(ge=0, le=1000)
    noise_top_to_bottom: PositiveFloat
    noise_charges: Spectrum


class Trigger(Settings):
    high: PositiveFloat
    low: PositiveFloat
    coincidence: PositiveFloat
    section: int = Field(ge=2)
    window: float = Field(gt=0, le=1e5)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        if self.window < 2 * self.coincidence:
            raise ValueError("the window must be at least twice the coincidence, to hold the pulses that trigger")
        return self


class Site(Settings):
    telescope: str
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=360)
    x_bearing: float
    y_bearing: float
    clock_ahead: float

    @model_validator(mode="after")
    def _right_angle(self) -> Self:
        if not np.isclose((self.x_bearing - self.y_bearing) % 180, 90, atol=0.01):
            raise ValueError("x_bearing and y_bearing must be 90 degrees apart")
        return self


class Detector(Settings):
    name: str  # clusters of one telescope share it, and a model refuses any other
    geometry: Geometry
    centre: tuple[float, float, float] = (0, 0, 0)  # m, in the frame of files that are read through a column map
    # It decides no event and no score, so it stays out of the dumps by which caches and folders know a detector.
    site: Site | None = Field(None, exclude=True)
    water: Water | None = None  # only simulation needs these three
    modules: Modules | None = None
    trigger: Trigger | None = None

    @classmethod
    def named(cls, name: str) -> Self:
        """Load a shipped detector, or the user's YAML file."""
        return cls.load("detector", name)
