"""How fakes and efficiency move when Monte Carlo is distorted: in scans, and within a calibration's errors.

Every variation distorts the same events with the same random numbers, and thresholds stay where they were.
"""

from collections.abc import Iterator

import numpy as np

from gvdnn.core.console import progress
from gvdnn.evaluation.drawing import STAGE_LABELS, counts, draw_points, percent
from gvdnn.evaluation.study import BRIGHT, Metrics, Study
from gvdnn.events.calibration import Calibration, distorted
from gvdnn.events.distortions import EFFECTS, Distortions, lacking
from gvdnn.events.table import Columns, Events
from gvdnn.io.part import CHUNK_EVENTS
from gvdnn.pipeline.status import Status
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, panels
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.tails import Scores
from gvdnn.statistics.thresholds import passes

STEP = 3.0  # errors; the shift from one alone would be lost among the few events that cross a threshold by chance
CUTS = STAGE_LABELS | {"candidate": "all three"}
SIDES = {"fakes": "fake rate", "efficiency": "efficiency"}
COLUMNS = 3

Response = dict[str, dict[str, Proportion]]  # by cut, and then by side


def measure(study: Study) -> Metrics:
    settings, calibration = study.evaluation.systematics, study.calibration
    samples = {name: events for name, kept in study.undistorted.items() if len(events := kept.events())}
    if "eas" not in samples or len(samples) < 2:
        return {}
    events = Events.concatenate([_weighted(events, name) for name, events in samples.items()])
    nominal = calibration.values if calibration else {}
    left_out = lacking(settings.scanned, events)
    scans = {name: points for name, points in settings.scanned.items() if name not in left_out}
    shifted = list(_shifted(calibration)) if calibration else []

    with progress("systematics", 1 + len(shifted) + sum(map(len, scans.values())), "variations", leave=False) as bar:
        rows, threshold = _judged(study, events, nominal), None
        if "nu_selection" in study.cards and (eas := ~rows.neutrino & rows.selected).any():
            point = Scores(rows.nu_logit[eas], rows.weight[eas]).working_point(1 / settings.suppression)
            threshold = None if point.needed else point.threshold
        centre = _response(study, rows, threshold)

        def at(strengths: dict[str, float]) -> Response:
            bar.update()
            return _response(study, _judged(study, events, nominal | strengths), threshold)

        return {
            "suppression": settings.suppression,
            "nominal": centre,
            "band": _band(centre, [at(strengths) for strengths in shifted]) if shifted else {},
            "scans": {
                name: {
                    "nominal": nominal.get(name, EFFECTS[name].neutral),
                    "strengths": points,
                    "responses": [at({name: point}) for point in points],
                }
                for name, points in scans.items()
            },
            "left_out": left_out,
        }


def _weighted(events: Events, name: str) -> Events:
    weight = events.rows.weight / (events.rows.weight.sum(dtype=np.float64) or 1)
    return events.with_rows(weight=weight, neutrino=np.full(len(events), name != "eas"))


def _shifted(calibration: Calibration) -> Iterator[dict[str, float]]:
    """Independent moves of `STEP` errors, whose squares add up to the covariance."""
    values, errors = np.array([(s.value, s.error) for s in calibration.strengths.values()]).T
    variances, axes = np.linalg.eigh(calibration.correlation)
    # The symmetric root keeps each move close to one distortion, and upwards, away from the limit at 0.
    for move in (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T * errors:
        if move.any():
            yield Distortions.within_limits(dict(zip(calibration.strengths, values + STEP * move, strict=True)))


def _judged(study: Study, events: Events, strengths: dict[str, float]) -> Columns:
    parts = []
    for rows in np.array_split(np.arange(len(events)), len(events) // CHUNK_EVENTS + 1):
        chunk = study.judged(distorted(events.take(rows), strengths))
        signal = chunk.hits.signal
        kept = study.signal(chunk) if "noise_filter" in study.cards else signal
        hits = {"noise": ~signal, "noise_kept": ~signal & kept, "light": signal, "light_kept": signal & kept}
        own = chunk.rows.only("weight", "neutrino", "status", "eas_logit", "nu_logit")
        parts.append(Columns(own, selected=chunk.rows.common, **{name: chunk.count(hits[name]) for name in hits}))
    return Columns.concatenate(parts)


def _response(study: Study, rows: Columns, threshold: float | None) -> Response:
    passed = {}
    if first := study.cards.get("eas_suppression"):
        passed["eas_suppression"] = passes(rows.eas_logit, first.threshold.logit)
    if threshold is not None:
        passed["nu_selection"] = rows.selected & passes(rows.nu_logit, threshold)
    if "nu_selection" in study.cards:
        passed["candidate"] = rows.status == Status.candidate
    sides = dict(zip(SIDES, (~rows.neutrino, rows.neutrino), strict=True))
    response = {
        cut: {side: Proportion.weighted(which[own], rows.weight[own]) for side, own in sides.items()}
        for cut, which in passed.items()
    }
    if "noise_filter" in study.cards:
        response["noise_filter"] = {
            side: Proportion.weighted(rows[f"{hits}_kept"], rows.weight, rows[hits])
            for side, hits in zip(SIDES, ("noise", "light"), strict=True)
        }
    return {cut: response[cut] for cut in CUTS if cut in response}


def _band(centre: Response, shifted: list[Response]) -> dict[str, dict[str, float]]:
    def error(cut: str, side: str) -> float:
        shares = np.array([response[cut][side].value or 0 for response in (centre, *shifted)])
        return float(np.linalg.norm(shares[1:] - shares[0]) / STEP)

    return {cut: {side: error(cut, side) for side in SIDES} for cut in centre}


def blocks(metrics: Metrics) -> Iterator[Block]:
    if not metrics:
        return
    yield (
        f"These are shares of the events that pass {BRIGHT} on true hits, and for the noise filter of their noise and "
        "signal hits. Each stage cuts at its own threshold, except that the neutrino selection alone cuts where it "
        f"suppresses the nominal EAS {metrics['suppression']:,.0f}-fold, if there are enough of them."
    )
    rows = []
    for cut, band in metrics["band"].items():
        for side, share in metrics["nominal"][cut].items():
            error = f"± {100 * band[side]:.2g}%" if share.passed else "unknown"
            rows.append((CUTS[cut], SIDES[side], percent(share), error, counts(share)))
    caption = "On calibrated Monte Carlo: the statistical interval, and the band of one error of the calibration."
    yield Table(caption, ("stage", "", "share", "calibration", "passed"), rows)
    if metrics["scans"]:
        yield from (_scan_picture(metrics, side) for side in SIDES)
    for name, columns in metrics["left_out"].items():
        yield f"{name} is not scanned: the hits of Monte Carlo lack {' and '.join(columns)}."


def _scan_picture(metrics: Metrics, side: str) -> Plot:
    scans = metrics["scans"]
    columns = min(len(scans), COLUMNS)
    figure, axes = panels(-(-len(scans) // columns), columns, height=2.8, sharey=True)
    for panel, (name, scan) in zip(axes, scans.items(), strict=False):
        for number, cut in enumerate(CUTS):
            points = [
                (x, at[cut][side]) for x, at in zip(scan["strengths"], scan["responses"], strict=True) if cut in at
            ]
            if shown := [(x, share) for x, share in points if share.passed]:
                draw_points(panel, *zip(*shown, strict=True), fmt="o-", color=f"C{number}", label=CUTS[cut])
        panel.axvline(scan["nominal"], color=GREY, linewidth=1, linestyle=":")
        panel.set(xlabel=name, yscale="log" if side == "fakes" else "linear")
    for first in axes[::columns]:
        first.set_ylabel(SIDES[side])
    legend = {label: handle for panel in axes for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=4)
    for unused in axes[len(scans) :]:
        unused.remove()
    caption = f"The {SIDES[side]} as each distortion is scanned, with the others at their nominal, dotted values."
    return Plot(f"scan_{side}", caption + " Points where nothing passed are left out.", figure)
