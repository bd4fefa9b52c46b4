"""The neutrinos that the whole cascade keeps: at the model's own threshold, and as that of its last stage moves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import among
from gvdnn.evaluation.names import label_of, logit_of, style_of, triggers_of
from gvdnn.evaluation.selected import Selected, failing_unless
from gvdnn.evaluation.separation import CURVE, SampleSize, working_point_cells
from gvdnn.events.selection import REFERENCE
from gvdnn.events.table import Columns
from gvdnn.networks.veto import PENALTY
from gvdnn.pipeline.status import Status
from gvdnn.reports.estimates import THRESHOLD_COLUMNS, draw_band, threshold_cells
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, label_grid, panels
from gvdnn.samples.classes import EAS, SIGNALS
from gvdnn.statistics.estimates import UNKNOWN, Estimate, Proportion
from gvdnn.statistics.tails import Scores, WorkingPoint


@dataclass(frozen=True)
class Kept:
    """The neutrinos of one class that become candidates."""

    of_triggers: Estimate
    with_reference: Estimate  # the fraction of triggers that become candidates and have the reference selection
    recall: Estimate  # of the neutrinos that have the reference selection


@dataclass(frozen=True)
class CascadePoint:
    suppression: float
    point: WorkingPoint  # set on the EAS
    neutrinos: dict[str, Kept]


@dataclass(frozen=True)
class Cascade:
    selection: str  # the one that candidates need, on filtered hits
    has_veto: bool  # against flashes
    threshold: float
    suppression: Estimate  # at that threshold, as are the neutrinos
    neutrinos: dict[str, Kept]
    eas: SampleSize | None
    at_suppression: list[CascadePoint]
    curve: list[CascadePoint]


def measure(model: Evaluator) -> Cascade | None:
    if not model.last_stage:
        return None
    card = model.cards[model.last_stage]
    about = card.selection, card.architecture.veto, card.threshold.logit
    logit, signals = logit_of(model.last_stage), {name: s.rows for name, s in among(model.samples, *SIGNALS).items()}
    own = {name: _kept_at_own_threshold(rows) for name, rows in signals.items()}
    if EAS not in model.samples:
        return Cascade(*about, UNKNOWN, own, None, [], [])
    rows = model.samples[EAS].rows
    eas, scores = Selected.of(rows, logit, "reaches_last"), {name: _scores(s, logit) for name, s in signals.items()}

    def at(suppression: float) -> CascadePoint:
        point = eas.at_suppression(suppression)
        return CascadePoint(suppression, point, {name: Kept(*(s.at(point) for s in scores[name])) for name in scores})

    return Cascade(
        *about,
        candidates_per_reference(rows).inverse(),
        own,
        SampleSize(len(eas), eas.effective, len(rows.weight)),
        [at(suppression) for suppression in eas.needing_a_threshold(model.settings.suppressions)],
        [at(suppression) for suppression in eas.placed(CURVE)],
    )


def candidates_per_reference(rows: Columns) -> Estimate:
    """Estimate the number of candidates for each event with the reference selection, whichever stage stopped that."""
    rows = rows.only("status", "weight", "reference").take(rows.common | rows.reference)
    if not (reference := rows.weight[rows.reference].sum()):
        return UNKNOWN
    passing = Proportion.weighted(rows.status == Status.candidate, rows.weight)
    return passing.times(float(rows.weight.sum() / reference)).limit_if_zero()


def _kept_at_own_threshold(rows: Columns) -> Kept:
    candidate = rows.status == Status.candidate
    both = candidate & rows.reference
    of_triggers, with_reference = (Proportion.weighted(passed, rows.weight) for passed in (candidate, both))
    return Kept(of_triggers, with_reference, Proportion.weighted(both, rows.weight, rows.reference))


def _scores(rows: Columns, logit: str) -> tuple[Scores, Scores, Scores]:
    """Return the scores that give each field of `Kept`."""
    logits = failing_unless(rows.reaches_last, rows[logit])
    return (
        Scores(logits, rows.weight),
        Scores(failing_unless(rows.reference, logits), rows.weight),
        Scores(logits[rows.reference], rows.weight[rows.reference]),
    )


def blocks(found: Cascade | None) -> Iterator[Block]:
    if not found or not found.neutrinos:
        return
    if len(found.curve) > 1:
        yield _plot(found)
    own = ("own", *threshold_cells(found.threshold))
    rows = _rows(own, found.neutrinos, f"suppression {found.suppression:,.0f}" if found.eas else "")
    for row in found.at_suppression:
        assert found.eas
        heading = (f"{row.suppression:,.0f}", *working_point_cells(row.point))
        rows += _rows(heading, row.neutrinos, found.eas.basis(row.point))
        if row.point.needed:
            break
    kept = ("triggers kept", f"kept with {REFERENCE}", f"recall at {REFERENCE}")
    caption = (
        f"The neutrinos that pass the whole cascade, where candidates need {found.selection} on filtered hits. The "
        "first rows are at the model's own threshold. In the others, the last stage cuts where the EAS of this report "
        f"have the given suppression. The neutrinos kept are fractions of all triggers, counting either all candidates "
        f"or those with {REFERENCE}. The recall is that of the neutrinos with {REFERENCE}, as in the paper."
    )
    yield Table(caption, ("suppression", *THRESHOLD_COLUMNS, "class", *kept, "EAS"), rows)


def _rows(heading: tuple[str, ...], neutrinos: dict[str, Kept], eas: str) -> list[tuple[str, ...]]:
    rows = []
    for name, kept in neutrinos.items():
        fractions = (f"{fraction:.1%}" for fraction in (kept.of_triggers, kept.with_reference, kept.recall))
        rows.append((*heading, label_of(name), *fractions, eas))
        heading, eas = ("",) * len(heading), ""
    return rows


def _plot(found: Cascade) -> Plot:
    figure, axes = panels(1, len(found.neutrinos), height=3.4)
    suppressions = np.array([row.suppression for row in found.curve])
    decades = 10 ** np.floor(np.log10(suppressions[0])), 10 ** np.ceil(np.log10(suppressions[-1]))
    for panel, (name, own) in zip(axes, found.neutrinos.items(), strict=True):
        curve, style = [row.neutrinos[name] for row in found.curve], style_of(name)
        draw_band(panel, suppressions, [kept.of_triggers for kept in curve], **style)
        if found.selection != str(REFERENCE):
            style = {"color": GREY, "label": f"only the candidates with {REFERENCE}"}
            draw_band(panel, suppressions, [kept.with_reference for kept in curve], **style)
        panel.axhline(own.of_triggers.value, color=GREY, linestyle="--", linewidth=1.2, label="the model's threshold")
        panel.set(xscale="log", xlim=decades, ylabel=f"fraction of {triggers_of(name)} kept", ylim=(0, None))
        panel.tick_params(which="minor", labelbottom=False)
    label_grid(figure, x="suppression of EAS by the whole cascade")
    caption = (
        "The fraction of neutrino triggers that become candidates, as the threshold of the last stage rises. "
        f"Candidates need {found.selection} on filtered hits. The curves start at the suppression that the earlier "
        "cuts give alone, and end where the EAS of this report run out."
    )
    if found.has_veto:
        caption += f" The veto against flashes lowers a logit by {PENALTY:g}, so the lowest thresholds undo it."
    return Plot("cascade", caption, figure)
