"""The candidates in the measured events, and what the model makes of candidates that others have found."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import pearsonr

from gvdnn.evaluation.evaluator import NUMBERS, TEXTS, Evaluator
from gvdnn.evaluation.names import KNOWN, logit_of, stage_label, style_of
from gvdnn.events.prepare import prepare
from gvdnn.events.selection import REFERENCE
from gvdnn.events.table import FEATURES, Array, Columns, Events
from gvdnn.pipeline.predictions import SIGNAL_COUNTS
from gvdnn.pipeline.status import Status
from gvdnn.reconstruction.track_fit import angles_of, fit_tracks
from gvdnn.reports.display import event_display
from gvdnn.reports.histograms import draw_steps, draw_threshold
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.results import INLINE
from gvdnn.reports.style import legend_above, panels
from gvdnn.samples.classes import MEASURED
from gvdnn.samples.sample import SIMULATOR
from gvdnn.statistics.histograms import from_bins, histogram

PAIR_BUDGET = 5e7  # of hits, over all trials on one event: every hit is tried up to 368 hits
UNFOLDED = 10  # a longer list opens on a click


@dataclass(frozen=True)
class HitRemoval:
    """What the whole cascade makes of a candidate without each of its hits in turn."""

    hits: int
    tried: int
    overturning: Array  # the hits without which it is no candidate
    lowest_nu_logit: float


@dataclass(frozen=True)
class ListedEvent:
    """An event in a list. Unknown numbers are -1 or NaN, and only a drawn event has the last three fields."""

    source: str | None
    event_id: object
    origin: str | None
    entry: int
    season: int
    cluster: int
    run: int
    time_ns: int
    n_signal_hits: int
    n_signal_strings: int
    logits: dict[str, float] = field(metadata=INLINE)  # by column
    status: str
    zenith: float  # of the fitted track, degrees
    azimuth: float
    time: str | None
    r2: float | None
    without_one_hit: HitRemoval | None = None
    track: Array | None = None
    hits: Columns | None = None

    @property
    def where(self) -> str:
        parts = [self.source or SIMULATOR]
        parts += [
            f"{name} {number}" for name, number in (("entry", self.entry), ("cluster", self.cluster)) if number >= 0
        ]
        parts += [
            f"{name} {text}" for name, text in (("id", self.event_id), ("truly", self.origin)) if text is not None
        ]
        return ", ".join(parts)


@dataclass(frozen=True)
class KnownLogits:
    threshold: float
    histogram: tuple[Array, Array]  # counts and edges


@dataclass(frozen=True)
class Candidates:
    total: int | None = None
    measured: list[ListedEvent] | None = None  # from the highest logit down
    known: list[ListedEvent] | None = None  # from the least neutrino-like up
    known_logits: dict[str, KnownLogits] | None = None  # by stage


def measure(model: Evaluator) -> Candidates:
    found = Candidates()
    if model.last_stage and (data := model.samples.get(MEASURED)):
        total = int(np.sum(data.rows.status == Status.candidate))
        found = Candidates(total, _listing(model, data.listed.events(), model.settings.sheets))
    if known := model.samples.get(KNOWN):
        by_stage = {}
        for stage in model.event_stages:
            logits = known.rows[logit_of(stage)].astype(float)
            if len(logits := logits[np.isfinite(logits)]):
                edges = np.histogram_bin_edges(logits, 30)
                counts = histogram(logits, edges).values().astype(int)
                by_stage[stage] = KnownLogits(model.cards[stage].threshold.logit, (counts, edges))
        found = replace(found, known=_listing(model, known.listed.events(), sheets=0), known_logits=by_stage)
    return found


def _listing(model: Evaluator, events: Events, sheets: int) -> list[ListedEvent]:
    if not len(events):
        return []
    events = events.with_hits(kept=model.kept_hits(events))
    tracks = fit_tracks(events.keep_hits(events.hits.kept))
    listing: list[ListedEvent] = []
    for event, track, zenith, azimuth in zip(events.chunks(1), tracks, *angles_of(tracks), strict=True):
        row = {name: column[0] for name, column in event.rows.items()}
        listed = ListedEvent(
            **{name: row[name] for name in (*TEXTS, *NUMBERS, *SIGNAL_COUNTS)},
            logits={column: row[column] for column in model.logits.values()},
            status=Status(row["status"]).name,
            zenith=zenith,
            azimuth=azimuth,
            time=f"{np.datetime64(int(row['time_ns']), 'ns')}Z" if row["time_ns"] >= 0 else None,
            r2=r_squared(event.keep_hits(event.hits.kept)),
        )
        if len(listing) < sheets:
            hits = event.hits.only(*FEATURES, "string", "logit", "kept")
            listed = replace(listed, without_one_hit=without_one_hit(model, event), track=track, hits=hits)
        listing.append(listed)
    return listing


def r_squared(event: Events) -> float | None:
    """Return r² of time against depth: near 1 for a steep track, small for a cascade, a bundle or a level track."""
    t, z = event.hits.t.astype(float), event.hits.z.astype(float)
    return float(pearsonr(t, z).statistic ** 2) if len(t) > 2 and np.ptp(t) > 0.01 and np.ptp(z) > 0.01 else None


def without_one_hit(model: Evaluator, event: Events) -> HitRemoval:
    """Judge an event without each of its hits in turn. Of a large event, only the highest-scored hits are tried."""
    assert model.last_stage
    n_hits = len(event.hits.t)
    removed = np.argsort(-event.hits.logit)[: max(int(PAIR_BUDGET / n_hits**2), 1)]
    copies = Events(event.offsets, event.hits.only(*FEATURES, "string"), event.rows.only("key")).take(0 * removed)
    copies = copies.keep_hits(copies.hit_numbers() != copies.per_hit(removed))
    verdicts = model.cascade.judge(prepare(copies), cascade=False)
    lowest = np.fmin.reduce(verdicts.rows[logit_of(model.last_stage)])
    return HitRemoval(n_hits, len(removed), np.sort(removed[verdicts.status != Status.candidate]), lowest)


def blocks(found: Candidates) -> Iterator[Block]:
    if found.known_logits:
        yield _known_scores(found.known_logits)
    if found.known:
        yield _table("The known candidates, from the least neutrino-like up", found.known)
    if found.total is None or found.measured is None:
        return
    sheets = [plot for number, event in enumerate(found.measured, 1) if (plot := _sheet(number, event))]
    text = f"Candidates among the evaluated data: {found.total:,}."
    if len(sheets) < found.total:
        text += f" The highest {len(found.measured):,} are listed, and {len(sheets):,} are drawn."
    yield text
    if found.measured:
        yield _table("The candidates in the data, from the highest logit down", found.measured)
    yield from sheets


def _known_scores(stages: dict[str, KnownLogits]) -> Plot:
    figure, axes = panels(1, len(stages), height=2.9)
    for panel, (stage, found) in zip(axes, stages.items(), strict=True):
        counts, edges = found.histogram
        draw_steps(panel, from_bins(edges, counts), **style_of(KNOWN))
        draw_threshold([panel], found.threshold, "the model's threshold")
        panel.set(xlabel=f"logit of the {stage_label(stage)}", ylabel="events")
    legend_above(figure)
    caption = "The scores of the candidates that another analysis has found. The cut flow counts how many pass."
    return Plot("known", caption, figure)


def _number(value: float | None, spec: str) -> str:
    return "" if value is None or np.isnan(value) else f"{value:{spec}}"


def _table(caption: str, listing: list[ListedEvent]) -> Table:
    header = ("", "status", *listing[0].logits, "hits", "strings", "zenith, °", "azimuth, °", "r²", "time", "event")
    rows = [
        (
            number,
            event.status,
            *(_number(logit, ".2f") for logit in event.logits.values()),
            *(count if count >= 0 else "" for count in (event.n_signal_hits, event.n_signal_strings)),
            *(_number(angle, ".1f") for angle in (event.zenith, event.azimuth)),
            _number(event.r2, ".2f"),
            event.time or "",
            event.where,
        )
        for number, event in enumerate(listing, 1)
    ]
    return Table(caption, header, rows, folded=len(listing) > UNFOLDED)


def _sheet(number: int, event: ListedEvent) -> Plot | None:
    if not (trial := event.without_one_hit):
        return None
    assert event.hits
    assert event.track is not None
    tried = f"its {trial.hits} hits" if trial.tried == trial.hits else f"the {trial.tried} hits tried"
    if len(trial.overturning):
        stability = f"It is no candidate if any one of {len(trial.overturning)} ringed hits is removed, out of {tried}."
    else:
        stability = (
            f"It stays a candidate without any one of {tried}, at a logit of {trial.lowest_nu_logit:.2f} or more."
        )
    logits = ", ".join(f"{column} {logit:.2f}" for column, logit in event.logits.items() if np.isfinite(logit))
    caption = (
        f"Candidate {number}: {event.where}; {event.time or 'no time stamp'}; {logits}. "
        f"It has {event.n_signal_hits} signal hits on {event.n_signal_strings} strings. The fitted track moves to "
        f"zenith {event.zenith:.1f}° ({'up' if event.zenith < 90 else 'down'}-going) and azimuth {event.azimuth:.1f}°. "
        f"The squared correlation of time and depth is r² = {_number(event.r2, '.2f') or 'unknown'}. {stability}"
    )
    if event.n_signal_strings < REFERENCE.strings:
        caption += f" Hits on fewer than {REFERENCE.strings} strings do not fix the azimuth."
    return Plot(f"candidate_{number}", caption, event_display(event.hits, event.track, trial.overturning))
