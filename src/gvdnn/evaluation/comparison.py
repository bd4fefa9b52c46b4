"""A model's closing figures, and several models side by side. None of them depends on the scale of the logits."""

from collections.abc import Iterator
from typing import NamedTuple

from gvdnn.evaluation.agreement import draw_excess
from gvdnn.evaluation.names import label_of, stage_label, triggers_of
from gvdnn.evaluation.results import ModelResults
from gvdnn.evaluation.separation import draw_curve
from gvdnn.pipeline.kinds import in_cascade_order
from gvdnn.reports.estimates import as_number, percent
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import legend_above, literal, panels, say_if_empty
from gvdnn.statistics.cut_flow import at_the_end
from gvdnn.statistics.estimates import Estimate


class ClosingFigure(NamedTuple):
    name: str
    text: str
    value: float | None
    low: float | None = None
    high: float | None = None


def _figure(name: str, text: str, estimate: Estimate) -> ClosingFigure:
    return ClosingFigure(name, text, estimate.value, estimate.low, estimate.high)


def closing_figures(found: ModelResults) -> Iterator[ClosingFigure]:
    if per_day := found.cut_flow.per_day:
        for name, events in (("neutrinos", per_day.neutrinos), ("false candidates", per_day.background)):
            yield _figure(f"own thresholds: {name} a day", as_number(events), events)
    for name, flow in found.cut_flow.flows.items():
        passing = at_the_end(flow)
        yield _figure(f"own thresholds: {triggers_of(name)} that pass", percent(passing), passing)
    for working in found.cascade.at_suppression if found.cascade else ():
        for name, kept in working.neutrinos.items():
            if not working.point.needed:
                label = f"whole cascade: {triggers_of(name)} kept at {working.suppression:,.0f}-fold"
                yield _figure(label, percent(kept.of_triggers), kept.of_triggers)
    for stage, separation in found.separation.items():
        for at in separation.at_suppression:
            if not at.point.needed:
                yield _figure(
                    f"{stage_label(stage)}: recall at {at.suppression:,.0f}-fold", percent(at.recall), at.recall
                )
    for name, own in found.noise_filter.classes.items() if found.noise_filter else ():
        if fractions := own.scan_fit.at_its_recall:
            label = f"noise filter: precision in {label_of(name)}, at scan-fit's recall"
            yield _figure(label, percent(fractions.precision), fractions.precision)
    for stage, excess in found.agreement.excess.items():
        for row in excess.points:
            if not row.point.needed:
                label = f"{stage_label(stage)}: excess at {row.suppression:,.0f}-fold"
                yield _figure(label, f"{row.excess:.2f}", row.excess)
    for one in found.agreement.distributions["common"].values():
        if one.kolmogorov is not None:
            yield ClosingFigure(f"Kolmogorov distance: {one.label}", f"{one.kolmogorov:.4f}", one.kolmogorov)
    for stage, probe in found.adaptation.probes.items():
        yield _figure(f"{stage_label(stage)}: AUC of a fresh probe", f"{probe.probe_auc:.3f}", probe.probe_auc)
    for name, recall in found.adaptation.truth.pseudo_data.recalls.items() if found.adaptation.truth else ():
        yield _figure(f"{name}, in pseudo-data", percent(recall), recall)


def side_by_side(models: dict[str, ModelResults]) -> Iterator[Block]:
    if stages := in_cascade_order(stage for found in models.values() for stage in found.separation):
        figure, (curves, excesses) = panels(1, 2, height=3.6)
        for number, (name, found) in enumerate(models.items()):
            style = {"label": literal(name), "color": f"C{number}"}
            if (separation := found.separation.get(stages[-1])) and separation.curve:
                draw_curve(curves, stages[-1], separation, **style)
            if excess := found.agreement.excess.get(stages[-1]):
                draw_excess(excesses, stages[-1], excess, **style)
        say_if_empty(curves)
        say_if_empty(excesses)
        legend_above(figure, columns=3)
        caption = (
            f"The {stage_label(stages[-1])} of each model, on the same events. The left panel has its suppression of "
            "EAS against its recall of neutrinos, and the right one its excess of data over simulated EAS."
        )
        yield Plot("side_by_side", caption, figure)
    columns = [{figure.name: figure.text for figure in closing_figures(found)} for found in models.values()]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [(name, *(column.get(name, "") for column in columns)) for name in names]
    caption = (
        "The models at their own thresholds, and at fixed working points. All were given the same events, so their "
        "errors are correlated."
    )
    yield Table(caption, ("", *models), rows)
