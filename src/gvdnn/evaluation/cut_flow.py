"""Every sample from the trigger through all stages, and the numbers of events to expect."""

from collections.abc import Iterator

from gvdnn.evaluation.drawing import LABELS, STAGE_LABELS, percent
from gvdnn.evaluation.study import Metrics, Study, Tally
from gvdnn.pipeline.cascade import MAX_HITS
from gvdnn.pipeline.status import Status
from gvdnn.reports.page import Block, Table
from gvdnn.statistics.estimates import Estimate, Proportion


def measure(study: Study) -> Metrics:
    flows = {name: flow_of(study, tally) for name, tally in study.samples.items()}
    triggers = study.evaluation.exposure.triggers
    finals = {name: [*flows[name].values()][-1] for name in triggers if name in flows}
    return {
        "flows": flows,
        "expected": expected(finals, triggers) if triggers and len(finals) == len(triggers) else {},
    }


def flow_of(study: Study, tally: Tally) -> dict[str, Proportion]:
    """The weighted share of the triggers that is left after each cut."""
    cuts = {f"1 to {MAX_HITS:,} hits": Status.too_many_hits}
    if "eas_suppression" in study.cards:
        cuts[STAGE_LABELS["eas_suppression"]] = Status.eas_suppressed
    left = {cut: tally.rows.status > status for cut, status in cuts.items()}
    if study.selection:
        left[study.common_cut] = (tally.rows.status > Status.eas_suppressed) & tally.rows.common
    if "nu_selection" in study.cards:
        left[STAGE_LABELS["nu_selection"]] = tally.rows.status == Status.candidate
    return {cut: Proportion.weighted(passed, tally.rows.weight) for cut, passed in left.items()}


def expected(finals: dict[str, Proportion], triggers: dict[str, float]) -> Metrics:
    """The ends of sums and of the purity are those of their terms taken together, which errs on the wide side."""

    def total(names: list[str]) -> Estimate:
        value, low, high = (
            sum(triggers[name] * (getattr(finals[name], end) or 0) for name in names)
            for end in ("value", "low", "high")
        )
        return Estimate(value or None, low, high)

    signal, background = total([name for name in finals if name != "eas"]), total(["eas"])

    def purity(neutrinos: float | None, eas: float | None) -> float | None:
        return neutrinos / (neutrinos + (eas or 0)) if neutrinos else None

    value = purity(signal.value, background.value) if background.value else None
    ends = purity(signal.low, background.high) or 0, purity(signal.high, background.low) if background.low else None
    return {"triggers": triggers, "neutrinos": signal, "background": background, "purity": Estimate(value, *ends)}


def blocks(metrics: Metrics) -> Iterator[Block]:
    rows = []
    for name, flow in metrics["flows"].items():
        rows.append((LABELS[name], "trigger", f"{next(iter(flow.values())).total:,}", "", ""))
        for place, (cut, share) in enumerate(flow.items()):
            if place or share.passed < share.total:  # the limit on hits has a row only if it stops an event
                suppression = share.as_suppression() if name in ("eas", "exp") else ""
                rows.append(("", cut, f"{share.passed:,}", percent(share), suppression))
    header = ("sample", "after", "events", "weighted share of triggers", "suppression")
    yield Table("From the trigger through every stage, at the model's own thresholds.", header, rows)
    if found := metrics["expected"]:
        row = f"{found['neutrinos']:,.1f}", f"{found['background']:,.1f}", f"{found['purity']:.3%}"
        caption = "Expected after the last cut, for the given live time and trigger rates, if data behaves like the MC."
        yield Table(caption, ("neutrinos", "EAS", "purity"), [row])
    else:
        yield "exposure.live_days and exposure.rates_hz add the expected neutrinos, background and purity."
