"""All that an evaluation has found. `metrics.json` holds exactly this, and the page is drawn from it alone."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from gvdnn.core.console import progress
from gvdnn.evaluation import (
    adaptation,
    agreement,
    candidates,
    cascade,
    cut_flow,
    directions,
    noise,
    proven,
    reconstruction,
    separation,
    systematics,
)
from gvdnn.evaluation.adaptation import Adaptation
from gvdnn.evaluation.agreement import Agreement
from gvdnn.evaluation.candidates import Candidates
from gvdnn.evaluation.cascade import Cascade
from gvdnn.evaluation.cut_flow import CutFlows
from gvdnn.evaluation.directions import Directions
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.noise import NoiseFilter
from gvdnn.evaluation.proven import Proven
from gvdnn.evaluation.reconstruction import Reconstruction
from gvdnn.evaluation.separation import Separation
from gvdnn.evaluation.systematics import Systematics
from gvdnn.events.calibration import Calibration
from gvdnn.pipeline.card import Card, Provenance, Threshold
from gvdnn.reports.results import OR_EMPTY
from gvdnn.samples.sample import Account

FORMAT_VERSION = 1
TOPICS = {
    "separation": separation.measure,
    "cut_flow": cut_flow.measure,
    "cascade": cascade.measure,
    "noise_filter": noise.measure,
    "agreement": agreement.measure,
    "systematics": systematics.measure,
    "adaptation": adaptation.measure,
    "directions": directions.measure,
    "reconstruction": reconstruction.measure,
    "candidates": candidates.measure,
}


@dataclass(frozen=True)
class StageRecord:
    """The fields of a card that say which stage was evaluated."""

    threshold: Threshold
    selection: str
    weights_sha256: str
    trained_on: Provenance
    versions: dict[str, str]

    @classmethod
    def of(cls, card: Card) -> Self:
        return cls(*(getattr(card, own.name) for own in fields(cls)))


@dataclass(frozen=True)
class ModelResults:
    stages: dict[str, StageRecord]
    names_candidates: bool
    calibration: Calibration | None
    separation: dict[str, Separation]  # by stage
    cut_flow: CutFlows
    from_card: Proven | None = field(metadata=OR_EMPTY)
    cascade: Cascade | None = field(metadata=OR_EMPTY)
    noise_filter: NoiseFilter | None = field(metadata=OR_EMPTY)
    agreement: Agreement
    systematics: Systematics | None = field(metadata=OR_EMPTY)
    adaptation: Adaptation
    directions: Directions
    reconstruction: Reconstruction | None = field(metadata=OR_EMPTY)
    candidates: Candidates

    @classmethod
    def of(cls, model: Evaluator, accounts: dict[str, Account]) -> Self:
        topics: dict[str, Any] = {}
        with progress("measuring", len(TOPICS), "topics") as bar:
            for topic, measure in TOPICS.items():
                topics[topic] = measure(model)
                bar.update()
        stages = {name: StageRecord.of(card) for name, card in model.cards.items()}
        from_card = proven.measure(model, topics["cut_flow"], accounts)
        return cls(stages, bool(model.last_stage), model.calibration, from_card=from_card, **topics)


@dataclass(frozen=True)
class Results:
    seen_events_are_known: bool  # False if either of the next two names a sample
    test_split_only: list[str]  # a model does not list the events of these samples that it has seen
    may_hold_seen_events: list[str]  # a model would not know its training events in a converted copy of their files
    samples: dict[str, Account]
    models: dict[str, ModelResults]
    format_version: int = FORMAT_VERSION
