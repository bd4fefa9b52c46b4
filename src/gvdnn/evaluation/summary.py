"""The first screen, and several models side by side. Nothing here depends on the scale of a model's logits."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from gvdnn.evaluation.adaptation import BLIND
from gvdnn.evaluation.agreement import QUANTITIES, draw_excess
from gvdnn.evaluation.drawing import LABELS, STAGE_LABELS, add_legend, counts
from gvdnn.evaluation.separation import draw_curve, needs
from gvdnn.evaluation.study import Metrics
from gvdnn.reports.page import Block, Headline, Plot, Table
from gvdnn.reports.style import literal, panels
from gvdnn.statistics.estimates import CONFIDENCE

FIRM_RECALL = 5  # effective EAS above a threshold, for the recall there to lead the report
FIRM_EXCESS = 15  # and for the excess: so many EAS, and so many measured events to be expected
GOOD, SURE, ALIKE = "How good is it?", "How sure is that?", "Does data look like MC?"


def headlines(models: dict[str, Metrics]) -> Iterator[Headline]:
    for name, metrics in models.items():
        for headline in (*_performance(metrics, models), _likeness(metrics, models)):
            yield replace(headline, question=f"{name}: {headline.question}") if len(models) > 1 else headline


def _leading(own: list[Metrics], rivals: list[list[Metrics]], firm: Callable[[Metrics], bool]) -> Metrics | None:
    """The tightest working point that is `firm` for every model, or else the loosest that can be placed at all."""
    weak = {row["suppression"] for points in rivals for row in points if row["point"].needed or not firm(row)}
    placed = [row for row in own if not row["point"].needed]
    return next(iter([row for row in reversed(placed) if row["suppression"] not in weak] or placed), None)


def _firm_recall(row: Metrics) -> bool:
    return bool(round(row["point"].effective) >= FIRM_RECALL)


def _firm_excess(row: Metrics) -> bool:
    """By the sizes of the samples alone: to choose by the result would find an excess in any data."""
    return bool(min(row["point"].effective, row["data"].total / row["suppression"]) >= FIRM_EXCESS)


def _performance(metrics: Metrics, models: dict[str, Metrics]) -> tuple[Headline, Headline]:
    for stage, numbers in reversed(metrics["separation"].items()):
        rivals = [m["separation"][stage]["at_suppression"] for m in models.values() if stage in m["separation"]]
        if row := _leading(numbers["at_suppression"], rivals, _firm_recall):
            recall, flows = row["recall"], metrics["cut_flow"]["flows"]
            finals = {name: [*flow.values()][-1] for name, flow in flows.items()}
            kept = [f"{finals[name].value or 0:.1%} of {name}" for name in ("nu_atm", "nu_cosm") if name in finals]
            detail = (
                f"of neutrinos at {row['suppression']:,.0f}-fold EAS suppression in {stage}, after "
                f"{numbers['selection']}. From the trigger, the model's own thresholds keep {' and '.join(kept)}, "
                f"and suppress EAS {finals['eas'].as_suppression()}."
            )
            basis = f"is the {CONFIDENCE:.0%} interval. {counts(row['point'].passing)} EAS set the threshold."
            if (last := numbers["at_suppression"][-1])["point"].needed:
                basis += f" A claim of {last['suppression']:,.0f}-fold {needs(last, numbers['eas'])}."
            if band := metrics["systematics"].get("band", {}).get("candidate"):
                basis += f" The calibration's errors move the share of neutrinos kept by ± {band['efficiency']:.1%}."
            sure = Headline(SURE, f"{recall.low:.1%} to {recall.high:.1%}", basis)
            return Headline(GOOD, f"{recall.value:.1%} recall", detail), sure
    if classes := metrics["noise_filter"].get("classes"):
        name = min(classes, key=lambda name: classes[name]["at_half"]["recall"].value or 0)
        precision, recall = (classes[name]["at_half"][kind] for kind in ("precision", "recall"))
        detail = f"at a threshold of 0.5 in {LABELS[name]}, the worst class. The precision is {precision}."
        basis = f"is the {CONFIDENCE:.0%} interval, from {recall.total:,} hits in {classes[name]['events']:,} events."
        sure = Headline(SURE, f"{recall.low:.1%} to {recall.high:.1%}", basis)
        return Headline(GOOD, f"{recall.value or 0:.1%} hit recall", detail), sure
    lack = "Too few selected EAS and neutrinos for any working point."
    return Headline(GOOD, "Unknown", lack), Headline(SURE, "Not at all", "The cut flow below has the counts.")


def _likeness(metrics: Metrics, models: dict[str, Metrics]) -> Headline:
    differs, details, answer = False, [], ""
    for stage, numbers in [*metrics["agreement"]["excess"].items()][-1:]:
        rivals = [m["agreement"]["excess"].get(stage, numbers)["points"] for m in models.values()]
        if row := _leading(numbers["points"], rivals, _firm_excess):
            excess = row["excess"]
            differs, answer = not excess.low <= 1 <= excess.high, f": excess {excess.value:.1f}"
            details.append(
                f"At {row['suppression']:,.0f}-fold suppression, data passes {excess:.2f} times as often as EAS."
            )
    if probes := metrics["adaptation"]["probes"]:
        stage = max(probes, key=lambda stage: probes[stage]["probe_auc"].value)
        auc = probes[stage]["probe_auc"]
        answer = answer if differs or (answer and auc.low <= BLIND) else f": probe AUC {auc.value:.2f}"
        differs |= auc.low > BLIND
        details.append(f"A fresh probe tells them apart with an AUC of up to {auc:.2f}, in the {STAGE_LABELS[stage]}.")
    if not details:
        return Headline(ALIKE, "Unknown", "It takes enough selected events in both data.exp and data.eas.")
    return Headline(ALIKE, ("No" if differs else "Within errors") + answer, " ".join(details))


def comparable(metrics: Metrics) -> dict[str, str]:
    """A model's figures at fixed working points, by name."""
    figures = {}
    for stage, numbers in metrics["separation"].items():
        for row in (row for row in numbers["at_suppression"] if not row["point"].needed):
            figures[f"{STAGE_LABELS[stage]}: recall at {row['suppression']:,.0f}-fold"] = f"{row['recall']:.2%}"
    for name, numbers in metrics["noise_filter"].get("classes", {}).items():
        if shares := numbers["scan_fit"].get("at_its_recall"):
            figures[f"noise filter: precision in {LABELS[name]}, at scan-fit's recall"] = str(shares["precision"])
    for stage, numbers in metrics["agreement"]["excess"].items():
        for row in (row for row in numbers["points"] if not row["point"].needed):
            figures[f"{STAGE_LABELS[stage]}: excess at {row['suppression']:,.0f}-fold"] = f"{row['excess']:.2f}"
    for quantity, found in metrics["agreement"]["distributions"]["common"].items():
        if "kolmogorov" in found:
            figures[f"Kolmogorov distance: {QUANTITIES[quantity]}"] = f"{found['kolmogorov']:.4f}"
    for stage, found in metrics["adaptation"]["probes"].items():
        figures[f"{STAGE_LABELS[stage]}: AUC of a fresh probe"] = f"{found['probe_auc']:.3f}"
    for name, share in metrics["adaptation"].get("truth", {}).get("pseudo_data", {}).items():
        if "recall at a suppression" in name:
            figures[f"{name}, in pseudo-data"] = f"{share:.2%}"
    return figures


def side_by_side(models: dict[str, Metrics]) -> Iterator[Block]:
    figure, (curves, excesses) = panels(1, 2, height=3.4)
    present = [stage for stage in STAGE_LABELS if any(stage in metrics["separation"] for metrics in models.values())]
    for stage in present[-1:]:
        for number, (name, metrics) in enumerate(models.items()):
            style = {"label": literal(name), "color": f"C{number}"}
            if metrics["separation"].get(stage, {}).get("curve"):
                draw_curve(curves, stage, metrics["separation"][stage], **style)
            if stage in metrics["agreement"]["excess"]:
                draw_excess(excesses, stage, metrics["agreement"]["excess"][stage], **style)
        add_legend(curves, loc="lower left")
        add_legend(excesses, loc="upper left")
        yield Plot("side_by_side", "The last event stage of each model, on the same events.", figure)
    columns = [comparable(metrics) for metrics in models.values()]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [(name, *(column.get(name, "") for column in columns)) for name in names]
    caption = "At fixed working points. The models share their events, so their errors are correlated."
    yield Table(caption, ("", *models), rows)
