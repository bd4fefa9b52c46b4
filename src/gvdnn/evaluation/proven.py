"""The background from the model's card, for the classes of which the report's own sample is too small to measure it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from gvdnn.evaluation.cut_flow import CutFlows, Expected, expected
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.names import label_of
from gvdnn.pipeline.folder import performance_of
from gvdnn.reports.estimates import as_number
from gvdnn.reports.page import Block, Table
from gvdnn.reports.results import OR_EMPTY
from gvdnn.samples.classes import CLASSES, EAS, SIGNALS
from gvdnn.samples.sample import Account
from gvdnn.statistics.cut_flow import at_the_end
from gvdnn.statistics.estimates import Estimate, Proportion

ENOUGH = 10  # with so many false candidates of a class, the report's own count stands


@dataclass(frozen=True)
class Proven:
    passing: dict[str, Proportion]  # of the triggers, in the classes that are taken from the card
    suppression: Estimate | None  # if the EAS are among them
    per_day: Expected | None = field(metadata=OR_EMPTY)  # at the report's rates, and with its other classes


def measure(model: Evaluator, found: CutFlows, accounts: Mapping[str, Account]) -> Proven | None:
    """Take a class from the card if that has more events of the same kind, and the report does not contradict it."""
    performance = performance_of(model.cards)
    if not (performance and model.last_stage and performance.calibration == model.calibration):
        return None
    threshold, passing = model.cards[model.last_stage].threshold.logit, {}
    own = {name: at_the_end(flow) for name, flow in found.flows.items() if name in CLASSES}
    for name, stored in performance.classes.items():
        if name in own and name not in SIGNALS and stored.simulated == accounts[name].simulated:
            proven = stored.passing(threshold)
            if own[name].passed < ENOUGH and own[name].total < proven.total and own[name].low <= proven.high:
                passing[name] = proven
    if not passing:
        return None
    suppression = performance.classes[EAS].suppression(threshold) if EAS in passing else None
    return Proven(passing, suppression, expected(own | passing, found.per_day.triggers) if found.per_day else None)


def blocks(found: Proven | None) -> Iterator[Block]:
    if not found:
        return
    a_day = found.per_day.classes if found.per_day else {}
    rows = [
        (label_of(name), passing.as_counts(), as_number(a_day[name]) if name in a_day else "unknown")
        for name, passing in found.passing.items()
    ]
    caption = (
        "The false candidates that the model's card records, for the classes of which this report has too few events. "
        "They were counted at the same thresholds, on Monte Carlo that neither trained the model nor set a threshold. "
        "The first screen uses these counts, with this report's rates of triggers."
    )
    yield Table(caption, ("class", "triggers that pass", "pass in a day"), rows)
