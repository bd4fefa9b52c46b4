"""A stage's card: all that is known about its weights, as plain JSON."""

import hashlib
from typing import Any

from gvdnn.core.settings import Settings
from gvdnn.events.calibration import Calibration
from gvdnn.events.conventions import Conventions
from gvdnn.events.plausibility import Footprint
from gvdnn.networks.architecture import Architecture
from gvdnn.pipeline.performance import Performance

FORMAT_VERSION = 2  # version 1 lacks the fields that have defaults here


class Threshold(Settings):
    logit: float  # a score at or above it passes
    how: str
    reaches_target: bool  # False if the validation sample was too small for the working point asked for


NO_THRESHOLD = Threshold(logit=-3.4e38, how="This stage makes no cut", reaches_target=True)


class Provenance(Settings):
    simulated: bool  # by our simulator, as opposed to the user's Monte Carlo
    samples: dict[str, Any]
    adapted: bool
    calibration: Calibration | None  # of the Monte Carlo that gave the weights, the threshold and the metrics
    seed: int
    steps: int
    best_step: int
    settings: dict[str, Any]
    # It has also seen the simulator's events of this seed. Their keys would make the shipped model 100 times larger.
    unlisted_seed: int | None = None
    started_from: str | None = None  # the hash of the weights that it was fine-tuned from
    files: dict[str, list[str]] = {}  # noqa: RUF012  # each sample's sources as `data.<name>=` takes them, made absolute
    reading: dict[str, Any] = {}  # noqa: RUF012  # the `format`, `detector` and `exclude` that they were read with
    follows: tuple[str, ...] = ()  # the stages that stood before it in its model
    every_key: bool = (
        False  # its list of seen events has all of their keys, and so knows them in any form of their files
    )
    threshold_seeds: tuple[int, ...] = ()  # like `unlisted_seed`, for the events that have set a threshold

    @property
    def seen_seeds(self) -> set[int]:
        """The simulator's seeds of which it may have seen any event outside the test split."""
        return {seed for seed in (self.unlisted_seed, *self.threshold_seeds) if seed is not None}


class Card(Settings):
    format_version: int
    stage: str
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
    conventions: Conventions | None = None  # of its training events, before any noise filter
    measured_at: str | None = None  # `cut_sha256` when the metrics were measured
    performance: Performance | None = None  # of the whole cascade; only the stage that names candidates has it

    @property
    def cut_sha256(self) -> str:
        """A hash of all that decides which events pass the stage."""
        cut = f"{self.weights_sha256} {self.threshold.logit!r} {self.selection} {self.min_hits}"
        return hashlib.sha256(cut.encode()).hexdigest()
