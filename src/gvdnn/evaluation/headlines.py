"""The first screen: what a model gives at its own cut, and whether data looks like Monte Carlo."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gvdnn.evaluation.agreement import ExcessPoint
from gvdnn.evaluation.names import CANDIDATE, label_of, stage_label, triggers_of
from gvdnn.evaluation.noise import NoiseFilter
from gvdnn.evaluation.probe import tells_apart
from gvdnn.evaluation.results import ModelResults
from gvdnn.events.selection import REFERENCE
from gvdnn.reports.estimates import as_number, percent
from gvdnn.reports.page import Headline
from gvdnn.reports.terms import terms
from gvdnn.samples.classes import EAS, SIGNALS
from gvdnn.statistics.cut_flow import at_the_end
from gvdnn.statistics.estimates import UNLIKELY

FIRM = 15  # effective EAS above a threshold, and measured events expected there, for its excess to lead the report
KEPT, FALSE, ALIKE = "How many neutrinos does it keep?", "How many false candidates?", "Does data look like MC?"
TERMS = terms(
    "EAS", "nu_atm, nu_cosm", "MC", "Candidate", "h8s3", "Suppression", "Recall", "Logit", "Excess", "Brackets"
)
TERMS["Chance"] = f"explains a difference that perfect MC would show with a probability over {UNLIKELY:.1%}."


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
        return Headline(KEPT, "Unknown", f"This needs neutrinos in {' or '.join(f'data.{name}' for name in SIGNALS)}.")
    kept = " and ".join(f"{fraction:.1%} of {triggers_of(name)}" for name, fraction in passing.items())
    details = [f"At its own thresholds, the model keeps {kept}."]
    if (cascade := found.cascade) and cascade.selection != str(REFERENCE):
        narrow = " and ".join(f"{own.with_reference.value:.1%}" for own in cascade.neutrinos.values())
        details.append(f"Candidates need {cascade.selection}. With {REFERENCE} as well, it keeps {narrow}.")
    systematics = found.systematics
    if systematics and CANDIDATE in systematics.band and (nominal := systematics.nominal[CANDIDATE].efficiency.value):
        relative = systematics.band[CANDIDATE].efficiency / nominal
        details.append(f"The calibration's errors add a relative error of {relative:.1%}.")
    if per_day := found.cut_flow.per_day:
        return Headline.of(KEPT, as_number(per_day.neutrinos), "a day", details)
    name, fraction = next(iter(passing.items()))
    return Headline.of(KEPT, percent(fraction), f"of {label_of(name)}", details)


def _false_candidates(found: ModelResults) -> Headline:
    flows, per_day = found.cut_flow.flows, found.cut_flow.per_day
    if EAS not in flows:
        return Headline(FALSE, "Unknown", "This needs air showers in data.eas.")
    passing, suppression, details = at_the_end(flows[EAS]), found.cascade.suppression if found.cascade else None, []
    if card := found.from_card:
        passing, suppression, per_day = card.passing.get(EAS, passing), card.suppression or suppression, card.per_day
        classes = ", ".join(map(label_of, card.passing))
        details.append(f"This report has too few events, so these counts are from the model's card: {classes}.")
    counted = f"{passing.as_counts()} EAS triggers pass every cut"
    details.append(f"{counted}, which is a suppression of {suppression:,.0f}." if suppression else f"{counted}.")
    if not per_day:
        return Headline.of(FALSE, as_number(passing.times(1e6).limit_if_zero()), "in a million EAS", details)
    if len(classes_a_day := {name: n for name, n in per_day.classes.items() if name not in SIGNALS}) > 1:
        parts = (f"{label_of(name)} {as_number(n).partition(' (')[0]}" for name, n in classes_a_day.items())
        details.append(f"By class, a day has: {'; '.join(parts)}.")
    return Headline.of(FALSE, as_number(per_day.background), "a day", details)


def _of_hits(noise_filter: NoiseFilter) -> tuple[Headline, Headline]:
    """Describe a model that cuts on no event by its hits, in the class with the lowest recall."""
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
        row.suppression for row in (*own, *rivals) if row.point.needed or min(row.point.effective, row.expected) < FIRM
    }
    placed = [row for row in own if not row.point.needed]
    return next(iter([row for row in reversed(placed) if row.suppression not in weak] or placed), None)


def _likeness(found: ModelResults, models: list[ModelResults]) -> Headline:
    """Say whether data looks like Monte Carlo. Perfect MC fails each of two tests with a chance under `UNLIKELY`."""
    failed, details = [], []
    if found.agreement.runs:
        stage = found.agreement.runs.stage  # the last one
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
        return Headline(ALIKE, "Unknown", "This needs enough selected events in both data.exp and data.eas.")
    if count := found.agreement.candidates:
        details.append(f"Candidates in the data: {count.observed:,}; EAS alone would give {as_number(count.expected)}.")
    return Headline(ALIKE, f"No: {failed[0]}" if failed else "Within errors", " ".join(details))
