"""Monte Carlo through the cascade, from files or straight from the simulator, in tasks that keep only the tail."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numba
import numpy as np
import pyarrow as pa

from gvdnn.core.errors import as_faults_of_files
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split, aliases, split_of
from gvdnn.events.table import FEATURES, Columns, Events, constant
from gvdnn.io.part import Part, pieces
from gvdnn.io.reading import Reader
from gvdnn.io.sources import Source
from gvdnn.networks.gate import OPEN
from gvdnn.pipeline.card import NO_THRESHOLD
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.familiar import refusing_unfamiliar
from gvdnn.pipeline.predictions import SIGNAL_COUNTS
from gvdnn.pipeline.stage import seen_by
from gvdnn.pipeline.status import Status
from gvdnn.samples.checks import ClassCheck, weights_of
from gvdnn.samples.classes import CLASSES, EXTRA_BACKGROUNDS
from gvdnn.samples.sample import SIMULATOR
from gvdnn.samples.simulated import identity_of
from gvdnn.scoring.cascade_tasks import NETWORKS, CascadeTasks
from gvdnn.scoring.repeats import sample_of
from gvdnn.scoring.scorer import Notes, PartType, Task
from gvdnn.scoring.totals import LOWEST_CHANCE, Unseen, chances_in, rows_for_totals
from gvdnn.simulation.samples import CHUNK_SIZE
from gvdnn.simulation.settings import Simulation
from gvdnn.simulation.simulator import Chunk, Simulator
from gvdnn.thresholding.gathered import SCHEMA
from gvdnn.thresholding.vetoing import veto_logits, with_veto_cut

FIRST_COUNTED = 1000  # events that are all tried for h8s3; it fixes the fraction of EAS at h8s3 to 7% or better
NEUTRINO_CHANCE = 0.2  # the lowest, so that the neutrinos' recall at h8s3 is about as precise as their efficiency
MOST_SIMULATORS = 4  # threads; so many keep the networks busy


@dataclass
class StreamNotes:
    part: str
    simulated: bool
    seed: int | None
    n_seen: int = 0
    unseen: dict[str, Any] = field(default_factory=dict)
    matched: list[str] = field(default_factory=list)  # the exclusions that applied to its events
    sample: list[int] = field(default_factory=list)  # for `find_repeats`


@dataclass(frozen=True)
class Stream(CascadeTasks[PartType]):
    name: str  # of the class
    reader: Reader
    calibration: Calibration | None
    sets_cut: bool  # the threshold, or the veto's
    allow_unfamiliar: bool

    @abstractmethod
    def notes_of(self, part: PartType) -> StreamNotes:
        """Return what is known of a part before it is read."""

    @abstractmethod
    def chunks(self, task: Task[PartType], found: StreamNotes) -> Iterator[Events]:
        """Yield the task's prepared events, with the row columns `source` and `entry`."""

    @property
    def settings(self) -> Mapping[str, object]:
        return self.reader.description | {"calibration": self.calibration and self.calibration.values}

    def schema(self) -> pa.Schema:
        return SCHEMA

    def n_events(self, table: pa.Table) -> int:
        return int(table.schema.metadata[b"events"])

    def tables(self, task: Task[PartType], notes: Notes) -> Iterator[pa.Table]:
        pipeline, found = self.pipeline(self.device, self.allow_unfamiliar), self.notes_of(task.part)
        opened = _without_last_cuts(pipeline)
        seen, seeds = seen_by(pipeline.stages.values()), set() if found.seed is None else {found.seed}
        chunks, totals = self.chunks(task, found), []
        if self.name not in EXTRA_BACKGROUNDS:  # those are meant to be unlike muons
            chunks = refusing_unfamiliar(chunks, [pipeline], found.part)
        with as_faults_of_files():  # the checks of a class, and of its scores
            for events in chunks:
                excluded = events.rows.get("excluded", np.zeros(len(events), bool))
                is_seen = seen.among(events, seeds) & ~excluded
                found.n_seen += int(is_seen.sum())
                if (left_out := is_seen | excluded).any():
                    events = events.take(~left_out)
                if len(events):
                    rows = self._judged(opened, events, task)
                    totals.append(Unseen.of(rows))
                    yield _as_table(events, rows, lists_seen=self.sets_cut and found.seed is None)
        notes.update(asdict(replace(found, unseen=Unseen.joined(totals).model_dump())))

    def _judged(self, pipeline: Pipeline, events: Events, task: Task[PartType]) -> Columns:
        """Return the columns of `Totals`, with the counts of signal hits and the tail's `logit` and `veto_logit`."""
        last, weights = pipeline.last_selection, weights_of(events, task.part.name)
        assert last
        if self.calibration:
            events = self.calibration.apply(events)
        lowest = NEUTRINO_CHANCE if CLASSES[self.name].is_signal else LOWEST_CHANCE
        with NETWORKS:
            verdicts = pipeline.judge(events, cascade=True)
            rows = rows_for_totals(pipeline, events, verdicts, chances_in(task, events, FIRST_COUNTED, lowest))
            in_tail = verdicts.status == Status.candidate
            tail = Events(events.offsets, events.hits.only(*FEATURES), Columns())
            tail = tail.with_hits(hit_logit=verdicts.hits.hit_logit).take(in_tail)
            rows["veto_logit"] = np.full(len(events), np.nan, np.float32)
            rows.veto_logit[in_tail] = veto_logits(last.network, tail.keep_hits(pipeline.shown_to(last, tail.hits)))
        rows.update(verdicts.rows.only(*SIGNAL_COUNTS), weight=weights)
        return Columns(rows, logit=np.where(in_tail, verdicts.rows[last.kind.outputs[0]], np.nan))


def _without_last_cuts(pipeline: Pipeline) -> Pipeline:
    """Return the cascade with its last threshold and its veto open, and without the later stages that make no cut."""
    last, names = pipeline.last_selection, list(pipeline.stages)
    assert last
    earlier = names[: names.index(last.card.stage)]
    stages = {name: stage for name, stage in pipeline.stages.items() if name in earlier or stage.kind.stops_as}
    last = replace(last, card=last.card.model_copy(update={"threshold": NO_THRESHOLD}))
    return Pipeline(stages | {last.card.stage: with_veto_cut(last, OPEN)})


def _as_table(events: Events, rows: Columns, lists_seen: bool) -> pa.Table:
    in_tail, listed = np.isfinite(rows.logit), (split_of(rows.key) != Split.TEST) & lists_seen
    kept, unknown = in_tail | listed, np.full(len(events), np.nan)
    # The key of the charges is the one that no conversion of the file changes.
    columns = Columns(rows, alias=aliases(events)[-1] if lists_seen else rows.key)
    columns |= {name: events.rows.get(name, unknown) for name in ("source", "entry", "zenith", "energy")}
    arrays = []
    for name, kind in zip(SCHEMA.names, SCHEMA.types, strict=True):
        is_known = listed if name == "alias" else in_tail
        arrays.append(pa.array(columns[name][kept].astype(kind.to_pandas_dtype()), kind, mask=~is_known[kept]))
    return pa.table(arrays, SCHEMA.with_metadata({"events": str(len(events))}))


@dataclass(frozen=True)
class FileStream(Stream[Part]):
    def parts(self, source: Source) -> Sequence[Part]:
        parts = self.reader.parts_of(source)
        for part in parts:
            part.with_residuals = self.calibration is not None  # a distortion may need the hits' distances
        return parts

    def notes_of(self, part: Part) -> StreamNotes:
        return StreamNotes(part.name, part.simulated, part.seed)

    def chunks(self, task: Task[Part], found: StreamNotes) -> Iterator[Events]:
        check, matched = ClassCheck(self.name, needs_truth=False), set[str]()
        for events in filter(len, self.reader.chunks(task.part, task.span, matched=matched)):
            check.add(events, task.part.name)
            found.sample += sample_of(events)
            yield events
        found.matched = sorted(matched)


class SimulatedSource(Source):
    """It stands for the simulator where the scoring loop expects a file."""

    def stamp(self) -> list[object]:
        return [self.location, None]


class SimulatedPart(NamedTuple):
    name: str
    size: int

    @property
    def identity(self) -> str:
        return self.name

    def spans(self, size: int) -> list[range]:
        return pieces(range(self.size), CHUNK_SIZE * max(size // CHUNK_SIZE, 1))


@dataclass(frozen=True)
class SimulatedStream(Stream[SimulatedPart]):
    """It gives the events that `gvdnn simulate` would write for the same seed and size."""

    simulation: Simulation
    seed: int
    size: int

    @property
    def settings(self) -> Mapping[str, object]:
        simulator = identity_of(self.name, self.reader.known_detector(), self.simulation)
        return {**super().settings, "simulator": simulator, "seed": self.seed, "events": self.size}

    @property
    def tasks_at_once(self) -> int:
        return int(min(numba.config.NUMBA_NUM_THREADS, MOST_SIMULATORS))

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self.name, self.reader.known_detector(), self.simulation)

    def parts(self, source: Source) -> Sequence[SimulatedPart]:
        return [SimulatedPart(f"{SIMULATOR}, seed {self.seed}", self.size)]

    def notes_of(self, part: SimulatedPart) -> StreamNotes:
        return StreamNotes(part.name, simulated=True, seed=self.seed)

    def chunks(self, task: Task[SimulatedPart], found: StreamNotes) -> Iterator[Events]:
        for span in pieces(task.span, CHUNK_SIZE):
            events = self._simulator(Chunk(self.seed, span.start // CHUNK_SIZE, len(span)))
            yield events.with_rows(source=constant(task.part.name, len(span)), entry=np.arange(span.start, span.stop))
