"""Measured events against simulated EAS, always after one and the same selection."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from gvdnn.evaluation import distributions
from gvdnn.evaluation.distributions import Distribution
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import among
from gvdnn.evaluation.names import MAIN_CLASSES, logit_of, stage_label
from gvdnn.evaluation.separation import CURVE, SampleSize
from gvdnn.reports.estimates import THRESHOLD_COLUMNS, draw_band, draw_points, threshold_cells
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, RED, literal, panels
from gvdnn.samples.classes import EAS, MEASURED
from gvdnn.statistics.estimates import UNLIKELY, Estimate, Proportion
from gvdnn.statistics.tails import Scores, WorkingPoint, excess
from gvdnn.statistics.thresholds import passes

EXCESS_TICKS = [0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 100, 1000]
NAMED_RUNS = 24  # of more, the figure shows numbers


@dataclass(frozen=True)
class ExcessPoint:
    suppression: float
    point: WorkingPoint  # set on the EAS
    data: Proportion
    excess: Estimate
    differs: bool  # perfect Monte Carlo would be this far from 1 with a probability under `UNLIKELY`

    @classmethod
    def at(cls, suppression: float, eas: Scores, data: Scores) -> Self:
        point = eas.working_point(1 / suppression)
        passing = data.above(point.threshold)
        widest = excess(passing, point, UNLIKELY / 2)
        return cls(suppression, point, passing, excess(passing, point), not widest.low <= 1 <= (widest.high or np.inf))


@dataclass(frozen=True)
class Excess:
    eas: SampleSize
    points: list[ExcessPoint]
    curve: list[ExcessPoint]


@dataclass(frozen=True)
class GroupExcess:
    name: str
    data: Proportion
    excess: Estimate


@dataclass(frozen=True)
class ExcessByRun:
    stage: str
    suppression: float
    point: WorkingPoint
    runs: list[GroupExcess]
    clusters: list[GroupExcess]


@dataclass(frozen=True)
class Agreement:
    selection: str
    distributions: dict[str, dict[str, Distribution]]  # by cut, and then by column
    excess: dict[str, Excess]  # by stage
    reconstructed: list[str] | None = None  # those of the two samples that have the standard reconstruction
    runs: ExcessByRun | None = None  # in the last stage


def measure(model: Evaluator) -> Agreement:
    by_cut = {"common": distributions.measure(model, among(model.samples, *MAIN_CLASSES, MEASURED), "common")}
    if len(pair := among(model.samples, EAS, MEASURED)) < 2:
        return Agreement(model.common_cut, by_cut, {})
    reconstructed = [name for name, sample in pair.items() if sample.reconstructed]
    if len(reconstructed) == len(pair):
        by_cut["quality"] = distributions.measure(model, pair, "quality")
    by_stage = {}
    for stage in model.event_stages:
        eas, data = (sample.scores(stage, "common") for sample in pair.values())
        if len(eas) and len(data):
            points = [ExcessPoint.at(suppression, eas, data) for suppression in sorted(model.settings.suppressions)]
            curve = [ExcessPoint.at(suppression, eas, data) for suppression in CURVE[eas.effective > CURVE]]
            size = SampleSize(len(eas), eas.effective, len(pair[EAS].rows.weight))
            by_stage[stage] = Excess(size, points, [row for row in curve if not row.point.needed])
    runs = _by_run(model, next(reversed(by_stage))) if by_stage else None
    return Agreement(model.common_cut, by_cut, by_stage, reconstructed, runs)


def _by_run(model: Evaluator, stage: str) -> ExcessByRun:
    data, suppression = model.samples[MEASURED], model.settings.run_suppression
    point, rows = model.samples[EAS].scores(stage, "common").working_point(1 / suppression), data.rows
    above = rows.common & passes(rows[logit_of(stage)], point.threshold)
    passed, selected = (np.bincount(rows.run[which], minlength=len(data.runs)) for which in (above, rows.common))
    clusters = np.array([cluster for _, cluster in data.runs])

    def group(name: str, which: Any) -> GroupExcess:
        passing = Proportion.of(passed[which].sum(), selected[which].sum())
        return GroupExcess(name, passing, excess(passing, point))

    runs = [group(name, number) for (name, _), number in sorted(data.runs.items())]
    by_cluster = [group(f"cluster {number}", clusters == number) for number in np.unique(clusters[clusters >= 0])]
    return ExcessByRun(stage, suppression, point, runs, by_cluster)


def blocks(found: Agreement) -> Iterator[Block]:
    if found.excess:
        yield from _excess_blocks(found.excess, found.selection)
    if found.runs and len(found.runs.runs) > 1:
        yield from _run_blocks(found.runs)
    cuts, rows = {"common": found.selection, "quality": "the ten quality cuts"}, []
    for cut, by_column in found.distributions.items():
        if by_column:
            yield distributions.plot(cut, cuts[cut], list(by_column.values()))
        for one in by_column.values():
            if one.kolmogorov is not None:
                entries = (f"{one.samples[name].entries:,}" for name in (EAS, MEASURED))
                rows.append((cuts[cut], one.label, f"{one.wasserstein:.4f}", f"{one.kolmogorov:.4f}", *entries))
    caption = (
        "Distances between the distributions of EAS and of data. Wasserstein's is between probabilities, as in the "
        "paper, and changes if logits are rescaled. Compare models by Kolmogorov's, which does not."
    )
    yield Table(caption, ("after", "quantity", "Wasserstein", "Kolmogorov", "in EAS", "in data"), rows)
    if len(found.reconstructed or ()) == 1:
        yield "The ten quality cuts are not applied: only one of data.eas and data.exp has the standard reconstruction."


def _excess_blocks(stages: dict[str, Excess], selection: str) -> Iterator[Block]:
    figure, axes = panels(1, len(stages), height=3.2)
    rows = []
    for panel, (stage, found) in zip(axes, stages.items(), strict=True):
        draw_excess(panel, stage, found, color=RED)
        for row in found.points:
            heading = stage_label(stage), f"{row.suppression:,.0f}"
            if row.point.needed:
                rows.append((*heading, "", "", "unknown", "", found.eas.lack(row.point)))
                break
            counts = row.data.as_counts(), row.point.passing.as_counts()
            rows.append((*heading, *threshold_cells(row.point.threshold), f"{row.excess:.2f}", *counts))
    caption = (
        "The excess, which is the fraction of data above a threshold divided by that of simulated EAS, both after "
        f"{selection}. Perfect Monte Carlo gives 1, and true neutrinos in the data add to it."
    )
    yield Plot("excess", caption, figure)
    caption = "The excess of data over simulated EAS, at the threshold that gives each suppression of the EAS."
    yield Table(caption, ("stage", "suppression", *THRESHOLD_COLUMNS, "excess", "data", "EAS"), rows)


def draw_excess(axes: Axes, stage: str, found: Excess, **style: Any) -> None:
    if found.curve:
        draw_band(axes, [row.suppression for row in found.curve], [row.excess for row in found.curve], **style)
        axes.set_xscale("log")
        axes.update_datalim([(1, 1), (100, 1)])  # two decades have ticks to read
    axes.axhline(1, color=GREY, linewidth=1)
    axes.set(xlabel="suppression of simulated EAS", ylabel="excess, data / EAS", title=stage_label(stage), yscale="log")
    axes.set_yticks(EXCESS_TICKS, [f"{tick:g}" for tick in EXCESS_TICKS])
    axes.minorticks_off()
    drawn = np.concatenate([line.get_ydata() for line in axes.lines])  # of every model so far
    axes.set_ylim(min(0.4, drawn[drawn > 0].min() / 1.5), max(6, 1.5 * drawn.max()))


def _run_blocks(found: ExcessByRun) -> Iterator[Block]:
    if found.point.needed:
        yield "There are too few EAS for run_suppression, so runs are not compared."
        return
    groups = {kind: rows for kind, rows in (("runs", found.runs), ("clusters", found.clusters)) if rows}
    figure, axes = panels(1, len(groups), sharey=True, width_ratios=[3, 1][: len(groups)])
    for panel, (kind, rows) in zip(axes, groups.items(), strict=True):
        places = np.arange(1, len(rows) + 1)
        draw_points(panel, places, [row.excess.limit_if_zero() for row in rows], color=RED)
        panel.axhline(1, color=GREY, linewidth=1)
        panel.set_xlim(0.3, len(rows) + 0.7)
        if len(rows) > NAMED_RUNS:
            panel.set_xlabel(f"{kind}, in the table's order")
        else:
            labels = [literal(PurePath(row.name).name[-24:]) for row in rows]
            panel.set_xticks(places, labels, rotation=45, ha="right", fontsize="small")
    axes[0].set(ylabel="excess, data / EAS", title=stage_label(found.stage))
    at = f"at a suppression of {found.suppression:,.0f}"
    caption = f"The excess by run and cluster, {at}. All points share one sample of EAS, and so part of their error."
    yield Plot("excess_by_run", caption, figure)
    cells = [(row.name, f"{row.excess:.2f}", row.data.as_counts()) for rows in groups.values() for row in rows]
    yield Table(f"The excess of each run and cluster, {at}", ("", "excess", "data"), cells, folded=True)
