"""The figures of a job, as `threshold.json` holds them. The curves against the threshold are in the model's card."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from gvdnn.pipeline.card import Threshold
from gvdnn.pipeline.performance import ClassPerformance
from gvdnn.pipeline.predictions import SIGNAL_COUNTS
from gvdnn.pipeline.stage import Stage
from gvdnn.samples.classes import CLASSES, EAS
from gvdnn.statistics.estimates import Estimate, Proportion
from gvdnn.thresholding.gathered import Gathered
from gvdnn.thresholding.setting import Setting
from gvdnn.thresholding.vetoing import has_learnt_veto, veto_cut_of

LISTED = 20  # of each background's highest events


@dataclass(frozen=True)
class HighEvent:
    source: str
    entry: int
    logit: float
    weight: float
    zenith: float  # true, in degrees
    n_signal_hits: int
    n_signal_strings: int

    @classmethod
    def highest_of(cls, gathered: Gathered) -> list[Self]:
        columns = ("source", "entry", "logit", "weight", "zenith", *SIGNAL_COUNTS)
        rows = gathered.tail().highest(LISTED, *columns)
        rows = rows.take(np.argsort(-rows.logit))
        return [cls(*values) for values in zip(*(rows[name].tolist() for name in columns), strict=True)]


@dataclass(frozen=True)
class ClassFigures:
    origin: str | None  # None if the figures are those that the model's card had before
    simulated: bool
    seen: int | None  # events that were left out, because the model has seen them
    rate_hz: float | None
    passing: Proportion  # of triggers
    per_day: Estimate | None
    at_h8s3: Estimate
    kept_at_h8s3: Proportion
    recall_at_h8s3: Proportion
    highest: list[HighEvent]

    @classmethod
    def of(cls, name: str, own: ClassPerformance, logit: float, gathered: Gathered | None) -> Self:
        return cls(
            origin=gathered.origin if gathered else None,
            simulated=own.simulated,
            seen=gathered.n_seen if gathered else None,
            rate_hz=own.rate_hz,
            passing=own.passing(logit),
            per_day=own.per_day(logit),
            at_h8s3=own.at_reference,
            kept_at_h8s3=own.kept_at_reference,
            recall_at_h8s3=own.recall_at_reference,
            highest=HighEvent.highest_of(gathered) if gathered and not CLASSES[name].is_signal else [],
        )


@dataclass(frozen=True)
class Results:
    threshold: Threshold
    target: float | None
    method: str | None  # by which this job has set the threshold
    veto_cut: float | None  # None if the model has no veto that has learnt from flashes
    veto_is_set: bool  # by this job
    suppression_as_set: Estimate | None  # on the events that set it
    suppression: Estimate | None  # on other events
    background_per_day: Estimate | None
    neutrinos_per_day: Estimate | None
    calibration: dict[str, float] | None
    classes: dict[str, ClassFigures]

    @classmethod
    def of(cls, last: Stage, setting: Setting | None, veto_is_set: bool, gathered: Mapping[str, Gathered]) -> Self:
        card = last.card
        assert card.performance
        performance, classes, logit = card.performance, card.performance.classes, card.threshold.logit
        return cls(
            threshold=card.threshold,
            target=performance.target,
            method=setting.placement.method if setting else None,
            veto_cut=veto_cut_of(last) if has_learnt_veto(last) else None,
            veto_is_set=veto_is_set,
            suppression_as_set=setting.suppression if setting else None,
            suppression=classes[EAS].suppression(logit) if EAS in classes else None,
            background_per_day=performance.background_per_day(logit),
            neutrinos_per_day=performance.neutrinos_per_day(logit),
            calibration=performance.calibration.values if performance.calibration else None,
            classes={
                name: ClassFigures.of(name, classes[name], logit, gathered.get(name))
                for name in CLASSES
                if name in classes
            },
        )
