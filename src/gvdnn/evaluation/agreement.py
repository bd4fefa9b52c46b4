"""Measured events are compared with simulated EAS, after the selection that candidates need."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from gvdnn.evaluation import distributions
from gvdnn.evaluation.cascade import candidates_per_reference
from gvdnn.evaluation.distributions import Distribution
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import among
from gvdnn.evaluation.names import CANDIDATE, MAIN_CLASSES, logit_of, stage_label
from gvdnn.evaluation.selected import Selected
from gvdnn.evaluation.separation import CURVE, SampleSize, working_point_cells
from gvdnn.pipeline.status import Status
from gvdnn.reports.estimates import THRESHOLD_COLUMNS, as_number, draw_band, draw_points
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, RED, literal, panels
from gvdnn.samples.classes import EAS, MEASURED
from gvdnn.statistics.estimates import TAIL, UNKNOWN, UNLIKELY, Estimate, Proportion
from gvdnn.statistics.tails import WorkingPoint, excess
from gvdnn.statistics.thresholds import passes

EXCESS_TICKS = [0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 100, 1000]
NOISE = "noise"  # the class of triggers on noise alone
NAMED_RUNS = 24  # of more, the figure shows numbers


@dataclass(frozen=True)
class ExcessPoint:
    suppression: float
    point: WorkingPoint  # set on the EAS
    data: Proportion
    expected: float  # measured events above the threshold, if Monte Carlo were right
    excess: Estimate
    differs: bool  # perfect Monte Carlo would be this far from 1 with a probability under `UNLIKELY`

    @classmethod
    def at(cls, suppression: float, mc: Selected, data: Selected) -> Self:
        point = mc.at_suppression(suppression)
        passing, references = data.above(point.threshold), len(data) * data.reference_fraction
        central, widest = (_excess(passing, references, mc, point, tail) for tail in (TAIL, UNLIKELY / 2))
        differs = not widest.low <= 1 <= (widest.high or np.inf)
        return cls(suppression, point, passing, references / suppression, central, differs)


def _excess(passing: Proportion, references: float, mc: Selected, point: WorkingPoint, tail: float = TAIL) -> Estimate:
    """Scale Monte Carlo to the `references` measured events that have the reference selection, and divide by it."""
    if not references:
        return UNKNOWN
    return excess(passing, point, tail).times(mc.reference_fraction * passing.total / references)


@dataclass(frozen=True)
class Excess:
    eas: SampleSize
    points: list[ExcessPoint]
    curve: list[ExcessPoint]
    noise_triggers: list[Estimate] | None  # at each of the points, how many the data should have above the threshold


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
class CandidateCount:
    observed: int
    expected: Estimate  # from the EAS


@dataclass(frozen=True)
class Agreement:
    selection: str
    reference: str  # the EAS are scaled to have as many events with this selection as the data
    distributions: dict[str, dict[str, Distribution]]  # by cut, and then by column
    excess: dict[str, Excess]  # by stage, and for `CANDIDATE`
    reconstructed: list[str] | None = None  # those of the two samples that have the standard reconstruction
    runs: ExcessByRun | None = None  # in the last stage
    candidates: CandidateCount | None = None  # at the model's own thresholds


def measure(model: Evaluator) -> Agreement:
    about = model.common_cut, model.reference_cut
    by_cut = {"common": distributions.measure(model, among(model.samples, *MAIN_CLASSES, MEASURED), "common")}
    if len(pair := among(model.samples, EAS, MEASURED)) < 2:
        return Agreement(*about, by_cut, {})
    reconstructed = [name for name, sample in pair.items() if sample.reconstructed]
    if len(reconstructed) == len(pair):
        by_cut["quality"] = distributions.measure(model, pair, "quality")
    by_stage = {stage: own for stage in model.event_stages if (own := _excess_in(model, stage, "common"))}
    runs, count = _by_run(model, next(reversed(by_stage))) if by_stage else None, None
    if model.last_stage:
        if own := _excess_in(model, model.last_stage, "reaches_last"):
            by_stage[CANDIDATE] = own
        data, fraction = pair[MEASURED].rows, candidates_per_reference(pair[EAS].rows)
        count = CandidateCount(int(np.sum(data.status == Status.candidate)), fraction.times(int(data.reference.sum())))
    return Agreement(*about, by_cut, by_stage, reconstructed, runs, count)


def _selected(model: Evaluator, name: str, stage: str, flag: str) -> Selected:
    return Selected.of(model.samples[name].rows, logit_of(stage), flag)


def _excess_in(model: Evaluator, stage: str, flag: str) -> Excess | None:
    """Compare a stage's logits in the events that have the column `flag`."""
    mc, data = (_selected(model, name, stage, flag) for name in (EAS, MEASURED))
    suppressions = mc.needing_a_threshold(model.settings.suppressions)
    if not suppressions or not data.reference_fraction:
        return None
    points, curve = ([ExcessPoint.at(one, mc, data) for one in own] for own in (suppressions, mc.placed(CURVE)))
    size = SampleSize(len(mc), mc.effective, len(model.samples[EAS].rows.weight))
    return Excess(size, points, curve, _noise_triggers(model, stage, flag, points))


def _noise_triggers(model: Evaluator, stage: str, flag: str, points: list[ExcessPoint]) -> list[Estimate] | None:
    """Estimate the triggers on noise alone that pass each point in the data's live time, which its EAS tell."""
    rates = model.trigger_rates
    if NOISE not in rates or not rates.get(EAS):
        return None
    eas, data, noise = (model.samples[name].rows for name in (EAS, MEASURED, NOISE))
    triggers = float(data.reference.sum() / eas.weight[eas.reference].sum()) * rates[NOISE] / rates[EAS]
    passed = (noise[flag] & passes(noise[logit_of(stage)], row.point.threshold) for row in points)
    return [Proportion.weighted(which, noise.weight).times(triggers).limit_if_zero() for which in passed]


def _by_run(model: Evaluator, stage: str) -> ExcessByRun:
    data, suppression = model.samples[MEASURED], model.settings.run_suppression
    mc, rows = _selected(model, EAS, stage, "common"), data.rows
    point = mc.at_suppression(suppression)
    flags = rows.common & passes(rows[logit_of(stage)], point.threshold), rows.common | rows.reference, rows.reference
    passed, selected, references = (np.bincount(rows.run[which], minlength=len(data.runs)) for which in flags)
    clusters = np.array([cluster for _, cluster in data.runs])

    def group(name: str, which: Any) -> GroupExcess:
        passing = Proportion.of(passed[which].sum(), selected[which].sum())
        return GroupExcess(name, passing, _excess(passing, int(references[which].sum()), mc, point))

    runs = [group(name, number) for (name, _), number in sorted(data.runs.items())]
    by_cluster = [group(f"cluster {number}", clusters == number) for number in np.unique(clusters[clusters >= 0])]
    return ExcessByRun(stage, suppression, point, runs, by_cluster)


def blocks(found: Agreement) -> Iterator[Block]:
    if found.excess:
        yield from _excess_blocks(found)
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
    yield Table(caption, ("after", "quantity", "Wasserstein", "Kolmogorov", "entries in EAS", "in data"), rows)
    if len(found.reconstructed or ()) == 1:
        yield "The ten quality cuts are not applied: only one of data.eas and data.exp has the standard reconstruction."


def _excess_blocks(found: Agreement) -> Iterator[Block]:
    figure, axes = panels(1, len(found.excess), height=3.2)
    rows = []
    for panel, (stage, own) in zip(axes, found.excess.items(), strict=True):
        draw_excess(panel, stage, own, color=RED)
        for place, row in enumerate(own.points):
            heading = stage_label(stage), f"{row.suppression:,.0f}", *working_point_cells(row.point)
            if row.point.needed:
                rows.append((*heading, "unknown", "", "", own.eas.basis(row.point)))
                break
            noise = as_number(own.noise_triggers[place]) if own.noise_triggers else "unknown"
            rows.append((*heading, f"{row.excess:.2f}", row.data.as_counts(), noise, own.eas.basis(row.point)))
    caption = (
        f"The excess, which is the number of measured events with {found.selection} above a threshold, divided by that "
        f"of simulated EAS. The EAS are scaled to have as many events with {found.reference} as the data. Perfect "
        "Monte Carlo gives 1, and neutrinos or other backgrounds in the data add to that."
    )
    yield Plot("excess", caption, figure)
    caption = (
        f"The excess of data over simulated EAS after {found.selection}, at the threshold that gives each suppression "
        "of the EAS. The noise triggers are those that should be among the data that passes, at their simulated rate."
    )
    header = ("stage", "suppression", *THRESHOLD_COLUMNS, "excess", "data that passes", "noise triggers", "EAS")
    yield Table(caption, header, rows)


def draw_excess(axes: Axes, stage: str, found: Excess, **style: Any) -> None:
    if found.curve:
        draw_band(axes, [row.suppression for row in found.curve], [row.excess for row in found.curve], **style)
        highest = max(100, 10 ** np.ceil(np.log10(found.curve[-1].suppression)), axes.get_xlim()[1])
        axes.set(xscale="log", xlim=(1, highest))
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
    logit, probability = working_point_cells(found.point)
    at = f"at a suppression of {found.suppression:,.0f} (a logit of {logit}, or a probability of {probability})"
    caption = (
        f"The excess of data over simulated EAS in each run and cluster, {at}. All points are compared with the same "
        "simulated events, and so share a part of their error. Triangles are upper limits."
    )
    yield Plot("excess_by_run", caption, figure)
    cells = [(row.name, f"{row.excess:.2f}", row.data.as_counts()) for rows in groups.values() for row in rows]
    yield Table(f"The excess of each run and cluster, {at}", ("", "excess", "data"), cells, folded=True)
