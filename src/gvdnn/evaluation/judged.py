"""Of a sample that a model has judged, the report keeps a short row for every event and the hits of a few thousand."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from gvdnn.evaluation.names import KNOWN, MAIN_CLASSES, logit_of, selection_flag
from gvdnn.evaluation.reservoir import Reservoir
from gvdnn.evaluation.settings import Evaluation
from gvdnn.events.exclusions import run_name
from gvdnn.events.quality import is_reconstructed
from gvdnn.events.table import Array, Columns, Events
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.pipeline.status import Status
from gvdnn.samples.classes import EAS, MEASURED, SIGNALS
from gvdnn.samples.drawing import sampling_rank
from gvdnn.samples.sample import SIMULATOR
from gvdnn.statistics.tails import Scores


class JudgedSample:
    """A judged sample has the row `columns` of every event, and some whole events in its reservoirs."""

    def __init__(self, name: str, columns: Sequence[str], settings: Evaluation) -> None:
        self.name, sizes = name, settings.sizes
        self.bright = Reservoir(max(sizes.hits, sizes.fits))  # they pass the noise filter's selection on true hits
        self.common = Reservoir(sizes.probe)  # they pass the selection that data and MC share
        self.quality = Reservoir(sizes.probe)  # they pass the ten quality cuts
        self.passed = Reservoir(sizes.fits)  # they pass every stage, and have the reference selection
        self.candidates = Reservoir(sizes.hits)  # neutrinos that pass every stage
        self.listed = Reservoir(max(settings.candidates, settings.sheets))  # the best candidates, or the worst known
        self.runs: dict[tuple[str, int], int] = {}  # a run's name and cluster, and its number in the column `run`
        self.reconstructed = False
        self._columns, self._total_weight = columns, 0.0
        # In s, and NaN where it gives no rate: once a chunk has none, or if the weights are not those of the events.
        self._live_time = np.nan if name in SIGNALS and not settings.neutrino_weights else 0.0
        self._rows: list[Columns] = []

    def add(self, events: Events) -> None:
        """Take in events that `Evaluator.judge` has returned."""
        rows, rank = events.rows, sampling_rank(events.rows.key)
        self.reconstructed |= is_reconstructed(rows)
        self._total_weight += float(rows.weight.sum(dtype=np.float64))
        self._live_time += float(np.sum(rows.get("live_time", np.nan)))
        kept = rows.only(*self._columns)
        if self.name in (EAS, MEASURED):
            self.common.offer(events, rows.common, rank)
            self.quality.offer(events, rows.quality, rank)
        if self.name in MAIN_CLASSES and selection_flag(NOISE_FILTER) in rows:
            self.bright.offer(events, rows[selection_flag(NOISE_FILTER)], rank)
            self.passed.offer(events, rows.reference & (rows.status >= Status.candidate), rank)
        if self.name in SIGNALS:
            self.candidates.offer(events, rows.status == Status.candidate, rank)
        if self.name == KNOWN:  # those that the cascade stops first, and among them the lowest logits
            self.listed.offer(events, np.ones(len(events), bool), 1e4 * rows.status + np.nan_to_num(rows.last_logit))
        if self.name == MEASURED:
            self.listed.offer(events, rows.status == Status.candidate, -rows.last_logit)
            kept["run"] = self._run_numbers(events)
        self._rows.append(kept)

    @cached_property
    def rows(self) -> Columns:
        """The rows of all events. Their weights add up to 1, so that classes mix with equal numbers of triggers."""
        rows = Columns({name: np.concatenate([part.pop(name) for part in self._rows]) for name in list(self._rows[0])})
        return Columns(rows, weight=rows.weight / np.float64(self._total_weight or 1))

    @property
    def trigger_rate(self) -> float | None:
        """The rate of triggers in Hz, if every event has a live time."""
        return self._total_weight / self._live_time if self._live_time > 0 else None

    def scores(self, stage: str) -> Scores:
        """Return a stage's logits after the selection at which it is judged alone."""
        which = self.rows[selection_flag(stage)]
        logits = np.fmax(self.rows[logit_of(stage)][which], -np.inf)  # with too few hits for a score, it fails
        return Scores(logits, self.rows.weight[which])

    def _run_numbers(self, events: Events) -> Array:
        """Return the number of each event's run in `runs`. Events without a header are grouped by their source."""
        header = [events.rows[name] for name in ("season", "cluster", "run")]
        codes, distinct = pd.MultiIndex.from_arrays([np.nan_to_num(h, nan=-1).astype(int) for h in header]).factorize()
        source = events.rows.source[0] or SIMULATOR
        names = [_run_label(source, *map(int, run)) for run in distinct]
        return np.array([self.runs.setdefault(name, len(self.runs)) for name in names], np.int32).take(codes)


def _run_label(source: str, season: int, cluster: int, run: int) -> tuple[str, int]:
    if run < 0:
        return source, cluster
    return (run_name(season, cluster, run) if min(season, cluster) >= 0 else f"run {run}"), cluster


def among(samples: dict[str, JudgedSample], *names: str) -> dict[str, JudgedSample]:
    """Return those of the named samples that there are, in the order of the names."""
    return {name: samples[name] for name in names if name in samples}
