"""Finding a model folder and reading its cards. Nothing here needs torch."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.conventions import Conventions
from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.pipeline.card import FORMAT_VERSION, Card, Threshold
from gvdnn.pipeline.performance import Performance

PRETRAINED = Path(__file__).parents[1] / "pretrained"
SUFFIXES = (".json", ".safetensors", ".seen.npy")  # of a stage's card, weights and seen events


def find_model(name: Path) -> Path:
    """Return the folder that holds the cards. A training's output stands for its model, and `pretrained` for ours."""
    if str(name) == PRETRAINED.name and not name.exists():
        return PRETRAINED
    folder = name.expanduser()
    return folder / "model" if (folder / "model").is_dir() else folder


def read_cards(name: Path) -> dict[str, Card]:
    """Return the cards of a model by their stages, once it is certain that they belong together."""
    if not (folder := find_model(name)).is_dir():
        raise UserError(f"{folder}: no such model folder")
    cards = {stage: read_card(folder, stage) for stage in _stages_in(folder)}
    if not cards:
        raise UserError(f"{folder}: holds no model, that is, no card such as noise_filter.json")
    if len(detectors := {card.detector.name for card in cards.values()}) > 1:
        raise UserError(f"{folder}: its stages are for different detectors: {', '.join(sorted(detectors))}")
    for card in cards.values():
        if lost := [stage for stage in card.trained_on.follows if stage not in cards]:
            raise UserError(f"{folder}: the files of its stage {lost[0]} are missing, which {card.stage} follows")
    return {stage: card if _holds_behind(card, cards) else _without_figures(card) for stage, card in cards.items()}


def performance_of(cards: Mapping[str, Card]) -> Performance | None:
    """Return what the whole cascade lets through, if that has been measured at its present cuts."""
    return next((card.performance for card in cards.values() if card.performance), None)


def _holds_behind(card: Card, cards: Mapping[str, Card]) -> bool:
    """Tell whether the other stages still cut as they did when the card's performance was measured."""
    cuts = card.performance.other_cuts if card.performance else {}
    return all(stage in cards and cards[stage].cut_sha256 == cut for stage, cut in cuts.items())


def _without_figures(card: Card) -> Card:
    return card.model_copy(update={"metrics": {}, "performance": None})


def _stages_in(folder: Path) -> list[str]:
    """Any of a stage's files counts, so that a stage that has lost one is refused and not skipped."""
    paths = [path for suffix in SUFFIXES for path in folder.glob(f"[!._]*{suffix}")]
    own = [path for path in paths if path.suffix != ".json" or b'"upstream_sha256"' in path.read_bytes()]
    return sorted({path.name.partition(".")[0] for path in own})


def read_card(folder: Path, stage: str) -> Card:
    """Return one card. If its cut has been edited, the figures that were measured at the old one are left out."""
    with naming_file(path := folder / f"{stage}.json"):
        fields = json.loads(path.read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise UserError(f"has format version {fields['format_version']}, which needs a newer gvdnn")
        card = Card.parse(fields)
        if card.stage != stage:
            raise UserError(f"is the card of {card.stage}")
    if card.measured_at in (None, card.cut_sha256):
        return card
    how = "Its cut was edited by hand, so the figures that were measured before do not hold for it"
    edited = Threshold(logit=card.threshold.logit, how=how, reaches_target=False)
    return _without_figures(card).model_copy(update={"threshold": edited})


def conventions_of(cards: Iterable[Card]) -> Conventions:
    """Return what a model's input should look like. Cards of format version 1 only name their detector."""
    cards = list(cards)
    if described := [card.conventions for card in cards if card.conventions]:
        return described[-1]
    try:
        return Conventions.described_by(Detector.named(cards[0].detector.name))
    except UserError:  # the user's own detector, whose file is not at hand
        return Conventions.of(Events.none())
