"""Which stored rows are candidates, and what Monte Carlo says about that cut."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gvdnn.catalogue.folders import Folder
from gvdnn.catalogue.settings import Cataloguing
from gvdnn.core.errors import UserError
from gvdnn.events.table import Array
from gvdnn.pipeline.card import Card
from gvdnn.pipeline.folder import find_model, performance_of, read_cards
from gvdnn.pipeline.performance import Performance
from gvdnn.pipeline.status import Status
from gvdnn.scoring.kept import MODEL
from gvdnn.statistics.thresholds import passes

# The stages are named here, since the table of their kinds needs torch.
LAST = "nu_selection"
EARLIER = ("eas_suppression", "noise_filter")
RECONSTRUCTION = "reconstruction"


@dataclass(frozen=True)
class Cut:
    """One model at one threshold, with the folders that it has scored."""

    name: str  # the start of the model's hash
    folders: Sequence[Folder]
    model: Path | None  # where its cards and weights are, if that is known
    cards: Mapping[str, Card]
    new_threshold: float | None  # None keeps the candidates that the folders name
    performance: Performance | None

    @property
    def own_threshold(self) -> float | None:
        return self.cards[LAST].threshold.logit if self.cards else None

    @property
    def threshold(self) -> float | None:
        return self.own_threshold if self.new_threshold is None else self.new_threshold

    def passed(self, table: pa.Table) -> Array:
        """Mark the candidates in a table that has `status` and `nu_logit`."""
        if self.new_threshold is None:
            return np.asarray(pc.equal(table["status"], Status.candidate.name))
        reached = pc.is_in(table["status"], pa.array([Status.rejected.name, Status.candidate.name]))
        return np.asarray(np.asarray(reached) & passes(table["nu_logit"].to_numpy(), self.new_threshold))


def cuts_of(folders: Sequence[Folder], settings: Cataloguing) -> list[Cut]:
    """Group the folders by their models. With a new threshold, it is enough that their weights are the same."""
    is_recut = settings.model is not None or settings.threshold is not None
    groups = defaultdict(list)
    for folder in folders:
        weights = hashlib.sha256(str(sorted(folder.weights.items())).encode()).hexdigest()
        groups[(weights if is_recut else folder.manifest["model"])[:8]].append(folder)
    if len(groups) > 1 and not settings.allow_mixed_models:
        first, second = (own[0] for own in list(groups.values())[:2])
        if first.weights == second.weights:
            cause, remedy = "thresholds", "give one with model= or threshold=, or set"
        else:
            cause, remedy = "models", "to join them all the same, set"
        raise UserError(
            f"{first.path} and {second.path} were scored with different {cause}; {remedy} allow_mixed_models=true"
        )
    return [_cut(name, own, settings) for name, own in groups.items()]


def _cut(name: str, folders: list[Folder], settings: Cataloguing) -> Cut:
    model, cards, threshold = None, {}, settings.threshold
    if settings.model:
        model, cards = find_model(settings.model), read_cards(settings.model)
        for folder in folders:
            _refuse_other_scores(folder, settings.model, cards)
        if threshold is None and not all(_has_cut(folder, cards[LAST]) for folder in folders):
            threshold = cards[LAST].threshold.logit
    else:
        for folder in folders:  # equal models may differ in whether their performance has been measured
            if folder.cards and not performance_of(cards):
                model, cards = folder.path / MODEL, folder.cards
    if threshold is not None and (own := folders[0].weights.keys() - {*EARLIER, LAST, RECONSTRUCTION}):
        raise UserError(f"{folders[0].path}: no new threshold can be applied, since its stage {min(own)} may cut too")
    return Cut(name, folders, model, cards, threshold, with_rates(performance_of(cards), settings.rates_hz))


def _has_cut(folder: Folder, card: Card) -> bool:
    return LAST in folder.cards and folder.cards[LAST].cut_sha256 == card.cut_sha256


def _refuse_other_scores(folder: Folder, model: Path, cards: Mapping[str, Card]) -> None:
    """Refuse a model that differs from the folder's in more than its last threshold and its reconstruction."""
    for stage in sorted({*folder.weights, *cards} - {RECONSTRUCTION}):
        if stage not in cards or cards[stage].weights_sha256 != folder.weights.get(stage):
            raise UserError(f"{model}: its {stage} is not the one that scored {folder.path}; run gvdnn predict with it")
        if folder.cards:
            stored = folder.cards[stage]
            if stage == LAST:
                stored = stored.model_copy(update={"threshold": cards[stage].threshold})
            if stored.cut_sha256 != cards[stage].cut_sha256:
                raise UserError(f"{model}: its {stage} cuts otherwise than in {folder.path}; run gvdnn predict with it")


def with_rates(performance: Performance | None, rates_hz: Mapping[str, float | None]) -> Performance | None:
    """Put the user's rates of triggers in place of the Monte Carlo's. The flux that gave those then no longer holds."""
    if not (given := {name: rate for name, rate in rates_hz.items() if rate}):
        return performance
    if not performance or not given.keys() <= performance.classes.keys():
        name = min(given.keys() - performance.classes.keys() if performance else given)
        raise UserError(f"rates_hz.{name} has no effect, since gvdnn threshold has not measured the model on {name}")
    rated = {
        name: performance.classes[name].model_copy(update={"rate_hz": given[name], "flux": None}) for name in given
    }
    return performance.model_copy(update={"classes": performance.classes | rated})
