"""The first screen: what a model gives at its own cut, and whether data looks like Monte Carlo."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gvdnn.evaluation.agreement import ExcessPoint
from gvdnn.evaluation.cut_flow import DAY
from gvdnn.evaluation.names import label_of, stage_label, triggers_of
from gvdnn.evaluation.noise import NoiseFilter
from gvdnn.evaluation.probe import tells_apart
from gvdnn.evaluation.results import ModelResults
from gvdnn.evaluation.systematics import CANDIDATE
from gvdnn.reports.estimates import as_number, percent
from gvdnn.reports.page import Headline
from gvdnn.samples.classes import EAS, EXTRA_BACKGROUNDS, MEASURED, SIGNALS
from gvdnn.statistics.cut_flow import at_the_end
from gvdnn.statistics.estimates import CONFIDENCE, UNLIKELY

FIRM = 15  # effective EAS above a threshold, and measured events expected there, for its excess to lead the report
KEPT, FALSE, ALIKE = "How many neutrinos does it keep?", "How many EAS get through?", "Does data look like MC?"
TERMS = {
    "EAS": "an extensive air shower, whose down-going muons are the main background.",
    "nu_atm, nu_cosm": "atmospheric and cosmic neutrinos.",
    "MC": "Monte Carlo, that is, simulated events with their truth.",
    "Candidate": "an event that passes every cut at the model's own thresholds.",
    "h8s3": "at least 8 signal hits on 3 strings, either true ones or those that the noise filter keeps.",
    "Suppression": "the number of EAS for each one that passes.",
    "Recall": "the fraction of neutrinos, or of signal hits, that pass.",
    "Logit": "a network's score, ln(p / (1 - p)) for its probability p.",
    "Excess": "how many times as often data passes a threshold as simulated EAS do.",
    "Brackets": f"hold central {CONFIDENCE:.0%} intervals, and limits hold at {(1 + CONFIDENCE) / 2:.0%}.",
    "Chance": f"explains a difference that perfect MC would show with a probability over {UNLIKELY:.1%}.",
}


def headlines(models: dict[str, ModelResults]) -> Iterator[Headline]:
    for name, found in models.items():
        if found.noise_filter and found.noise_filter.classes and not found.separation:
            performance = _of_hits(found.noise_filter)
        else:
            performance = _neutrinos(found), _false_candidates(found)
        for headline in (*performance, _likeness(found, list(models.values()))):
            yield replace(headline, question=f"{name}: {headline.question}") if len(models) > 1 else headline


def _neutrinos(found: ModelResults) -> Headline:
    passing = {name: at_the_end(flow) for name, flow in found.cut_flow.flows.items() if name in SIGNALS}
    if not passing:
        return Headline(KEPT, "Unknown", f"It takes neutrinos in {' or '.join(f'data.{name}' for name in SIGNALS)}.")
    kept = " and ".join(f"{percent(fraction)} of {triggers_of(name)}" for name, fraction in passing.items())
    details = [f"At its own thresholds, the model keeps {kept}."]
    systematics = found.systematics
    if systematics and CANDIDATE in systematics.band and (nominal := systematics.nominal[CANDIDATE].efficiency.value):
        relative = systematics.band[CANDIDATE].efficiency / nominal
        details.append(f"The calibration's errors add a relative error of {relative:.1%}.")
    if per_day := found.cut_flow.per_day:
        rates = (f"{as_number(n)} of {label_of(name)}" for name, n in per_day.triggers.items() if name in SIGNALS)
        details.append(f"The triggers a day are {' and '.join(rates)}.")
        return Headline.of(KEPT, as_number(per_day.neutrinos), "a day", details)
    name, fraction = next(iter(passing.items()))
    return Headline.of(KEPT, percent(fraction), f"of {label_of(name)}", details)


def _false_candidates(found: ModelResults) -> Headline:
    flows, per_day = found.cut_flow.flows, found.cut_flow.per_day
    if EAS not in flows:
        return Headline(FALSE, "Unknown", "It takes air showers in data.eas.")
    passing, selected = at_the_end(flows[EAS]), found.cut_flow.of_selected[EAS]
    details = [f"{passing.as_counts()} EAS triggers pass every cut."]
    if selected.total:
        details.append(f"Those with {found.cut_flow.selection} are suppressed {selected.as_suppression()}.")
    if found.names_candidates and not passing.passed:
        details.append("A tighter limit takes more EAS.")
    others = [
        f"{at_the_end(flows[name]).as_counts()} {triggers_of(name)}" for name in EXTRA_BACKGROUNDS if name in flows
    ]
    if others:
        details.append(f"Besides, {', '.join(others)} pass.")
    if per_day:
        details.append(f"EAS trigger at {as_number(per_day.triggers[EAS] / DAY)} Hz.")
        return Headline.of(FALSE, as_number(per_day.background), "a day", details)
    return Headline.of(FALSE, as_number(passing.times(1e6).limit_if_zero()), "in a million", details)


def _of_hits(noise_filter: NoiseFilter) -> tuple[Headline, Headline]:
    """A model that cuts on no event is judged by its hits, in the class with the lowest recall."""
    name, worst = min(noise_filter.classes.items(), key=lambda item: item[1].own_threshold.recall.value or 0)
    recall, precision = worst.own_threshold.recall, worst.own_threshold.precision
    where = f"at the model's own threshold, in {worst.events:,} events of {label_of(name)}, its worst class."
    return (
        Headline.of(
            "How many signal hits does it keep?", str(recall), "recall", [f"It keeps {recall.as_counts()}", where]
        ),
        Headline.of(
            "How many of its hits are signal?", str(precision), "precision", [f"{precision.as_counts()} are", where]
        ),
    )


def leading_point(own: Sequence[ExcessPoint], rivals: Sequence[ExcessPoint] = ()) -> ExcessPoint | None:
    """Return the tightest point that has enough events in every model, or else the loosest that can be placed.

    The choice goes by the sizes of the samples alone: to choose by the result would find an excess in any data.
    """
    weak = {
        row.suppression
        for row in (*own, *rivals)
        if row.point.needed or min(row.point.effective, row.data.total / row.suppression) < FIRM
    }
    placed = [row for row in own if not row.point.needed]
    return next(iter([row for row in reversed(placed) if row.suppression not in weak] or placed), None)


def _likeness(found: ModelResults, models: list[ModelResults]) -> Headline:
    """Two tests are made, and perfect Monte Carlo fails each with a probability under `UNLIKELY`."""
    failed, details = [], []
    if stage := next(reversed(found.agreement.excess), None):
        rivals = [row for m in models if stage in m.agreement.excess for row in m.agreement.excess[stage].points]
        if row := leading_point(found.agreement.excess[stage].points, rivals):
            chance = "more than chance explains" if row.differs else "which chance can explain"
            details.append(f"At a suppression of {row.suppression:,.0f} the excess is {row.excess:.2f}, {chance}.")
            if row.differs:
                failed.append(f"excess {row.excess.value:.2f}")
    if probes := found.adaptation.probes:
        stage = max(probes, key=lambda name: (tells_apart(probes[name].probe_auc), probes[name].probe_auc.value))
        auc = probes[stage].probe_auc
        outcome = "tells them apart" if tells_apart(auc) else "finds no clear difference"
        details.append(f"A fresh classifier {outcome}: its AUC is {auc:.2f} in the {stage_label(stage)}.")
        if tells_apart(auc):
            failed.append(f"AUC {auc.value:.2f}")
    if not details:
        return Headline(ALIKE, "Unknown", "It takes enough selected events in both data.exp and data.eas.")
    if found.names_candidates:
        data, eas = (found.cut_flow.of_selected[name] for name in (MEASURED, EAS))
        expected = as_number(eas.times(data.total).limit_if_zero())
        details.append(f"Candidates in the data: {data.passed:,}, where EAS alone would give {expected}.")
    return Headline(ALIKE, f"No: {failed[0]}" if failed else "Within errors", " ".join(details))
