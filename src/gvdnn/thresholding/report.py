"""The page of a working point."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gvdnn.events.selection import REFERENCE
from gvdnn.networks.gate import OPEN
from gvdnn.pipeline.card import Card
from gvdnn.pipeline.performance import DAY, ClassPerformance, Performance
from gvdnn.reports.estimates import as_number, draw_band, draw_points, percent
from gvdnn.reports.histograms import draw_threshold
from gvdnn.reports.notices import simulated_notice
from gvdnn.reports.page import Block, Headline, Page, Plot, Section, Table
from gvdnn.reports.style import RED, legend_above, panels, styled
from gvdnn.reports.terms import terms
from gvdnn.samples.classes import CLASSES, EAS, FLASH
from gvdnn.statistics.estimates import Estimate
from gvdnn.statistics.placement import Placement
from gvdnn.thresholding.results import Results
from gvdnn.thresholding.setting import Setting
from gvdnn.thresholding.vetoing import MAX_PASSING

SHOWN = (-4.0, 3.0)  # logits from the threshold
LISTED_OFFSETS = (-2.0, -1.0, -0.5, -0.25, 0.0, 0.25, 0.5, 1.0, 2.0)


@styled()
def page_of(
    results: Results, card: Card, setting: Setting | None, provenance: Mapping[str, str | Sequence[str]]
) -> Page:
    assert card.performance
    performance, logit = card.performance, card.threshold.logit
    sections = [
        Section("At the threshold", list(_tables(results))),
        Section("Against the threshold", [_curves(performance, logit), _around(performance, logit)]),
    ]
    if setting and setting.placement.fit:
        sections.append(Section("The tail fit", [_fit(setting.placement)]))
    if highest := list(_highest(results)):
        sections.append(Section("The highest background events", highest))
    return Page(
        title="Working point",
        sections=sections,
        headlines=list(_headlines(results)),
        notices=list(_notices(results, performance)),
        provenance=provenance,
        terms=terms(
            "EAS", "nu_atm, nu_cosm", "Candidate", str(REFERENCE), "Suppression", "Recall", "Logit", "Brackets"
        ),
        simulated=all(own.simulated for own in results.classes.values()),
    )


def _notices(results: Results, performance: Performance) -> Iterator[str]:
    if simulated := [CLASSES[name].label for name, own in results.classes.items() if own.simulated]:
        yield simulated_notice(simulated)
    if performance.calibration:
        yield f"The Monte Carlo is calibrated with {performance.calibration}."
    if results.method and not results.threshold.reaches_target:
        yield "The threshold is not shown to reach its target."
    if results.method and results.veto_cut is not None and not results.veto_is_set:
        yield (
            "The veto on flashes keeps its cut, which was set for another threshold. To set it anew, give at least "
            "4,000 flashes, and no class as predictions."
        )
    if shortfall := performance.shortfall(results.threshold.logit):
        yield shortfall
    if missing := [own.label for name, own in CLASSES.items() if name not in results.classes]:
        yield f"These classes were not measured: {', '.join(missing)}."
    if rateless := [CLASSES[name].label for name, own in results.classes.items() if not own.rate_hz]:
        yield f"These classes have no live time, and so no rate a day: {', '.join(rateless)}."


def _headlines(results: Results) -> Iterator[Headline]:
    kept = "" if results.method else "The model's threshold is kept. Its card says: "
    yield Headline(
        "Where is the threshold?", f"at a logit of {results.threshold.logit:.3f}", f"{kept}{results.threshold.how}."
    )
    if results.veto_is_set:
        counted = f"Of other flashes, {results.classes[FLASH].passing.as_counts()} pass."
        details = [f"It is set so that under 1 flash in {1 / MAX_PASSING:,.0f} passes.", counted]
        cut = "open" if results.veto_cut == OPEN else f"at a logit of {results.veto_cut:.3f}"
        yield Headline.of("Where is the veto's cut?", cut, "", details)
    if results.suppression:
        details = [f"{results.classes[EAS].passing.as_counts()} EAS triggers pass. None of them has shaped the model."]
        if results.target:
            details.append(f"The target is {results.target:,.0f}.")
        yield Headline.of("What suppression do other EAS show?", f"{results.suppression:,.0f}", "", details)
    for is_signal, question, rate in (
        (False, "How many false candidates are there?", results.background_per_day),
        (True, "How many neutrinos are kept?", results.neutrinos_per_day),
    ):
        classes = {
            CLASSES[name].label: own for name, own in results.classes.items() if CLASSES[name].is_signal == is_signal
        }
        if rate:
            details = [f"{label}: {_per_day(own.per_day)}." for label, own in classes.items() if own.per_day]
            yield Headline.of(question, _per_day(rate), "a day in one cluster", details)
    for name, own in results.classes.items():
        if CLASSES[name].is_signal:
            at_reference = f"{percent(own.kept_at_h8s3)} of the triggers, at a recall of {percent(own.recall_at_h8s3)}"
            details = [f"Those with {REFERENCE} are {at_reference}."]
            yield Headline.of(
                f"How much of {CLASSES[name].label} is kept?", percent(own.passing), "of triggers", details
            )


def _per_day(rate: Estimate | None) -> str:
    if not rate:
        return ""
    return as_number(rate.limit_if_zero()) if (rate.value or rate.high or 0) >= 1e-3 else f"{rate.limit_if_zero():.1e}"


def _fraction(fraction: Estimate) -> str:
    return percent(fraction) if (fraction.value or 0) >= 1e-3 else f"{fraction.limit_if_zero():.1e}"


def _tables(results: Results) -> Iterator[Table]:
    passing, samples = [], []
    for name, own in results.classes.items():
        label, recall = CLASSES[name].label, percent(own.recall_at_h8s3) if CLASSES[name].is_signal else ""
        figures = (_fraction(own.passing), _per_day(own.per_day), _fraction(own.at_h8s3), recall)
        passing.append((label, own.passing.as_counts(), *figures))
        triggers = as_number(DAY * own.rate_hz) if own.rate_hz else ""
        samples.append((label, own.origin or "the model's card", "" if own.seen is None else f"{own.seen:,}", triggers))
    yield Table(
        "What passes the whole cascade. Fractions are weighted, and rates are those of one cluster.",
        ("class", "events", "fraction of triggers", "a day", f"triggers with {REFERENCE}", f"recall at {REFERENCE}"),
        passing,
    )
    caption = "The Monte Carlo. Events that the model had seen are left out."
    yield Table(caption, ("class", "from", "seen", "triggers a day"), samples)


def _curves(performance: Performance, threshold: float) -> Plot:
    has_rates = any(own.rate_hz for own in performance.classes.values())
    figure, axes = panels(1, 2 if has_rates else 1, height=4.2)
    for name, own in performance.classes.items():
        logits = [logit for logit in own.logits if SHOWN[0] <= logit - threshold <= SHOWN[1] + 1e-3]
        logits = _while_any_pass(own, logits or [threshold])
        style = {"color": CLASSES[name].colour, "label": CLASSES[name].label}
        for panel, factor in zip(axes, (1, DAY * (own.rate_hz or 0)), strict=False):
            if factor:
                estimates = [own.passing(logit).times(factor).limit_if_zero() for logit in logits]
                draw_band(panel, logits, estimates, **style)
                if estimates[-1].value is None:
                    draw_points(panel, [max(logits[-1], threshold)], estimates[-1:], color=style["color"])
    for panel, label in zip(axes, ("fraction of triggers that pass", "events a day in one cluster"), strict=False):
        panel.set(xlabel="threshold, logit", ylabel=label, yscale="log", xlim=np.add(threshold, SHOWN))
    draw_threshold(axes, threshold)
    legend_above(figure)
    caption = (
        "What passes the whole cascade, against its last threshold. Where nothing passes, a triangle gives the limit."
    )
    return Plot("against-threshold", caption, figure)


def _while_any_pass(own: ClassPerformance, logits: list[float]) -> list[float]:
    """Return the logits up to the first that no event passes."""
    return logits[: 1 + sum(own.passing(logit).passed > 0 for logit in logits)]


def _around(performance: Performance, threshold: float) -> Table:
    signals = [name for name in performance.classes if CLASSES[name].is_signal]
    eas, rows = performance.classes.get(EAS), []
    for offset in LISTED_OFFSETS:
        logit = float(np.float32(threshold) + np.float32(offset)) if offset else threshold
        of_eas = (f"{eas.passing(logit).passed:,}", f"{eas.suppression(logit):,.0f}") if eas else ("", "")
        kept = [percent(performance.classes[name].passing(logit)) for name in signals]
        rows.append((f"{logit:.3f}", *of_eas, _per_day(performance.background_per_day(logit)), *kept))
    header = ("logit", "EAS that pass", "suppression", "false candidates a day", *(f"{name} kept" for name in signals))
    caption = "Other thresholds. One that is chosen from this table has been set on these events, and needs fresh ones."
    return Table(caption, header, rows)


def _fit(placement: Placement) -> Plot:
    fit, trials = placement.fit, placement.trials
    assert fit
    figure, (left, right) = panels(1, 2)
    logits = np.linspace(fit.start, max(placement.logit, fit.logits[0]), 60)
    left.step(fit.logits, fit.fractions, where="post", color="black", label="EAS that set the threshold")
    draw_band(left, logits, [fit.passing(logit) for logit in logits], color=RED, label="tail fit")
    left.set(xlabel="threshold, logit", ylabel="fraction of triggers that pass", yscale="log")
    left.set_ylim(bottom=min(fit.fractions[0], placement.passing.value or 1) / 30)
    draw_threshold([left], placement.logit)
    numbers = np.arange(1, len(trials) + 1)
    draw_band(right, numbers, [trial.predicted for trial in trials], color=RED)
    counts = [trial.counted.limit_if_zero() for trial in trials]
    draw_points(right, numbers, counts, color=CLASSES[EAS].colour, label="count on the other parts")
    right.set(xlabel="part of the sample", ylabel="fraction of triggers that pass", yscale="log")
    right.set_ylim(bottom=(trials[0].predicted.value or 1) / 100)
    right.xaxis.get_major_locator().set_params(integer=True)
    legend_above(figure)
    caption = (
        f"Left: the fit to the {len(fit.logits):,} highest EAS. Right: its check. Each of {len(trials)} parts of the "
        f"sample is fitted alone, and sets a threshold for {len(trials)} times the background. "
        "The others count what passes."
    )
    return Plot("tail-fit", caption, figure)


def _highest(results: Results) -> Iterator[Block]:
    header = ("source", "entry", "logit", "weight", "true zenith, degrees", "signal hits", "on strings")
    for name, own in results.classes.items():
        rows = [
            (
                *(event.source, event.entry, f"{event.logit:.3f}", f"{event.weight:.3g}"),
                *("" if np.isnan(event.zenith) else f"{event.zenith:.0f}", event.n_signal_hits, event.n_signal_strings),
            )
            for event in own.highest
        ]
        if rows:
            yield Table(f"The highest of the class {CLASSES[name].label}.", header, rows, folded=name != EAS)
