"""Baikal-GVD's part in the scoring loop: events through the cascade, while the detector's health is watched."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import pyarrow as pa
import torch

from gvdnn.core.console import say
from gvdnn.core.devices import describe, find_device
from gvdnn.core.errors import FileError, MachineError, UserError, naming_file
from gvdnn.core.output import MANIFEST, record_facts
from gvdnn.core.threads import in_threads
from gvdnn.events.health import Monitor
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events
from gvdnn.io.part import Part
from gvdnn.io.reading import Reader
from gvdnn.io.sources import Source
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.folder import find_model
from gvdnn.scoring.baikal_summary import Summary, TaskNotes, show, summarise
from gvdnn.scoring.familiarity import Familiarity
from gvdnn.scoring.kept import keep_detector, keep_model
from gvdnn.scoring.loop import score
from gvdnn.scoring.repeats import sample_of
from gvdnn.scoring.scorer import Notes, Scored, Scorer, Task
from gvdnn.scoring.settings import Scoring

WORKERS_PER_GPU = 4  # one core reads and prepares events more slowly than a GPU is expected to score them


def score_files(scoring: Scoring, output: Path) -> None:
    reader = scoring.reader()
    listing = reader.find(scoring.input)
    pipeline = Pipeline.load(scoring.model, "cpu")
    with naming_file(scoring.model):
        pipeline.refuse_other(reader.known_detector())
    is_new = not (output / MANIFEST).exists()  # otherwise an exclusion may have matched an earlier input
    if (scoring.exclude.runs or scoring.exclude.channels) and is_new and not listing.failures:
        with suppress(FileError):  # the runs of a file that cannot be opened are not known
            reader.refuse_unmatchable(reader.parts_in(listing.sources))
    familiarity = Familiarity(pipeline, reader, scoring.allow_unfamiliar)
    scorer = CascadeScorer(
        model=find_model(scoring.model).absolute(),
        model_identity=pipeline.identity,
        reader=reader,
        cascade=scoring.cascade,
        hits=scoring.hits,
        allow_unfamiliar=scoring.allow_unfamiliar,
        device=scoring.device,
        dask=scoring.dask,
        small_files_are_unfamiliar=familiarity.doubts_small_files(listing.sources),
    )
    score(scorer, listing, scoring, output)


@dataclass(frozen=True)
class CascadeScorer(Scorer[Part, Summary]):
    model: Path
    model_identity: str
    reader: Reader
    cascade: bool
    hits: bool
    allow_unfamiliar: bool
    device: str
    dask: str | None
    small_files_are_unfamiliar: bool

    nullable_flags = ("quality",)

    @property
    def identity(self) -> str:
        return self.model_identity

    @property
    def settings(self) -> Mapping[str, object]:
        detector = self.reader.known_detector().model_dump(include={"name", "geometry", "centre"})
        return self.reader.description | {"detector": detector, "cascade": self.cascade, "hits": self.hits}

    @property
    def _pipeline(self) -> Pipeline:
        """The model on the CPU, for all but the scoring itself."""
        return _load(self.model, self.identity, "cpu", allow_unfamiliar=False)

    def parts(self, source: Source) -> Sequence[Part]:
        parts = self.reader.parts_of(source)
        for part in parts:
            part.with_residuals = False
        return parts

    def begin(self, output: Path) -> Self:
        if self.dask in (None, "local"):  # a scheduler's workers choose their own, which the summary names
            devices = [describe(find_device(self.device))]
            if self.dask:
                devices = [describe(find_device(gpu)) for gpu in self._gpus()] or ["cpu"]
            say(f"Scoring on {', '.join(devices)}")
            record_facts(output, device=", ".join(devices))
        return self

    def tables(self, task: Task[Part], notes: Notes) -> Iterator[pa.Table]:
        part, monitor = task.part, Monitor(self.reader.detector)
        pipeline = _load(self.model, self.identity, self.device, allow_unfamiliar=True)  # `familiarity` judges
        familiarity = Familiarity(self._pipeline, self.reader, self.allow_unfamiliar)
        found = TaskNotes(part=part.name, simulated=part.simulated, device=describe(find_device(self.device)))
        matched: set[str] = set()

        def chunks() -> Iterator[Events]:
            found.unfamiliar = familiarity.doubts_neighbours(part, task.span)
            for events in self.reader.chunks(part, task.span, matched=matched):
                found.unfamiliar |= familiarity.doubts(events, part.name)
                yield events
                monitor.add(events)
                found.sample += sample_of(events)

        def predict(events: Events) -> pa.Table:
            try:
                return pipeline.predict(events, cascade=self.cascade, hits=self.hits)
            except MachineError:
                raise
            except UserError as error:  # overflowing scores, which name the file; any other error stops the job
                raise FileError(error) from error

        yield from in_threads(predict, chunks(), 1)  # the next chunk is read meanwhile
        notes.update(asdict(replace(found, findings=monitor.findings(), matched=sorted(matched))))

    def schema(self) -> pa.Schema:
        return self._pipeline.predict(prepare(Events.none()), cascade=self.cascade, hits=self.hits).schema

    def alarms(self, notes: Notes) -> Mapping[Hashable, str]:
        return {key: f"alarm: {found.run}: {found.text}" for key, found in TaskNotes.of(notes).alarms().items()}

    def faults(self, scored: Scored) -> list[str]:
        matches = [TaskNotes.of(notes).matched for notes in scored.notes]
        if None not in matches:
            try:
                self.reader.exclusions.refuse_unmatched({name for names in matches for name in names or ()})
            except UserError as error:
                return [f"{error}, and choose another output="]
        return []

    def summarise(self, scored: Scored) -> Summary:
        keep_model(self.model, scored.output)
        keep_detector(self.reader.known_detector(), scored.output)
        summary = summarise(scored, self._pipeline, self.reader.exclusions, self.small_files_are_unfamiliar)
        if self.dask not in (None, "local"):
            say(f"The workers scored on {', '.join(summary.devices)}")
            record_facts(scored.output, device=", ".join(summary.devices))
        return summary

    def show(self, summary: Summary) -> None:
        show(summary)

    def n_local_workers(self, n_cores: int) -> int:
        n_gpus = len(self._gpus())
        return n_gpus * min(WORKERS_PER_GPU, max(n_cores // n_gpus, 1)) if n_gpus else n_cores

    def on_worker(self, number: int) -> Self:
        gpus = self._gpus()
        return replace(self, device=gpus[number % len(gpus)]) if gpus else self

    def _gpus(self) -> list[str]:
        """Return the GPUs of this machine that the setting `device` stands for."""
        if find_device(self.device).type == "cpu":
            return []
        return [self.device] if ":" in self.device else [f"cuda:{n}" for n in range(torch.cuda.device_count())]


@lru_cache(maxsize=2)
def _load(model: Path, identity: str, device: str, allow_unfamiliar: bool) -> Pipeline:
    pipeline = Pipeline.load(model, device, allow_unfamiliar)
    if pipeline.identity != identity:
        raise UserError(f"{model}: the model changed while it was in use")
    return pipeline
