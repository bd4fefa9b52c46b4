"""An evaluator runs one model over the chunks of all samples, and keeps what the report needs of them."""

import numpy as np

from gvdnn.evaluation.judged import JudgedSample, among
from gvdnn.evaluation.names import PSEUDO_NEUTRINOS, logit_of, selection_flag
from gvdnn.evaluation.reservoir import Reservoir
from gvdnn.evaluation.settings import Evaluation
from gvdnn.events.calibration import Calibration
from gvdnn.events.quality import is_reconstructed, quality_flow
from gvdnn.events.selection import REFERENCE, Selection, count_clustered
from gvdnn.events.table import FEATURES, Array, Columns, Events, constant
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.kinds import NOISE_FILTER, STAGE_KINDS, in_cascade_order
from gvdnn.pipeline.status import Status
from gvdnn.samples.classes import CLASSES, MEASURED
from gvdnn.samples.drawing import sampling_rank
from gvdnn.statistics.thresholds import passes

BRIGHT = Selection(8, 2)  # on true hits; the systematics follow these events, and fainter ones if candidates may be
MIN_CLUSTERED = 5  # hits; a model without a noise filter compares data and MC after this cut, which needs no labels
NUMBERS, TEXTS = ("entry", "season", "cluster", "run", "time_ns"), ("source", "event_id", "origin")  # -1 or None
# An event has the candidates' selection; the reference one; the ten quality cuts; all cuts but the last threshold.
SELECTIONS = ("common", "reference", "quality", "reaches_last")


class Evaluator:
    def __init__(self, pipeline: Pipeline, settings: Evaluation, calibration: Calibration | None = None) -> None:
        self.pipeline, self.settings, self.calibration = pipeline, settings, calibration
        self.cards = {name: stage.card for name, stage in pipeline.stages.items()}
        self.event_stages = [name for name in self.cards if STAGE_KINDS[name].stops_as]  # they cut on events
        # Other stages, such as the reconstruction, decide no status, so only the topics that need them run them.
        deciding = {name: own for name, own in pipeline.stages.items() if own.kind.stops_as or name == NOISE_FILTER}
        self.cascade = Pipeline(deciding or pipeline.stages)
        self.last_stage = pipeline.last_selection.card.stage if pipeline.last_selection else None
        # gvdnn's own stages have their columns in every model, as in predictions.
        stages = in_cascade_order([*STAGE_KINDS.built_in, *self.cards])
        self.logits = {name: logit_of(name) for name in stages if STAGE_KINDS[name].stops_as}
        self.samples: dict[str, JudgedSample] = {}
        self.pseudo_data: dict[str, JudgedSample] = {}  # by its true origin
        sizes = settings.systematics.events if calibration or settings.systematics.scan else {}
        self.undistorted = {name: Reservoir(size) for name, size in sizes.items()}

    @property
    def selection(self) -> Selection | None:
        """The selection on filtered hits that candidates need, and after which data is compared with Monte Carlo."""
        if NOISE_FILTER not in self.cards:
            return None
        return Selection.named(self.cards[self.last_stage or NOISE_FILTER].selection)

    @property
    def common_cut(self) -> str:
        return f"{self.selection} on filtered hits" if self.selection else f"{MIN_CLUSTERED} hits linked by light"

    @property
    def reference_cut(self) -> str:
        """The events that a suppression is counted against."""
        return f"{REFERENCE} on filtered hits" if self.selection else self.common_cut

    @property
    def followed(self) -> Selection:
        """The selection on true hits of the events that the systematics follow."""
        return Selection(*map(min, BRIGHT, self.selection or BRIGHT))

    @property
    def trigger_rates(self) -> dict[str, float]:
        """The rates in Hz of the classes that have one, from the settings or else from their live time."""
        given, classes = self.settings.exposure.given, among(self.samples, *CLASSES)
        rates = {name: given.get(name, sample.trigger_rate) for name, sample in classes.items()}
        return {name: rate for name, rate in rates.items() if rate is not None}

    def quoted_selection(self, stage: str) -> Selection:
        """Return the selection at which a stage alone is judged. On filtered hits it is at least the paper's."""
        own = Selection.named(self.cards[stage].selection)
        return Selection(*map(max, own, REFERENCE)) if STAGE_KINDS[stage].filtered else own

    def cut_of(self, stage: str) -> str:
        return f"{self.quoted_selection(stage)} on {'filtered' if STAGE_KINDS[stage].filtered else 'true'} hits"

    def add(self, events: Events, name: str) -> None:
        if name in self.undistorted:
            followed = self.followed.passes(events, events.hits.signal)
            self.undistorted[name].offer(events, followed, sampling_rank(events.rows.key))
        events = self.judge(self.calibration.apply(events) if self.calibration and name in CLASSES else events)
        if name != PSEUDO_NEUTRINOS:
            self._keep(self.samples, name, events)
        if name in (MEASURED, PSEUDO_NEUTRINOS) and "signal" in events.hits:
            for origin in CLASSES:
                if (which := events.rows.origin == origin).any():
                    self._keep(self.pseudo_data, origin, events.take(which))

    def _keep(self, samples: dict[str, JudgedSample], name: str, events: Events) -> None:
        if name not in samples:
            columns = ["weight", "energy", "zenith", "status", "n_signal_hits", "called", *SELECTIONS]
            columns += [*map(logit_of, self.event_stages), *map(selection_flag, self.cards)]
            samples[name] = JudgedSample(name, columns, self.settings)
        samples[name].add(events)

    def kept_hits(self, events: Events) -> Array:
        """Mark the hits of judged events that the noise filter keeps. Without a noise filter, there are none."""
        if NOISE_FILTER not in self.cards:
            return np.zeros(events.offsets[-1], bool)
        return passes(events.hits.logit, self.cards[NOISE_FILTER].threshold.logit)

    def judge(self, events: Events) -> Events:
        """Run the `cascade` on every event, and return the events with their scores and the flags of the selections."""
        verdicts, rows = self.cascade.judge(events, cascade=False), events.rows
        hits = events.hits.only(*FEATURES, "string", "signal", "t_res", "scan_fit")
        hits.update(logit=verdicts.hits.hit_logit, predicted_t_res=verdicts.hits.hit_t_res)
        events, unknown = Events(events.offsets, hits, rows), np.full(len(events), np.nan, np.float32)
        scored = verdicts.status > Status.too_many_hits
        # Joined events keep only the columns that all their files have, so each file gets them all.
        return events.with_rows(
            **{name: rows.get(name, np.full(len(events), -1)) for name in NUMBERS},
            **{name: rows.get(name, constant(None, len(events))).astype(object) for name in TEXTS},
            **{name: rows.get(name, unknown).astype(np.float32) for name in ("energy", "zenith", "azimuth")},
            **{name: flag & scored for name, flag in self._flags(events, verdicts.rows).items()},
            **verdicts.rows.only(*self.logits.values(), "n_signal_strings"),
            n_signal_hits=verdicts.rows.n_signal_hits.astype(np.int16),
            last_logit=verdicts.rows[logit_of(self.last_stage)] if self.last_stage else unknown,
            status=verdicts.status,
        )

    def _flags(self, events: Events, scores: Columns) -> dict[str, Array]:
        kept, nothing = self.kept_hits(events), np.zeros(len(events), bool)
        flags = {"quality": quality_flow(events.rows)[-1] if is_reconstructed(events.rows) else nothing}
        if self.selection:
            flags["common"], flags["reference"] = self.selection.passes(events, kept), REFERENCE.passes(events, kept)
        else:
            flags["common"] = flags["reference"] = count_clustered(events) >= MIN_CLUSTERED
        others = [stage for stage in self.event_stages if stage != self.last_stage]
        passed = [passes(scores[logit_of(stage)], self.cards[stage].threshold.logit) for stage in others]
        flags["reaches_last"] = np.all([flags["common"], *passed], axis=0)
        for stage in self.cards:
            hits = kept if STAGE_KINDS[stage].filtered else events.hits.get("signal")
            flags[selection_flag(stage)] = (
                nothing if hits is None else self.quoted_selection(stage).passes(events, hits)
            )
        if noise_filter := self.cards.get(NOISE_FILTER):  # its selection on the hits above a probability of 0.5
            flags["called"] = Selection.named(noise_filter.selection).passes(events, passes(events.hits.logit, 0))
        return flags
