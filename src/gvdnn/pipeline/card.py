"""A stage's card: all that is known about its weights, as plain JSON."""

from typing import Any, Literal, get_args

from gvdnn.core.settings import Settings
from gvdnn.events.calibration import Calibration
from gvdnn.events.plausibility import Footprint
from gvdnn.networks.architecture import Architecture

FORMAT_VERSION = 1

StageName = Literal["eas_suppression", "noise_filter", "nu_selection"]
STAGES: tuple[StageName, ...] = get_args(StageName)  # in the cascade's order


class Threshold(Settings):
    logit: float  # a score at or above it passes
    how: str
    reaches_target: bool  # False if the validation sample was too small for the working point asked for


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
