"""The candidates in the measured events, and what the model makes of candidates that others have found."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import pearsonr

from gvdnn.evaluation.display import event_display
from gvdnn.evaluation.drawing import STAGE_LABELS, add_legend, as_sample
from gvdnn.evaluation.study import LOGITS, NUMBERS, TEXTS, Metrics, Study
from gvdnn.events.prepare import prepare
from gvdnn.events.table import FEATURES, Events
from gvdnn.pipeline.status import Status
from gvdnn.reconstruction.track_fit import angles_of, fit_tracks
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, panels

PAIR_BUDGET = 5e7  # of hits, over all trials on one event: every hit is tried up to 368 hits


def measure(study: Study) -> Metrics:
    metrics: Metrics = {}
    if "nu_selection" in study.cards and "exp" in study.samples:
        tally = study.samples["exp"]
        metrics["measured"] = _listing(study, tally.listed.events(), study.evaluation.sheets)
        metrics["total"] = np.sum(tally.rows.status == Status.candidate)
    if "known" in study.samples:
        tally = study.samples["known"]
        metrics["known"] = _listing(study, tally.listed.events(), sheets=0)
        metrics["known_logits"] = {
            stage: {"threshold": study.cards[stage].threshold.logit, "histogram": np.histogram(logits, 30)}
            for stage in study.event_stages
            if len(logits := tally.rows[LOGITS[stage]][np.isfinite(tally.rows[LOGITS[stage]])].astype(float))
        }
    return metrics


def _listing(study: Study, events: Events, sheets: int) -> list[Metrics]:
    if not len(events):
        return []
    signal = study.signal(events) if "noise_filter" in study.cards else np.zeros(events.offsets[-1], bool)
    events = events.with_hits(kept=signal)
    tracks = fit_tracks(events.keep_hits(signal))
    listing = []
    for number, (track, zenith, azimuth) in enumerate(zip(tracks, *angles_of(tracks), strict=True)):
        event = events.take(np.array([number]))
        row = {name: column[0] for name, column in event.rows.only(*TEXTS, *NUMBERS, *LOGITS.values()).items()}
        row |= {name: event.rows[name][0] for name in ("n_signal_hits", "n_signal_strings")}
        row |= {"status": Status(event.rows.status[0]).name, "zenith": zenith, "azimuth": azimuth}
        row |= {"time": _time_stamp(event), "r2": r_squared(event.keep_hits(event.hits.kept))}
        if number < sheets:
            hits = event.hits.only(*FEATURES, "string", "logit", "kept")
            row |= {"without_one_hit": without_one_hit(study, event), "track": track, "hits": hits}
        listing.append(row)
    return listing


def _time_stamp(event: Events) -> str | None:
    time = event.rows.time_ns[0]
    return f"{np.datetime64(int(time), 'ns')}Z" if time >= 0 else None


def r_squared(event: Events) -> float | None:
    """Of time against depth. It is near 1 for a steep track, and small for a cascade, a bundle or a level track."""
    t, z = event.hits.t.astype(float), event.hits.z.astype(float)
    return float(pearsonr(t, z).statistic ** 2) if len(t) > 2 and np.ptp(t) > 0.01 and np.ptp(z) > 0.01 else None


def without_one_hit(study: Study, event: Events) -> Metrics:
    """The whole cascade again, without each hit in turn. Of a large event, the hits with the highest logits."""
    n_hits = len(event.hits.t)
    removed = np.argsort(-event.hits.logit)[: max(int(PAIR_BUDGET / n_hits**2), 1)]
    copies = Events(event.offsets, event.hits.only(*FEATURES, "string"), event.rows.only("key")).take(0 * removed)
    copies = copies.keep_hits(copies.hit_numbers() != copies.per_hit(removed))
    verdicts = study.pipeline.judge(prepare(copies), cascade=False)
    return {
        "hits": n_hits,
        "tried": len(removed),
        "overturning": np.sort(removed[verdicts.status != Status.candidate]),
        "lowest_nu_logit": np.fmin.reduce(verdicts.rows.nu_logit),
    }


def blocks(metrics: Metrics) -> Iterator[Block]:
    if "known" in metrics:
        yield from _known(metrics)
    if "measured" not in metrics:
        return
    listing = metrics["measured"]
    sheets = sum("hits" in row for row in listing)
    more = f" The highest {len(listing):,} are listed, and {sheets:,} have a sheet." * int(sheets < metrics["total"])
    yield f"Candidates among the evaluated data: {metrics['total']:,}.{more}"
    yield _table("Candidates in the data, from the highest logit down", listing, folded=len(listing) > 10)
    for number, row in enumerate(listing, 1):
        if "hits" in row:
            yield Plot(f"candidate_{number}", _sheet(number, row), event_display(row))


def _where(row: Metrics) -> str:
    parts = [row["source"] or "simulator", *(f"{name} {row[name]}" for name in ("entry", "cluster") if row[name] >= 0)]
    parts += [
        f"{label} {row[name]}" for name, label in (("event_id", "id"), ("origin", "truly")) if row[name] is not None
    ]
    return ", ".join(parts)


def _number(value: float | None, spec: str) -> str:
    return "" if value is None or np.isnan(value) else f"{value:{spec}}"


def _table(caption: str, listing: list[Metrics], folded: bool) -> Table:
    header = ("", "status", "EAS logit", "nu logit", "hits", "strings", "zenith", "azimuth", "r²", "time", "event")
    rows = [
        (
            number,
            row["status"],
            *(_number(row[name], ".2f") for name in LOGITS.values()),
            *(row[name] if row[name] >= 0 else "" for name in ("n_signal_hits", "n_signal_strings")),
            *(_number(row[name], ".1f") for name in ("zenith", "azimuth")),
            _number(row["r2"], ".2f"),
            row["time"] or "",
            _where(row),
        )
        for number, row in enumerate(listing, 1)
    ]
    return Table(caption, header, rows, folded)


def _sheet(number: int, row: Metrics) -> str:
    trial = row["without_one_hit"]
    tried = f"its {trial['hits']} hits" if trial["tried"] == trial["hits"] else f"the {trial['tried']} hits tried"
    if len(trial["overturning"]):
        stability = f"Removing one hit overturns it for {len(trial['overturning'])} of {tried}, which are ringed."
    else:
        stability = (
            f"It stays a candidate without any one of {tried}, at a logit of {trial['lowest_nu_logit']:.2f} or more."
        )
    logits = [f"{STAGE_LABELS[s]} {row[name]:.2f}" for s, name in LOGITS.items() if np.isfinite(row[name])]
    return (
        f"Candidate {number}: {_where(row)}; {row['time'] or 'no time stamp'}. Logits: {', '.join(logits)}. "
        f"{row['n_signal_hits']} signal hits on {row['n_signal_strings']} strings. The fitted track moves to zenith "
        f"{row['zenith']:.1f}° ({'up' if row['zenith'] < 90 else 'down'}-going) and azimuth {row['azimuth']:.1f}°. "
        f"r² of time against depth: {_number(row['r2'], '.2f') or 'none'}. {stability}"
    )


def _known(metrics: Metrics) -> Iterator[Block]:
    if stages := metrics["known_logits"]:
        figure, axes = panels(1, len(stages), height=2.8)
        for panel, (stage, found) in zip(axes, stages.items(), strict=True):
            panel.stairs(*found["histogram"], **as_sample("known"))
            panel.axvline(found["threshold"], color=GREY, linestyle="--", label="the model's threshold")
            panel.set(xlabel=f"logit of the {STAGE_LABELS[stage]}", ylabel="events")
            add_legend(panel)
        caption = "The scores of the known candidates. The cut flow counts how many pass each stage."
        yield Plot("known", caption, figure)
    yield _table("Known candidates, from the least neutrino-like up", metrics["known"], len(metrics["known"]) > 10)
