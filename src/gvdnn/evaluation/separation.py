"""Neutrinos against air showers: the two event stages at their working points, and the whole cascade."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gvdnn.evaluation.drawing import LABELS, STAGE_LABELS, add_legend, as_sample, counts, draw_profile, ends
from gvdnn.evaluation.inputs import NEUTRINOS
from gvdnn.evaluation.study import LOGITS, Metrics, Study, Tally, classes_in, neutrinos_in
from gvdnn.pipeline.card import StageName
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import BLUE, GREY, RED, panels
from gvdnn.statistics.estimates import Estimate
from gvdnn.statistics.tails import Profile, Scores
from gvdnn.statistics.thresholds import passes

CURVE = np.logspace(0.5, 8, 46)  # suppressions
ZENITHS = np.arange(0.0, 181.0, 10.0)
EDGES = (0.05, 0.9995)  # recalls beyond them are drawn on them
RECALL_TICKS = [0.1, 0.5, 0.9, 0.99, 0.999]


def measure(study: Study) -> Metrics:
    if not classes_in(study.samples):
        return {}
    return {stage: _of_stage(study, stage) for stage in study.event_stages}


def at_working_points(study: Study, tallies: dict[str, Tally], stage: StageName) -> Metrics:
    """A threshold is set on one side, and the other side's share is measured at it."""
    classes = {name: tally.scores(stage, tally.selected(stage)) for name, tally in classes_in(tallies).items()}
    eas = classes.get("eas", Scores.joined([]))
    neutrinos = Scores.joined([classes[name] for name in neutrinos_in(tallies)])
    threshold, evaluation = study.cards[stage].threshold.logit, study.evaluation
    both = len(eas) and len(neutrinos)
    by_suppression = {factor: eas.working_point(1 / factor) for factor in sorted(evaluation.suppressions) if both}
    by_recall = {recall: neutrinos.working_point(recall) for recall in sorted(evaluation.recalls) if both}
    curve = {factor: eas.working_point(1 / factor) for factor in CURVE if both and factor < eas.effective}
    return {
        "eas": {"selected": len(eas), "effective": eas.effective},
        "own_threshold": {name: s.above(threshold) for name, s in (classes | {"neutrinos": neutrinos}).items()},
        "at_suppression": [
            {"suppression": s, "point": p, "recall": neutrinos.at(p)}
            | {n: classes[n].at(p) for n in neutrinos_in(tallies)}
            for s, p in by_suppression.items()
        ],
        "at_recall": [{"recall": r, "point": p, "eas_passing": eas.at(p)} for r, p in by_recall.items()],
        "curve": [{"suppression": s, "recall": neutrinos.at(p)} for s, p in curve.items() if not p.needed],
    }


def _of_stage(study: Study, stage: StageName) -> Metrics:
    card = study.cards[stage]
    metrics: Metrics = at_working_points(study, study.samples, stage) | {"by_energy": {}, "by_zenith": {}}
    metrics["selection"] = study.common_cut if stage == "nu_selection" else f"{card.selection} on true hits"
    metrics["eas"]["triggers"] = len(study.samples["eas"].rows.weight) if "eas" in study.samples else 0
    for name, tally in classes_in(study.samples).items():
        rows = tally.rows.only("energy", "zenith", "weight", LOGITS[stage]).take(tally.selected(stage))
        passed = passes(rows[LOGITS[stage]], card.threshold.logit)
        metrics["by_zenith"][name] = Profile.of(rows.zenith, ZENITHS, passed, rows.weight)
        if name != "eas":
            metrics["by_energy"][name] = Profile.by_energy(rows.energy, passed, rows.weight)
    return metrics


def blocks(metrics: Metrics) -> Iterator[Block]:
    if stages := {stage: numbers for stage, numbers in metrics.items() if numbers["curve"]}:
        figure, axes = panels(1, len(stages))
        for panel, (stage, numbers) in zip(axes, stages.items(), strict=True):
            draw_curve(panel, stage, numbers, color=BLUE, label="at fixed suppression")
            _mark_limits(panel, numbers)
        caption = (
            "Suppression of EAS against neutrino recall (the paper's figures 5 and 14a). The band includes the "
            "uncertainty of each threshold. The sample cannot reach the grey part. "
            "Recalls above 99.95% are drawn at the edge."
        )
        yield Plot("suppression", caption, figure)
    yield from _tables(metrics)
    for stage, numbers in metrics.items():
        yield _profiles(stage, numbers)


def draw_curve(axes: Any, stage: str, numbers: Metrics, **style: Any) -> None:
    suppression = [point["suppression"] for point in numbers["curve"]]
    value, low, high = np.clip(ends([point["recall"] for point in numbers["curve"]]), *EDGES)
    (line,) = axes.plot(value, suppression, **style)
    axes.fill_betweenx(suppression, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set(xscale="logit", yscale="log", xlim=(0.045, 0.99955), xlabel="neutrino recall", ylabel="EAS suppression")
    axes.set_xticks(RECALL_TICKS, [f"{100 * tick:g}%" for tick in RECALL_TICKS])
    axes.minorticks_off()
    axes.set_title(f"{STAGE_LABELS[stage]}, after {numbers['selection']}")


def _mark_limits(axes: Any, numbers: Metrics) -> None:
    reach, eas, recall = numbers["curve"][-1]["suppression"], *map(numbers["own_threshold"].get, ("eas", "neutrinos"))
    axes.axhspan(reach, 20 * reach, color=GREY, alpha=0.12, linewidth=0)
    at = np.clip(recall.value, *EDGES), 1 / (eas.value or eas.high)
    label = "the model's threshold" + ("" if eas.value else ", lower limit")
    axes.plot(*at, "o" if eas.value else "^", color=RED, markersize=7, label=label)
    axes.set_ylim(1, 20 * reach)
    add_legend(axes, loc="lower left")


def needs(point: Metrics, eas: Metrics) -> str:
    """What a working point that is out of reach would take."""
    if eas["effective"] >= point["point"].needed:
        return "ties or heavy events leave no such threshold"
    factor = point["point"].needed / eas["effective"]
    selected, triggers = (rounded_up(factor * eas[name]) for name in ("selected", "triggers"))
    return f"needs {selected:,} EAS from {triggers:,} triggers"


def rounded_up(number: float) -> int:
    """To two digits."""
    unit = 10 ** max(math.floor(math.log10(number)) - 1, 0)
    return int(math.ceil(number / unit - 1e-6) * unit)


def _as_suppression(passing: Estimate) -> Estimate:
    high = 1 / passing.low if passing.low else None
    return Estimate(1 / passing.value if passing.value else None, 1 / passing.high if passing.high else 0, high)


def _tables(metrics: Metrics) -> Iterator[Table]:
    own, by_suppression, by_recall = [], [], []
    for stage, numbers in metrics.items():
        label = STAGE_LABELS[stage]
        for name, share in numbers["own_threshold"].items():
            text = f"suppressed {share.as_suppression()}" if name == "eas" and share.total else str(share)
            own.append((label, numbers["selection"], LABELS.get(name, name), text, counts(share)))
        for row in numbers["at_suppression"]:
            basis = needs(row, numbers["eas"]) if row["point"].needed else counts(row["point"].passing)
            apart = (
                f"{row[name].value:.1%}" if name in row and row[name].value is not None else "" for name in NEUTRINOS
            )
            by_suppression.append((label, f"{row['suppression']:,.0f}", f"{row['recall']:.1%}", *apart, basis))
        for row in numbers["at_recall"]:
            point = row["point"]
            basis = f"needs {point.needed:,} effective neutrinos" if point.needed else counts(point.passing)
            by_recall.append((label, f"{100 * row['recall']:g}%", f"{_as_suppression(row['eas_passing']):,.0f}", basis))
    caption = "At fixed suppression. Where fewer than three EAS would pass, there is only a limit."
    yield Table(caption, ("stage", "suppression", "neutrino recall", *NEUTRINOS, "EAS that pass"), by_suppression)
    yield Table("At fixed recall.", ("stage", "recall", "EAS suppression", "neutrinos that pass"), by_recall)
    caption = "At the model's own thresholds, which training set on validation events. Each stage stands alone."
    yield Table(caption, ("stage", "after", "class", "weighted share", "passed"), own)


def _profiles(stage: str, numbers: Metrics) -> Plot:
    figure, (energy, zenith, background) = panels(1, 3, height=3.2)
    for name, profile in numbers["by_energy"].items():
        draw_profile(energy, profile, log=True, **as_sample(name))
    for name, profile in numbers["by_zenith"].items():
        if name == "eas":  # the few near the horizon matter most
            draw_profile(background, profile, widest=1, fmt="o", **as_sample(name))
        else:
            draw_profile(zenith, profile, **as_sample(name))
    energy.set(xlabel="neutrino energy, GeV", ylabel="recall", title=STAGE_LABELS[stage])
    zenith.set(xlabel="zenith, degrees (90 is horizontal)", ylabel="recall")
    background.set(xlabel="zenith, degrees", ylabel="share of EAS that pass")
    background.set_yscale("symlog", linthresh=1e-4, linscale=0.5)
    background.set_ylim(0, 1)
    for axes in (energy, zenith, background):
        add_legend(axes)
    figures = "figure 6" if stage == "eas_suppression" else "figures 14b and 14c"
    caption = f"Which neutrinos pass the model's threshold (the paper's {figures}), and which EAS."
    return Plot(f"{stage}_profiles", caption, figure)
