"""What is kept of the stream: a short row for every event, and the hits of a few thousand."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gvdnn.evaluation.inputs import CLASSES, NEUTRINOS
from gvdnn.evaluation.settings import Evaluation
from gvdnn.events.calibration import Calibration
from gvdnn.events.exclusions import run_name
from gvdnn.events.quality import is_reconstructed, quality_flow
from gvdnn.events.selection import Selection, count_clustered
from gvdnn.events.table import FEATURES, Array, Columns, Events, constant
from gvdnn.pipeline.card import StageName
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.status import Status
from gvdnn.samples.settings import sampling_rank
from gvdnn.statistics.tails import Scores
from gvdnn.statistics.thresholds import passes

Metrics = dict[str, Any]

LOGITS: dict[StageName, str] = {"eas_suppression": "eas_logit", "nu_selection": "nu_logit"}
BRIGHT = Selection(8, 2)  # on true hits; systematics follow these events
MIN_CLUSTERED = 5  # hits; the label-free cut that a model without a noise filter has to make do with
ROWS = ("weight", "energy", "zenith", "status", "n_signal_hits", *LOGITS.values())
NUMBERS, TEXTS = ("entry", "season", "cluster", "run", "time_ns"), ("source", "event_id", "origin")  # -1 or None
FLAGS = ("common", "quality", "true_for_eas_suppression", "true_for_noise_filter", "called")


class Reservoir:
    """The events of lowest rank among all that are offered."""

    def __init__(self, size: int) -> None:
        self._size, self._cut = size, np.inf
        self._parts: list[Events] = []

    def offer(self, events: Events, eligible: Array, rank: Array) -> None:
        if self._size and (chosen := eligible & (rank <= self._cut)).any():
            self._parts.append(events.with_rows(rank=rank).take(chosen))
            if sum(map(len, self._parts)) > 1.25 * self._size:
                self._cut = self.events().rows.rank[-1]

    def events(self, size: int | None = None) -> Events:
        """From the lowest rank up."""
        if not self._parts:
            return Events.none()
        events, self._parts = Events.concatenate(self._parts), []  # the parts are freed before the next copy
        self._parts = [events := events.take(np.argsort(events.rows.rank, kind="stable")[: self._size])]
        return events if size is None or size >= len(events) else events.take(np.arange(size))


class Tally:
    """One sample, as one model judged it."""

    def __init__(self, evaluation: Evaluation) -> None:
        sizes = evaluation.sizes
        self.bright = Reservoir(max(sizes.hits, sizes.fits))  # they pass the noise filter's selection on true hits
        self.common = Reservoir(sizes.probe)  # they pass the selection that data and MC share
        self.quality = Reservoir(sizes.probe)  # they pass the ten quality cuts
        self.passed = Reservoir(sizes.fits)  # they pass every stage
        self.listed = Reservoir(max(evaluation.candidates, evaluation.sheets))
        self.runs: dict[tuple[str, int], int] = {}  # a name and cluster, and their number in the column `run`
        self.reconstructed = False
        self._rows: list[Columns] = []

    def add(self, events: Events, name: str) -> None:
        rows, lots = events.rows, sampling_rank(events.rows.key)
        self.reconstructed |= is_reconstructed(rows)
        kept = rows.only(*ROWS, *FLAGS)
        if name in ("eas", "exp"):
            self.common.offer(events, rows.common, lots)
            self.quality.offer(events, rows.quality, lots)
        if name in CLASSES:
            self.bright.offer(events, rows.true_for_noise_filter, lots)
            self.passed.offer(events, rows.common & (rows.status >= Status.candidate), lots)
        if name == "known":  # those that the cascade stops first, and among them the lowest logits
            self.listed.offer(events, np.ones(len(events), bool), 1e4 * rows.status + np.nan_to_num(rows.nu_logit))
        if name == "exp":
            self.listed.offer(events, rows.status == Status.candidate, -rows.nu_logit)
            kept["run"] = self._run_numbers(events)
        self._rows.append(kept)

    @cached_property
    def rows(self) -> Columns:
        """Weights add up to 1, so that classes mix with equal numbers of triggers."""
        rows = Columns({name: np.concatenate([part.pop(name) for part in self._rows]) for name in list(self._rows[0])})
        return Columns(rows, weight=rows.weight / (rows.weight.sum(dtype=np.float64) or 1))

    def selected(self, stage: StageName) -> Array:
        """The events on which an event stage's figures are quoted."""
        return self.rows.common if stage == "nu_selection" else self.rows.true_for_eas_suppression

    def scores(self, stage: StageName, which: Array) -> Scores:
        return Scores(self.rows[LOGITS[stage]][which], self.rows.weight[which])

    def _run_numbers(self, events: Events) -> Array:
        """Events without a header are grouped by their source."""
        header = [events.rows[name] for name in ("season", "cluster", "run")]
        codes, distinct = pd.MultiIndex.from_arrays([np.nan_to_num(h, nan=-1).astype(int) for h in header]).factorize()
        source = events.rows.source[0] or "simulator"
        names = [_run_label(source, *map(int, run)) for run in distinct]
        return np.array([self.runs.setdefault(name, len(self.runs)) for name in names], np.int32).take(codes)


def _run_label(source: str, season: int, cluster: int, run: int) -> tuple[str, int]:
    if run < 0:
        return source, cluster
    return (run_name(season, cluster, run) if min(season, cluster) >= 0 else f"run {run}"), cluster


class Study:
    """One model, and its tallies."""

    def __init__(self, pipeline: Pipeline, evaluation: Evaluation, calibration: Calibration | None = None) -> None:
        self.pipeline, self.evaluation, self.calibration = pipeline, evaluation, calibration
        self.cards = {name: stage.card for name, stage in pipeline.stages.items()}
        self.event_stages = [name for name in LOGITS if name in self.cards]
        self.samples: dict[str, Tally] = defaultdict(lambda: Tally(evaluation))
        self.pseudo: dict[str, Tally] = defaultdict(lambda: Tally(evaluation))  # pseudo-data, by its true origin
        systematics = evaluation.systematics
        sizes = systematics.events if calibration or systematics.scan else {}
        self.undistorted: dict[str, Reservoir] = {name: Reservoir(size) for name, size in sizes.items()}

    @property
    def selection(self) -> Selection | None:
        """On the hits that the noise filter keeps. Data and MC are compared after it."""
        card = self.cards.get("nu_selection") or self.cards.get("noise_filter")
        return Selection.named(card.selection) if card else None

    @property
    def common_cut(self) -> str:
        return f"{self.selection} on filtered hits" if self.selection else f"{MIN_CLUSTERED} hits linked by light"

    def add(self, events: Events, name: str) -> None:
        has_truth = name in ("exp", "pseudo_neutrinos") and "origin" in events.rows and "signal" in events.hits
        if name in self.undistorted:
            self.undistorted[name].offer(
                events, BRIGHT.passes(events, events.hits.signal), sampling_rank(events.rows.key)
            )
        events = self.judged(self.calibration.apply(events) if self.calibration and name in CLASSES else events)
        if name != "pseudo_neutrinos":
            self.samples[name].add(events, name)
        if has_truth:
            for origin in (*CLASSES, "noise"):
                if (which := events.rows.origin == origin).any():
                    self.pseudo[origin].add(events.take(which), origin)

    def signal(self, events: Events) -> Array:
        """The hits of judged events that the noise filter keeps."""
        return passes(events.hits.logit, self.cards["noise_filter"].threshold.logit)

    def judged(self, events: Events) -> Events:
        verdicts, rows = self.pipeline.judge(events, cascade=False), events.rows
        events = events.with_hits(logit=verdicts.hits.hit_logit, predicted_t_res=verdicts.hits.hit_t_res)
        flags = dict.fromkeys(FLAGS, np.zeros(len(events), bool))
        if self.selection:
            flags["common"] = self.selection.passes(events, self.signal(events))
        else:
            flags["common"] = count_clustered(events) >= MIN_CLUSTERED
        if is_reconstructed(rows):
            flags["quality"] = quality_flow(rows)[-1]
        if "signal" in events.hits:
            for stage in (stage for stage in self.cards if stage != "nu_selection"):
                on_truth = Selection.named(self.cards[stage].selection)
                flags[f"true_for_{stage}"] = on_truth.passes(events, events.hits.signal)
                if stage == "noise_filter":
                    flags["called"] = on_truth.passes(events, passes(events.hits.logit, 0))
        # Joined events keep only the columns that all their files have, so each file gets them all.
        filled = {name: rows.get(name, np.full(len(events), -1)) for name in NUMBERS}
        filled |= {name: rows.get(name, constant(None, len(events))).astype(object) for name in TEXTS}
        unknown = np.full(len(events), np.nan)
        hits = events.hits.only(*FEATURES, "string", "signal", "t_res", "scan_fit", "logit", "predicted_t_res")
        return Events(events.offsets, hits, rows).with_rows(
            **filled,
            **{name: flag & (verdicts.status > Status.too_many_hits) for name, flag in flags.items()},
            **{name: rows.get(name, unknown).astype(np.float32) for name in ("energy", "zenith", "azimuth")},
            status=verdicts.status,
            eas_logit=verdicts.rows.eas_logit,
            nu_logit=verdicts.rows.nu_logit,
            n_signal_hits=verdicts.rows.n_signal_hits.astype(np.int16),
            n_signal_strings=verdicts.rows.n_signal_strings,
        )


def classes_in(tallies: dict[str, Tally], names: tuple[str, ...] = CLASSES) -> dict[str, Tally]:
    return {name: tallies[name] for name in names if name in tallies}


def neutrinos_in(tallies: dict[str, Tally]) -> dict[str, Tally]:
    return classes_in(tallies, NEUTRINOS)
