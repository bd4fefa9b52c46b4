"""The cascade: from prepared events to a verdict on each."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import awkward as ak
import numpy as np
import pyarrow as pa

from gvdnn.core.console import progress
from gvdnn.core.devices import find_device, naming_device
from gvdnn.core.errors import UserError
from gvdnn.core.threads import in_threads
from gvdnn.events.arrays import from_arrow_table, from_awkward
from gvdnn.events.conventions import Conventions
from gvdnn.events.detector import Detector
from gvdnn.events.plausibility import MARGIN, Footprint, screen
from gvdnn.events.prepare import prepare
from gvdnn.events.selection import Selection, count_strings
from gvdnn.events.table import FEATURES, Array, Columns, Events
from gvdnn.io.part import CHUNK_EVENTS
from gvdnn.pipeline.folder import conventions_of
from gvdnn.pipeline.kinds import NOISE_FILTER, STAGE_KINDS, in_cascade_order
from gvdnn.pipeline.predictions import Verdicts, as_table
from gvdnn.pipeline.stage import Stage, load_stages, lowest_hit_logit
from gvdnn.pipeline.status import Status
from gvdnn.reports.notices import SIMULATED_MODEL
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.thresholds import passes

MAX_HITS = 4096  # attention takes memory as the square of the hits: about 0.7 GB here
DECISIVE = {"architecture", "weights_sha256", "threshold", "selection", "min_hits"}


class Pipeline:
    """A trained model. It runs the stages that it has, which need not be all.

    Events that are plainly unlike those that it was trained on are refused, unless `allow_unfamiliar` is set.
    """

    def __init__(self, stages: Mapping[str, Stage], allow_unfamiliar: bool = False) -> None:
        self.stages = {name: stages[name] for name in in_cascade_order(stages)}
        self.allow_unfamiliar = allow_unfamiliar
        outputs = Counter(output for name in {*STAGE_KINDS.built_in, *stages} for output in STAGE_KINDS[name].outputs)
        if twice := [output for output, count in outputs.items() if count > 1]:
            raise UserError(f"two stages both call an output {twice[0]}")
        self.detector = next(iter(stages.values())).card.detector

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: str = "auto", allow_unfamiliar: bool = False) -> Self:
        stages, chosen = load_stages(Path(folder)), find_device(device)
        with naming_device(chosen):
            for stage in stages.values():
                stage.network.to(chosen)
        return cls(stages, allow_unfamiliar)

    @cached_property
    def conventions(self) -> Conventions:
        return conventions_of(stage.card for stage in self.stages.values())

    @property
    def last_selection(self) -> Stage | None:
        """The stage that names candidates, if the model has one."""
        return next((stage for stage in reversed(self.stages.values()) if stage.kind.names_candidates), None)

    @property
    def cuts(self) -> dict[Status, str]:
        """The statuses that this model can stop an event with, in order, each with the name of its cut."""
        cuts = {
            Status.excluded: "excluded runs",
            Status.empty: "with hits",
            Status.outside_detector: "within the detector",
            Status.too_many_hits: f"at most {MAX_HITS:,} hits",
        }
        for stage in self.stages.values():
            if stage.kind.filtered and stage.kind.stops_as:
                cuts[Status.too_few_signal_hits] = f"{stage.card.selection} on filtered hits"
            if status := stage.kind.stops_as:
                cuts[status] = f"{cuts[status]}, {stage.kind.label}" if status in cuts else stage.kind.label
        return dict(sorted(cuts.items()))

    @property
    def false_candidate_rate(self) -> Proportion | None:
        """The fraction of test EAS triggers that passed the last selection, if it was measured at the present cut."""
        stage = self.last_selection
        measured = stage.card.metrics.get("eas_passing_of_triggers") if stage else None
        return Proportion(**measured) if measured else None

    @property
    def notices(self) -> list[str]:
        """Sentences that anyone who uses the model's predictions should read."""
        notices = [
            f"The threshold of {name} is not shown to reach its target ({stage.card.threshold.how})."
            for name, stage in self.stages.items()
            if not stage.card.threshold.reaches_target
        ]
        if not self.last_selection:
            notices.append("The model has no nu_selection stage, so it names no candidates.")
        elif lacking := [
            name for name in STAGE_KINDS.built_in if STAGE_KINDS[name].stops_as and name not in self.stages
        ]:
            notices.append(f"The model has no {lacking[0]} stage, so that cut is not made.")
        if any(stage.card.trained_on.simulated for stage in self.stages.values()):
            notices.append(SIMULATED_MODEL)
        return notices

    @property
    def identity(self) -> str:
        """A hash of all that decides the predictions."""
        cards = [stage.card.model_dump_json(include=DECISIVE) for stage in self.stages.values()]
        return hashlib.sha256("".join(cards).encode()).hexdigest()

    def __call__(self, events: ak.Array, *, cascade: bool = True, hits: bool = False) -> ak.Array:
        """Return the predictions for `events`, whose `hits` hold q, t, x, y, z: one record each, as from `predict`."""
        self._refuse_name(events.attrs.get("detector") or self.detector.name)  # `gvdnn.read` notes it
        predict = partial(self.predict, cascade=cascade, hits=hits)
        if len(events) <= CHUNK_EVENTS:
            return from_arrow_table(predict(self._prepared(events, 0)))
        starts = range(0, len(events), CHUNK_EVENTS)
        chunks = (self._prepared(events[start : start + CHUNK_EVENTS], start) for start in starts)
        tables = []
        with progress("scoring", len(events), leave=False, delay=2) as bar:
            for table in in_threads(predict, chunks, 1):  # the next chunk is prepared meanwhile
                tables.append(table)
                bar.update(len(table))
        return from_arrow_table(pa.concat_tables(tables))

    def _prepared(self, events: ak.Array, first_entry: int) -> Events:
        given = from_awkward(events)
        given.hits.pop("index", None)  # `hit_index` is to point into this array, not into the file it came from
        given.rows.setdefault("entry", first_entry + np.arange(len(given)))
        prepared = prepare(given)
        return screen(prepared, self.detector)

    def refuse_other(self, detector: Detector) -> None:
        """Another cluster of the same telescope is the same detector: it has the same name, and about the same size."""
        self._refuse_name(detector.name)
        if np.any(np.subtract(Footprint.of(detector).half_size, self.detector.half_size) > MARGIN):
            raise UserError(f"the model is for a much smaller detector that is also called {detector.name}")

    def _refuse_name(self, name: str) -> None:
        if name != self.detector.name:
            raise UserError(f"the model is for the detector {self.detector.name}, not {name}")

    def refuse_unfamiliar(self, events: Events) -> None:
        """Refuse prepared events whose units or conventions are plainly not those of the training events."""
        if not self.allow_unfamiliar and (mismatches := self.conventions.mismatches(events)):
            raise UserError(
                f"these events are unlike those that the model was trained on. {' '.join(mismatches)} "
                "To score them all the same, set allow_unfamiliar=true."
            )

    def predict(self, events: Events, *, cascade: bool, hits: bool) -> pa.Table:
        self.refuse_unfamiliar(events)
        return as_table(events, self.judge(events, cascade=cascade), hits=hits)

    def shown_to(self, stage: Stage, hits: Columns) -> Array:
        """Mark, by their `hit_logit`, the hits that a stage behind the noise filter sees."""
        return passes(hits.hit_logit, lowest_hit_logit(stage.card.architecture, self.stages[NOISE_FILTER].card))

    def judge(self, events: Events, *, cascade: bool) -> Verdicts:
        """Run the stages. Without `cascade` they also score what an earlier one stopped, and the status is the same."""
        verdicts = Verdicts.blank(events, self.stages)
        verdicts.stop(_flag(events, "excluded"), Status.excluded)
        verdicts.stop((events.n_hits > MAX_HITS) | _flag(events, "n_unread"), Status.too_many_hits)
        verdicts.stop(events.n_hits == 0, Status.empty)
        verdicts.stop(_flag(events, "outside"), Status.outside_detector)
        scorable, bare = verdicts.alive, Events(events.offsets, events.hits.only(*FEATURES), events.rows.only("source"))
        signal = np.zeros(events.offsets[-1], bool)

        for name, stage in self.stages.items():
            kind, card = stage.kind, stage.card
            if not (verdicts.alive if cascade else scorable).any():
                break
            if kind.filtered and kind.stops_as:
                verdicts.stop(~Selection.named(card.selection).passes(events, signal), Status.too_few_signal_hits)
            chosen = verdicts.alive if cascade else scorable
            if kind.filtered:
                chosen = chosen & (verdicts.rows.n_signal_hits >= card.min_hits)
                seen = self.shown_to(stage, verdicts.hits)
                given = bare.with_hits(hit_logit=verdicts.hits.hit_logit).keep_hits(seen)
            else:
                given = bare
            scores = stage.score(given if chosen.all() else given.take(chosen))

            columns, places = verdicts.rows, chosen
            if kind.per_hit:
                columns, places = verdicts.hits, events.per_hit(chosen) & (seen if kind.filtered else True)
            for output, values in zip(kind.outputs, scores.T, strict=True):
                columns[output][places] = values
            passed = passes(columns[kind.outputs[0]], card.threshold.logit)
            if kind.stops_as:
                verdicts.stop(~passed, kind.stops_as)
            if name == NOISE_FILTER:
                signal = passed
                verdicts.rows.n_signal_hits[chosen] = events.count(signal)[chosen]
                verdicts.rows.n_signal_strings[chosen] = count_strings(events, signal)[chosen]

        if self.last_selection:
            verdicts.stop(verdicts.alive, Status.candidate)
        return verdicts


def _flag(events: Events, name: str) -> Array:
    """Return a row column as booleans. Where the source has not set it, it is false."""
    return np.asarray(events.rows.get(name, np.zeros(len(events), bool)), bool)
