"""How well each stage that cuts on events tells neutrinos from air showers by itself, as the paper measures it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gvdnn.evaluation.drawing import draw_profile
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import JudgedSample, among
from gvdnn.evaluation.names import MAIN_CLASSES, label_of, logit_of, selection_flag, stage_label, style_of
from gvdnn.pipeline.kinds import STAGE_KINDS
from gvdnn.reports.estimates import THRESHOLD_COLUMNS, as_array, percent, threshold_cells
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.results import INLINE
from gvdnn.reports.style import BLUE, GREY, RED, legend_above, panels, say_if_empty
from gvdnn.samples.classes import CLASSES, EAS, SIGNALS
from gvdnn.statistics.estimates import Estimate, Proportion
from gvdnn.statistics.tails import Profile, Scores, WorkingPoint
from gvdnn.statistics.thresholds import passes

CURVE = np.logspace(0.5, 8, 46)  # suppressions
ZENITHS = np.arange(0.0, 181.0, 10.0)
EDGES = (0.05, 0.9995)  # recalls beyond them are drawn on them
RECALL_TICKS = [0.1, 0.5, 0.9, 0.99, 0.999]
NEUTRINOS = "neutrinos"  # all their classes together


@dataclass(frozen=True)
class SampleSize:
    selected: int
    effective: float
    triggers: int

    def basis(self, point: WorkingPoint) -> str:
        """Say how many of these EAS pass at a working point, or what they lack if it is out of their reach."""
        if not point.needed:
            return point.passing.as_counts()
        if self.effective >= point.needed:
            return "equal scores or large weights leave no such threshold"
        return f"needs {_rounded_up(point.needed / self.effective * self.triggers):,} triggers"


@dataclass(frozen=True)
class AtSuppression:
    suppression: float
    point: WorkingPoint  # set on the EAS
    recall: Estimate
    by_class: dict[str, Estimate] = field(metadata=INLINE)


@dataclass(frozen=True)
class AtRecall:
    recall: float
    point: WorkingPoint  # set on the neutrinos
    eas_passing: Estimate


@dataclass(frozen=True)
class CurvePoint:
    suppression: float
    recall: Estimate


@dataclass(frozen=True)
class Separation:
    selection: str
    threshold: float
    eas: SampleSize
    own_threshold: dict[str, Proportion]  # by class, and for `NEUTRINOS`
    at_suppression: list[AtSuppression]
    at_recall: list[AtRecall]
    curve: list[CurvePoint]
    by_energy: dict[str, Profile]
    by_zenith: dict[str, Profile]


def measure(model: Evaluator) -> dict[str, Separation]:
    if not among(model.samples, *CLASSES):
        return {}
    return {stage: separation_of(model, model.samples, stage) for stage in model.event_stages}


def separation_of(model: Evaluator, samples: dict[str, JudgedSample], stage: str) -> Separation:
    """Measure a stage alone. Each threshold is set on EAS or on neutrinos, and then applied to the others."""
    classes = {name: sample.scores(stage) for name, sample in among(samples, *CLASSES).items()}
    signals = {name: classes[name] for name in SIGNALS if name in classes}
    eas, neutrinos = classes.get(EAS, Scores.joined([])), Scores.joined(list(signals.values()))
    threshold, settings = model.cards[stage].threshold.logit, model.settings
    at_suppression, at_recall, curve = [], [], []
    if len(eas) and len(neutrinos):
        for suppression in sorted(settings.suppressions):
            point = eas.working_point(1 / suppression)
            by_class = {name: scores.at(point) for name, scores in signals.items()}
            at_suppression.append(AtSuppression(suppression, point, neutrinos.at(point), by_class))
        for recall in sorted(settings.recalls):
            point = neutrinos.working_point(recall)
            at_recall.append(AtRecall(recall, point, eas.at(point)))
        for suppression in CURVE[eas.effective > CURVE]:
            if not (point := eas.working_point(1 / suppression)).needed:
                curve.append(CurvePoint(suppression, neutrinos.at(point)))

    by_energy, by_zenith = {}, {}
    for name, sample in among(samples, *MAIN_CLASSES).items():
        rows = sample.rows.only("energy", "zenith", "weight", logit_of(stage)).take(sample.rows[selection_flag(stage)])
        passed = passes(rows[logit_of(stage)], threshold)
        by_zenith[name] = Profile.of(rows.zenith, ZENITHS, passed, rows.weight)
        if name in SIGNALS:
            by_energy[name] = Profile.by_energy(rows.energy, passed, rows.weight)
    size = SampleSize(len(eas), eas.effective, len(samples[EAS].rows.weight) if EAS in samples else 0)
    own = {name: scores.above(threshold) for name, scores in (classes | {NEUTRINOS: neutrinos}).items()}
    return Separation(model.cut_of(stage), threshold, size, own, at_suppression, at_recall, curve, by_energy, by_zenith)


def _rounded_up(number: float) -> int:
    """Round up to two digits."""
    unit = 10 ** max(math.floor(math.log10(number)) - 1, 0)
    return int(math.ceil(number / unit - 1e-6) * unit)


def blocks(stages: dict[str, Separation]) -> Iterator[Block]:
    if curves := {stage: found for stage, found in stages.items() if found.curve}:
        figure, axes = panels(1, len(curves))
        for panel, (stage, found) in zip(axes, curves.items(), strict=True):
            draw_curve(panel, stage, found, color=BLUE, label="any threshold")
            _mark_limits(panel, found)
        legend_above(figure)
        caption = (
            "The suppression of EAS against the recall of neutrinos, for each stage alone and within the selection "
            "above its panel (the paper's figures 5 and 14a). The band includes the uncertainty of each threshold. "
            "The sample of EAS is too small to reach the grey part. Recalls above 99.95% are drawn at the edge."
        )
        yield Plot("suppression", caption, figure)
    yield from _tables(stages)
    for stage, found in stages.items():
        yield _profiles(stage, found)


def draw_curve(axes: Axes, stage: str, found: Separation, **style: Any) -> None:
    suppression = [point.suppression for point in found.curve]
    value, low, high = np.clip(as_array([point.recall for point in found.curve]), *EDGES)
    (line,) = axes.plot(value, suppression, **style)
    axes.fill_betweenx(suppression, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set(xscale="logit", yscale="log", xlim=(0.045, 0.99955), xlabel="neutrino recall", ylabel="EAS suppression")
    axes.set_xticks(RECALL_TICKS, [f"{100 * tick:g}%" for tick in RECALL_TICKS])
    axes.minorticks_off()
    axes.set_title(f"{stage_label(stage)}, after {found.selection}")


def _mark_limits(axes: Axes, found: Separation) -> None:
    reach, eas, recall = found.curve[-1].suppression, found.own_threshold[EAS], found.own_threshold[NEUTRINOS]
    axes.axhspan(reach, 20 * reach, color=GREY, alpha=0.12, linewidth=0)
    at = np.clip(recall.value or 0, *EDGES), 1 / (eas.value or eas.high)
    marker, label = ("o", "the model's threshold") if eas.value else ("^", "the model's threshold, lower limit")
    axes.plot(*at, marker, color=RED, markersize=7, label=label)
    axes.set_ylim(1, 20 * reach)


def _tables(stages: dict[str, Separation]) -> Iterator[Table]:
    own, by_suppression, by_recall = [], [], []
    for stage, found in stages.items():
        label = stage_label(stage)
        heading = [label, found.selection, *threshold_cells(found.threshold)]
        for name, passing in found.own_threshold.items():
            if passing.total:
                text = f"suppressed {passing.as_suppression()}" if name == EAS else percent(passing)
                own.append((*heading, label_of(name), text, passing.as_counts()))
                heading = [""] * len(heading)
        for row in found.at_suppression:
            values = (row.by_class[name].value if name in row.by_class else None for name in SIGNALS)
            apart = ("" if value is None else f"{value:.1%}" for value in values)
            cells = (f"{row.suppression:,.0f}", *working_point_cells(row.point), f"{row.recall:.1%}", *apart)
            by_suppression.append((label, *cells, found.eas.basis(row.point)))
        for at in found.at_recall:
            basis = (
                f"needs {at.point.needed:,} effective neutrinos" if at.point.needed else at.point.passing.as_counts()
            )
            suppression = f"{at.eas_passing.inverse():,.0f}"
            by_recall.append((label, f"{100 * at.recall:g}%", *working_point_cells(at.point), suppression, basis))
    caption = "The fraction of each class that passes a stage alone, at the model's threshold for that stage."
    yield Table(caption, ("stage", "after", *THRESHOLD_COLUMNS, "class", "fraction that passes", "passed"), own)
    caption = (
        "The recall of neutrinos in each stage alone, at the threshold that gives each suppression of EAS. "
        "Where fewer than three EAS would pass, there is only a limit."
    )
    header = ("stage", "suppression", *THRESHOLD_COLUMNS, "neutrino recall", *map(label_of, SIGNALS), "EAS that pass")
    yield Table(caption, header, by_suppression)
    caption = "The suppression of EAS by each stage alone, at the threshold that gives each recall of neutrinos."
    yield Table(caption, ("stage", "recall", *THRESHOLD_COLUMNS, "EAS suppression", "neutrinos that pass"), by_recall)


def working_point_cells(point: WorkingPoint) -> tuple[str, str]:
    """Write a working point's threshold for a table, if the sample could set one."""
    return ("", "") if point.needed else threshold_cells(point.threshold)


def _profiles(stage: str, found: Separation) -> Plot:
    figure, (energy, zenith, background) = panels(1, 3, height=3.3)
    energy.set(xlabel="neutrino energy, GeV", ylabel="neutrino recall", xscale="log")
    zenith.set(xlabel="zenith of motion, degrees", ylabel="neutrino recall")
    background.set(xlabel="zenith of motion, degrees", ylabel="fraction of EAS that pass", yscale="log")
    for name, profile in found.by_energy.items():
        draw_profile(energy, profile, **style_of(name))
    for name, profile in found.by_zenith.items():
        if name == EAS:  # the few near the horizon matter most, so every bin is drawn
            draw_profile(background, profile, widest=1, **style_of(name))
        else:
            draw_profile(zenith, profile, **style_of(name))
    for axes in (energy, zenith, background):
        say_if_empty(axes)
    legend_above(figure)
    figures = "figures 14b and 14c" if STAGE_KINDS[stage].filtered else "figure 6"
    caption = (
        f"The fractions of neutrinos and of EAS that pass the {stage_label(stage)} at its own threshold, among the "
        f"events with {found.selection} (the paper's {figures}). A zenith below 90 degrees is up-going. Triangles are "
        "upper limits, and bins with few neutrinos are left out."
    )
    return Plot(f"{stage}_profiles", caption, figure)
