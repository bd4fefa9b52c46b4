"""The cascade: from prepared events to a verdict on each."""

import hashlib
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Self

import awkward as ak
import numpy as np
import pyarrow as pa

from gvdnn.core.console import progress
from gvdnn.core.devices import find_device
from gvdnn.core.errors import UserError
from gvdnn.core.threads import in_threads
from gvdnn.events.arrays import from_awkward
from gvdnn.events.detector import Detector
from gvdnn.events.plausibility import MARGIN, Footprint, refuse_implausible
from gvdnn.events.prepare import prepare
from gvdnn.events.selection import Selection, count_strings
from gvdnn.events.table import FEATURES, Array, Events
from gvdnn.io.part import CHUNK_EVENTS
from gvdnn.pipeline.card import StageName
from gvdnn.pipeline.predictions import Status, Verdicts, as_table
from gvdnn.pipeline.scores import score
from gvdnn.pipeline.stage import Stage, load_stages
from gvdnn.statistics.thresholds import passes

MAX_HITS = 4096  # attention takes memory as the square of the hits: about 0.7 GB here
DECISIVE = {"architecture", "weights_sha256", "threshold", "selection", "min_hits"}


class Pipeline:
    """A trained model. It runs the stages that it has, which need not be all three."""

    def __init__(self, stages: Mapping[StageName, Stage]) -> None:
        self.stages = dict(stages)
        self.detector = next(iter(stages.values())).card.detector

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: str = "auto") -> Self:
        stages = load_stages(Path(folder))
        for stage in stages.values():
            stage.network.to(find_device(device))
        return cls(stages)

    @property
    def identity(self) -> str:
        """A hash of all that decides the predictions."""
        cards = [stage.card.model_dump_json(include=DECISIVE) for stage in self.stages.values()]
        return hashlib.sha256("".join(cards).encode()).hexdigest()

    def __call__(self, events: ak.Array, *, cascade: bool = True, hits: bool = False) -> ak.Array:
        """One record for each of `events`, whose `hits` hold q, t, x, y, z. The fields are those of `predict`."""
        self._refuse_name(events.attrs.get("detector") or self.detector.name)  # `gvdnn.read` notes it
        predict = partial(self.predict, cascade=cascade, hits=hits)
        if len(events) <= CHUNK_EVENTS:
            return ak.from_arrow(predict(self._prepared(events, 0)))
        starts = range(0, len(events), CHUNK_EVENTS)
        chunks = (self._prepared(events[start : start + CHUNK_EVENTS], start) for start in starts)
        tables = []
        with progress("scoring", len(events), leave=False, delay=2) as bar:
            for table in in_threads(predict, chunks, 1):  # the next chunk is prepared meanwhile
                tables.append(table)
                bar.update(len(table))
        return ak.from_arrow(pa.concat_tables(tables).combine_chunks())

    def _prepared(self, events: ak.Array, first_entry: int) -> Events:
        given = from_awkward(events)
        given.hits.pop("index", None)  # `hit_index` is to point into this array, not into the file it came from
        given.rows.setdefault("entry", first_entry + np.arange(len(given)))
        prepared = prepare(given)
        refuse_implausible(prepared, self.detector)
        return prepared

    def refuse_other(self, detector: Detector) -> None:
        """Another cluster of the same telescope is the same detector: it has the same name, and about the same size."""
        self._refuse_name(detector.name)
        if np.any(np.subtract(Footprint.of(detector).half_size, self.detector.half_size) > MARGIN):
            raise UserError(f"the model is for a much smaller detector that is also called {detector.name}")

    def _refuse_name(self, name: str) -> None:
        if name != self.detector.name:
            raise UserError(f"the model is for the detector {self.detector.name}, not {name}")

    def predict(self, events: Events, *, cascade: bool, hits: bool) -> pa.Table:
        return as_table(events, self.judge(events, cascade=cascade), hits=hits)

    def judge(self, events: Events, *, cascade: bool) -> Verdicts:
        """Without `cascade`, stages also score the events that an earlier one stopped. The status is the same."""
        verdicts = Verdicts.blank(events)
        verdicts.stop(events.rows.get("excluded", np.zeros(len(events), bool)), Status.excluded)
        verdicts.stop(events.n_hits == 0, Status.empty)
        verdicts.stop(events.n_hits > MAX_HITS, Status.too_many_hits)
        scorable, bare = verdicts.alive, Events(events.offsets, events.hits.only(*FEATURES), events.rows.only("source"))

        def due() -> Array:
            return verdicts.alive if cascade else scorable

        def among(events: Events, chosen: Array) -> Events:
            return events if chosen.all() else events.take(chosen)

        if stage := self.stages.get("eas_suppression"):
            chosen = due()
            verdicts.eas_logit[chosen] = score(stage.network, among(bare, chosen))
            verdicts.stop(~passes(verdicts.eas_logit, stage.card.threshold.logit), Status.eas_suppressed)

        if not due().any():
            return verdicts

        if stage := self.stages.get("noise_filter"):
            chosen = due()
            verdicts.hit_scores[events.per_hit(chosen)] = score(stage.network, among(bare, chosen))
            signal = passes(verdicts.hit_scores[:, 0], stage.card.threshold.logit)
            verdicts.n_signal_hits[chosen] = events.count(signal)[chosen]
            verdicts.n_signal_strings[chosen] = count_strings(events, signal)[chosen]

        if stage := self.stages.get("nu_selection"):
            verdicts.stop(~Selection.named(stage.card.selection).passes(events, signal), Status.too_few_signal_hits)
            chosen = due() & (verdicts.n_signal_hits >= stage.card.min_hits)
            verdicts.nu_logit[chosen] = score(stage.network, among(bare.keep_hits(signal), chosen))
            verdicts.stop(~passes(verdicts.nu_logit, stage.card.threshold.logit), Status.rejected)
            verdicts.stop(verdicts.alive, Status.candidate)
        return verdicts
