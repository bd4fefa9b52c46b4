"""The card of a stage that has just been trained."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gvdnn.core.output import versions
from gvdnn.events.calibration import Calibration
from gvdnn.events.conventions import Conventions
from gvdnn.events.keys import Split
from gvdnn.events.plausibility import Footprint
from gvdnn.events.table import Events
from gvdnn.pipeline.card import FORMAT_VERSION, Card, Provenance
from gvdnn.pipeline.kinds import NOISE_FILTER, STAGE_KINDS, in_cascade_order
from gvdnn.pipeline.stage import Stage, weights_hash
from gvdnn.samples.classes import MAY_BE_EMPTY, MEASURED, SIGNALS
from gvdnn.thresholding.measuring import measure_performance
from gvdnn.training.assessment import Assessment
from gvdnn.training.fitting import Fitted
from gvdnn.training.settings import Training
from gvdnn.training.splits import Samples
from gvdnn.training.stages.base import StageModule

DESCRIBED_EVENTS = 1000  # of each sample, for the summary that later input is compared with


def described(
    module: StageModule[Any],
    fitted: Fitted,
    assessment: Assessment,
    metrics: dict[str, Any],
    samples: Samples,
    training: Training,
    start: Stage | None,
    calibration: Calibration | None,
) -> Stage:
    """Return the stage with its card. Its weights began as those of `start`."""
    settings, recipe, earlier = module.settings, module.recipe, module.earlier
    from_files = {name: training.data.files(name) for name in samples if training.data.files(name)}
    provenance = Provenance(
        simulated=any(samples[name].sample.account.simulated for name in from_files or samples),
        samples={name: splits.description for name, splits in samples.items()},
        adapted=MEASURED in samples and settings.da.max_lambda * settings.da.weight > 0 and not training.init.freeze,
        calibration=calibration,
        seed=training.seed,
        steps=fitted.steps,
        best_step=fitted.best_step,
        settings=settings.model_dump()
        | recipe.model_dump(exclude={"architecture"})
        | training.model_dump(include={"distort"}),
        unlisted_seed=start.card.trained_on.unlisted_seed if start else None,
        started_from=start.card.weights_sha256 if start else None,
        files={name: list(map(_absolute, sources)) for name, sources in from_files.items()},
        reading={
            **{key: _absolute_if_file(getattr(training, key)) for key in ("format", "detector")},
            "exclude": training.exclude.model_dump(),
        },
        follows=_followed(module.name, earlier),
        every_key=start.card.trained_on.every_key if start and start.seen is not None and len(start.seen) else True,
    )
    undistorted = Split.VALIDATION if training.distort.share else Split.TRAIN
    card = Card(
        format_version=FORMAT_VERSION,
        stage=module.name,
        architecture=recipe.architecture,
        detector=Footprint.of(training.reader().known_detector()),
        threshold=assessment.threshold,
        selection=settings.selection,
        min_hits=settings.min_hits,
        metrics=metrics,
        weights_sha256=weights_hash(module.network),
        upstream_sha256=earlier[NOISE_FILTER].identity if STAGE_KINDS[module.name].filtered else None,
        trained_on=provenance,
        versions=versions(),
        conventions=Conventions.of(
            Events.concatenate(
                [_some(samples[name].triggers[undistorted]) for name in samples if name not in MAY_BE_EMPTY]
            )
        ),
    )
    performance = None
    if assessment.tails:
        simulated = [name for name in assessment.tails if name in SIGNALS and name not in from_files]
        performance = measure_performance(
            assessment.tails,
            assessment.threshold.logit,
            settings.suppression,
            calibration,
            [stage.card for stage in earlier.values()],
            fluxes={name: getattr(training.simulation, name) for name in simulated},
        )
    card = card.model_copy(update={"measured_at": card.cut_sha256, "performance": performance})
    keys = [splits.seen for splits in samples.values()]
    if start:
        if start.seen is None:  # what it has seen cannot be known, so neither can this stage's
            return Stage(card, module.network, None)
        keys.append(start.seen)
    return Stage(card, module.network, np.unique(np.concatenate(keys)))


def _followed(name: str, stages: Iterable[str]) -> tuple[str, ...]:
    """Return the stages that one depends on. If it makes no cut, the others behind the noise filter do not matter."""
    order = in_cascade_order([*stages, name])
    earlier = order[: order.index(name)]
    return tuple(other for other in earlier if STAGE_KINDS[name].stops_as or not STAGE_KINDS[other].filtered)


def _some(events: Events) -> Events:
    return events.take(np.arange(0, len(events), -(-len(events) // DESCRIBED_EVENTS)))


def _absolute(source: str) -> str:
    return source if "://" in source else str(Path(source).expanduser().absolute())


def _absolute_if_file(name: str | None) -> str | None:
    return _absolute(name) if name and Path(name).expanduser().is_file() else name
