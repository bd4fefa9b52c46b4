"""What is left of each sample from the trigger through all stages, and how many events that makes in a day."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import JudgedSample
from gvdnn.evaluation.names import label_of
from gvdnn.pipeline.cascade import MAX_HITS
from gvdnn.pipeline.performance import DAY
from gvdnn.pipeline.status import Status
from gvdnn.reports.estimates import as_number, percent
from gvdnn.reports.page import Block, Table
from gvdnn.reports.results import OR_EMPTY
from gvdnn.samples.classes import CLASSES, EAS, MEASURED, SIGNALS
from gvdnn.statistics.cut_flow import CutFlow, at_the_end, weighted_flow
from gvdnn.statistics.estimates import Estimate, Proportion, total_of


@dataclass(frozen=True)
class Expected:
    """The events that pass every cut in some live time, if data behaves like the Monte Carlo."""

    triggers: dict[str, float]  # by class
    classes: dict[str, Estimate]
    neutrinos: Estimate
    background: Estimate  # of all classes that have a rate
    purity: Estimate


@dataclass(frozen=True)
class CutFlows:
    flows: dict[str, CutFlow]  # by sample
    per_day: Expected | None = field(metadata=OR_EMPTY)
    rates_from_live_time: list[str]  # the classes whose rate of triggers is not a setting
    live_days: float | None
    expected: Expected | None = field(metadata=OR_EMPTY)  # in those days


def measure(model: Evaluator) -> CutFlows:
    flows = {name: flow_of(model, sample) for name, sample in model.samples.items()}
    rates, days = model.trigger_rates, model.settings.exposure.live_days

    def expected_in(days: float | None) -> Expected | None:
        if not (days and EAS in rates and rates.keys() & SIGNALS):
            return None
        triggers = {name: rate * DAY * days for name, rate in rates.items()}
        return expected({name: at_the_end(flows[name]) for name in rates}, triggers)

    measured = [name for name in rates if name not in model.settings.exposure.given]
    return CutFlows(flows, expected_in(1), measured, days, expected_in(days))


def flow_of(model: Evaluator, sample: JudgedSample) -> CutFlow:
    """Return the weighted fraction of the triggers that is left after each cut."""
    rows, cuts = sample.rows, {Status.too_many_hits: f"1 to {MAX_HITS:,} hits"}
    cuts |= {status: cut for status, cut in model.pipeline.cuts.items() if status > Status.too_many_hits}
    statuses = rows.status
    if model.selection and Status.too_few_signal_hits not in cuts:  # no later stage makes the noise filter's selection
        cuts = dict(sorted((cuts | {Status.too_few_signal_hits: model.common_cut}).items()))
        statuses = np.where(rows.common, statuses, np.minimum(statuses, Status.too_few_signal_hits))
    return weighted_flow(cuts, statuses, rows.weight)


def expected(passing: dict[str, Proportion], triggers: dict[str, float]) -> Expected:
    """Return the events that pass among so many triggers. The ends of the intervals are combined, which widens them."""
    classes = {name: passing[name].times(number).limit_if_zero() for name, number in triggers.items()}
    signal = total_of([events for name, events in classes.items() if name in SIGNALS])
    background = total_of([events for name, events in classes.items() if name not in SIGNALS])

    def purity(neutrinos: float | None, false: float | None) -> float | None:
        return neutrinos / (neutrinos + false) if neutrinos and false else None

    ends = purity(signal.low, background.high) or 0, purity(signal.high, background.low)
    return Expected(triggers, classes, signal, background, Estimate(purity(signal.value, background.value), *ends))


def blocks(found: CutFlows) -> Iterator[Block]:
    rows = []
    for name, flow in found.flows.items():
        rows.append((label_of(name), "trigger", f"{at_the_end(flow).total:,}", "", ""))
        for place, (cut, left) in enumerate(flow.items()):
            if place or left.passed < left.total:  # the limit on hits has a row only if it stops an event
                suppression = left.as_suppression() if name in (EAS, MEASURED) else ""
                rows.append(("", cut, f"{left.passed:,}", percent(left), suppression))
    header = ("sample", "after", "events", "weighted fraction of triggers", "reduction of triggers")
    caption = "What is left of each sample from the trigger through every stage, at the model's own thresholds."
    yield Table(caption, header, rows)
    if found.per_day:
        yield _expected_table(found.per_day, found.expected, found.live_days)
    elif found.flows.keys() & CLASSES.keys():
        yield (
            "Events a day need the rates of triggers of EAS and of neutrinos. "
            "Where the events have no live time, give those rates as exposure.rates_hz."
        )


def _expected_table(per_day: Expected, in_all: Expected | None, live_days: float | None) -> Table:
    periods = {"pass in a day": per_day} | ({f"pass in {live_days:g} days": in_all} if in_all else {})
    rows = [
        (label_of(name), as_number(n), *(as_number(p.classes[name]) for p in periods.values()))
        for name, n in per_day.triggers.items()
    ]
    rows.append(("all neutrinos", "", *(as_number(period.neutrinos) for period in periods.values())))
    rows.append(("all false candidates", "", *(as_number(period.background) for period in periods.values())))
    rows.append(("purity", "", *(f"{period.purity:.2%}" for period in periods.values())))
    caption = (
        "The events that pass every cut in one cluster, if data behaves like the Monte Carlo of this report. The "
        "purity is the fraction of neutrinos among them. The intervals are statistical, and leave out the uncertainty "
        "of the rates of triggers."
    )
    return Table(caption, ("class", "triggers a day", *periods), rows)
