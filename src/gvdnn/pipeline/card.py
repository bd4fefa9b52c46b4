"""A stage's card: all that is known about its weights, as plain JSON."""

from typing import Any, Literal, Self, get_args

import numpy as np

from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.networks.architecture import Architecture
from gvdnn.runs.errors import UserError
from gvdnn.runs.settings import Settings

FORMAT_VERSION = 1
MARGIN = 50.0  # m beyond the outermost module: more than clusters differ, less than a wrong unit or frame gives

StageName = Literal["eas_suppression", "noise_filter", "nu_selection"]
STAGES: tuple[StageName, ...] = get_args(StageName)  # in the cascade's order


class Footprint(Settings):
    """What a model remembers of its detector."""

    name: str
    half_size: tuple[float, float, float]  # m from the centre to the outermost module, along x, y and z

    @classmethod
    def of(cls, detector: Detector) -> Self:
        return cls(name=detector.name, half_size=np.abs(detector.geometry.positions()).max(axis=0).round(2).tolist())

    def refuse_outside(self, events: Events) -> None:
        for axis, half_size in zip("xyz", self.half_size, strict=True):
            if len(outside := np.flatnonzero(np.abs(events.hits[axis]) > half_size + MARGIN)):
                row = np.searchsorted(events.offsets, outside[0], side="right") - 1
                source = f"{events.rows.source[row]}: " if "source" in events.rows else ""
                raise UserError(
                    f"{source}a hit has {axis} = {events.hits[axis][outside[0]]:.0f}, far outside the detector "
                    f"{self.name} (|{axis}| up to {half_size:.0f}); positions are in metres from the cluster's centre"
                )


class Threshold(Settings):
    logit: float  # a score at or above it passes
    how: str
    reaches_target: bool  # False if the validation sample was too small for the working point asked for


class Provenance(Settings):
    simulated: bool  # by our simulator, as opposed to the user's Monte Carlo
    samples: dict[str, Any]
    adapted: bool
    seed: int
    steps: int
    best_step: int
    settings: dict[str, Any]


class Card(Settings):
    format_version: int
    stage: StageName
    architecture: Architecture  # with the normalisation
    detector: Footprint
    threshold: Threshold
    selection: str  # at which the figures hold; for the last stage also what a candidate needs
    min_hits: int  # with fewer, the stage does not run
    metrics: dict[str, Any]  # on test events
    weights_sha256: str
    upstream_sha256: str | None  # of the noise filter that chose the last stage's hits
    trained_on: Provenance
    versions: dict[str, str]
