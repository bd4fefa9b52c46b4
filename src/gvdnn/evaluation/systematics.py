"""How the fake rate and the efficiency move when Monte Carlo is distorted: in scans, and within a calibration's errors.

Every variation distorts the same events with the same random numbers, and thresholds stay where they were.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from gvdnn.core.console import progress
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.names import CANDIDATE, logit_of, selection_flag, stage_label
from gvdnn.events.calibration import Calibration, distorted
from gvdnn.events.distortions import EFFECTS, Distortions, lacking
from gvdnn.events.table import Array, Columns, Events
from gvdnn.io.part import CHUNK_EVENTS
from gvdnn.pipeline.kinds import NOISE_FILTER, STAGE_KINDS
from gvdnn.pipeline.status import Status
from gvdnn.reports.estimates import draw_points, percent
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, label_grid, panel_grid
from gvdnn.samples.classes import EAS, SIGNALS
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.tails import Scores
from gvdnn.statistics.thresholds import passes

STEP = 3.0  # errors; the shift from one alone would be lost among the few events that cross a threshold by chance
SIDES = {"fakes": "fake rate", "efficiency": "efficiency"}

Value = TypeVar("Value")


@dataclass(frozen=True)
class Sides(Generic[Value]):
    fakes: Value  # of EAS, or of noise hits
    efficiency: Value  # for neutrinos, or for signal hits

    def items(self) -> list[tuple[str, Value]]:
        return [("fakes", self.fakes), ("efficiency", self.efficiency)]


Response = dict[str, Sides[Proportion]]  # by stage, and for `CANDIDATE`


@dataclass(frozen=True)
class Scan:
    nominal: float
    strengths: list[float]
    responses: list[Response]


@dataclass(frozen=True)
class Systematics:
    selection: str  # on true hits, of the events that are followed
    suppression: float  # at which the last stage alone is followed
    nominal: Response
    band: dict[str, Sides[float]]  # one error of the calibration
    scans: dict[str, Scan]
    left_out: dict[str, list[str]]  # the hit columns that each distortion lacks


def measure(model: Evaluator) -> Systematics | None:
    settings, calibration = model.settings.systematics, model.calibration
    samples = {name: events for name, kept in model.undistorted.items() if len(events := kept.events())}
    if EAS not in samples or len(samples) < 2:
        return None
    events = Events.concatenate([_weighted(events, name) for name, events in samples.items()])
    nominal = {name: effect.neutral for name, effect in EFFECTS.items()} | (calibration.values if calibration else {})
    left_out = lacking(settings.scanned, events)
    scanned = {name: points for name, points in settings.scanned.items() if name not in left_out}
    shifted = list(_shifted(calibration)) if calibration else []

    with progress("systematics", len(shifted) + sum(map(len, scanned.values())), "variations", leave=False) as bar:
        rows = _judged(model, events, nominal)
        thresholds = _thresholds(model, rows)
        centre = _response(model, rows, thresholds)

        def at(changes: dict[str, float]) -> Response:
            bar.update()
            if nominal | changes == nominal:
                return centre
            return _response(model, _judged(model, events, nominal | changes), thresholds)

        band = _band(centre, [at(strengths) for strengths in shifted]) if shifted else {}
        scans = {name: Scan(nominal[name], xs, [at({name: x}) for x in xs]) for name, xs in scanned.items()}
    return Systematics(str(model.followed), settings.suppression, centre, band, scans, left_out)


def _weighted(events: Events, name: str) -> Events:
    weight = events.rows.weight / (events.rows.weight.sum(dtype=np.float64) or 1)
    return events.with_rows(weight=weight, neutrino=np.full(len(events), name in SIGNALS))


def _shifted(calibration: Calibration) -> Iterator[dict[str, float]]:
    """Yield independent moves of `STEP` errors, whose squares add up to the covariance."""
    values, errors = np.array([(s.value, s.error) for s in calibration.strengths.values()]).T
    variances, axes = np.linalg.eigh(calibration.correlation)
    # The symmetric root keeps each move close to one distortion, and upwards, away from the limit at 0.
    for move in (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T * errors:
        if move.any():
            yield Distortions.within_limits(dict(zip(calibration.strengths, values + STEP * move, strict=True)))


def _judged(model: Evaluator, events: Events, strengths: dict[str, float]) -> Columns:
    """Return a row for each distorted event. A logit is NaN where the event lacks its stage's selection."""
    parts = []
    for chunk in events.chunks(CHUNK_EVENTS):
        chunk = model.judge(distorted(chunk, strengths))
        rows, signal, kept = chunk.rows.only("weight", "neutrino", "status"), chunk.hits.signal, model.kept_hits(chunk)
        for stage in model.event_stages:
            selected = chunk.rows[selection_flag(stage)] if STAGE_KINDS[stage].filtered else True
            rows[stage] = np.where(selected, chunk.rows[logit_of(stage)], np.nan)
        hits = {"noise": ~signal, "noise_kept": ~signal & kept, "light": signal, "light_kept": signal & kept}
        parts.append(Columns(rows, **{name: chunk.count(which) for name, which in hits.items()}))
    return Columns.concatenate(parts)


def _thresholds(model: Evaluator, rows: Columns) -> dict[str, float]:
    """Return each stage's threshold. Too few EAS pass the last one, so a looser one takes its place, if any."""
    thresholds = {stage: model.cards[stage].threshold.logit for stage in model.event_stages}
    if last := model.last_stage:
        del thresholds[last]
        if (eas := ~rows.neutrino & np.isfinite(rows[last])).any():
            point = Scores(rows[last][eas], rows.weight[eas]).working_point(1 / model.settings.systematics.suppression)
            if not point.needed:
                thresholds[last] = point.threshold
    return thresholds


def _response(model: Evaluator, rows: Columns, thresholds: dict[str, float]) -> Response:
    def sides(passed: Array) -> Sides[Proportion]:
        return Sides(*(Proportion.weighted(passed[own], rows.weight[own]) for own in (~rows.neutrino, rows.neutrino)))

    response = {}
    for stage in model.cards:
        if stage in thresholds:
            response[stage] = sides(passes(rows[stage], thresholds[stage]))
        elif stage == NOISE_FILTER:
            fakes = Proportion.weighted(rows.noise_kept, rows.weight, rows.noise)
            response[stage] = Sides(fakes, Proportion.weighted(rows.light_kept, rows.weight, rows.light))
    if model.last_stage:
        response[CANDIDATE] = sides(rows.status == Status.candidate)
    return response


def _band(centre: Response, shifted: list[Response]) -> dict[str, Sides[float]]:
    band = {}
    for cut in centre:
        values = np.array([[share.value or 0 for _, share in response[cut].items()] for response in (centre, *shifted)])
        band[cut] = Sides(*(np.linalg.norm(values[1:] - values[0], axis=0) / STEP).tolist())
    return band


def blocks(found: Systematics | None) -> Iterator[Block]:
    if not found:
        return
    yield (
        f"The fake rate is the fraction of EAS that pass, and the efficiency that of neutrinos, among the events with "
        f"{found.selection} on true hits. For the noise filter they are the fractions of noise hits and of signal hits "
        "that it keeps. Each stage cuts at its own threshold, except that the last stage alone cuts where it "
        f"suppresses the nominal EAS {found.suppression:,.0f}-fold, if there are enough of them."
    )
    rows = [
        (
            stage_label(cut),
            SIDES[side],
            percent(share),
            f"± {100 * error:.2g}%" if share.passed else "unknown",
            share.as_counts(),
        )
        for cut, band in found.band.items()
        for (side, share), (_, error) in zip(found.nominal[cut].items(), band.items(), strict=True)
    ]
    caption = (
        "The fake rate and the efficiency on calibrated Monte Carlo, each with its statistical interval, and with "
        "the shift that one error of the calibration causes."
    )
    yield Table(caption, ("stage", "", "fraction", "calibration", "passed"), rows)
    if found.scans:
        yield from (_scan_plot(found.scans, side) for side in SIDES)
    for name, columns in found.left_out.items():
        yield f"{name} is not scanned: the hits of Monte Carlo lack {' and '.join(columns)}."


def _scan_plot(scans: dict[str, Scan], side: str) -> Plot:
    figure, axes = panel_grid(len(scans), height=2.8, sharey=True)
    for panel, (name, scan) in zip(axes, scans.items(), strict=True):
        for number, cut in enumerate(scan.responses[0]):
            fractions = [dict(response[cut].items())[side].limit_if_zero() for response in scan.responses]
            draw_points(panel, scan.strengths, fractions, fmt="o-", color=f"C{number}", label=stage_label(cut))
        panel.axvline(scan.nominal, color=GREY, linewidth=1, linestyle=":")
        panel.set(xlabel=name, yscale="log" if side == "fakes" else "linear")
    label_grid(figure, y=SIDES[side])
    caption = (
        f"The {SIDES[side]} as each distortion of Monte Carlo is scanned, with the others at their nominal values, "
        "which are dotted. A distortion whose name has no unit is a factor or a fraction. Triangles are upper limits."
    )
    return Plot(f"scan_{side}", caption, figure)
