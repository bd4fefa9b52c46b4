"""Baikal-GVD's part in the scoring loop: events through the cascade, while the detector's health is watched."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import pyarrow as pa

from gvdnn.core.console import say
from gvdnn.core.devices import describe, find_device
from gvdnn.core.errors import FileError, UserError, as_faults_of_files, naming_file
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
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.pipeline.predictions import as_table, is_monte_carlo
from gvdnn.pipeline.stage import seen_by
from gvdnn.scoring.baikal_summary import Summary, TaskNotes, show, summarise
from gvdnn.scoring.cascade_tasks import NETWORKS, CascadeTasks
from gvdnn.scoring.familiarity import Familiarity
from gvdnn.scoring.kept import keep_detector, keep_model
from gvdnn.scoring.loop import score
from gvdnn.scoring.repeats import sample_of
from gvdnn.scoring.scorer import Notes, Scored, Scorer, Task
from gvdnn.scoring.settings import Scoring
from gvdnn.scoring.totals import RunningTotals, chances_in

FIRST_COUNTED = 200  # events that are all tried for h8s3; it fixes the number of EAS-like events to a quarter or better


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
class CascadeScorer(CascadeTasks[Part], Scorer[Part, Summary]):
    reader: Reader
    cascade: bool
    hits: bool
    allow_unfamiliar: bool
    dask: str | None
    small_files_are_unfamiliar: bool

    nullable_flags = ("quality", "seen")

    @property
    def settings(self) -> Mapping[str, object]:
        detector = self.reader.known_detector().model_dump(include={"name", "geometry", "centre"})
        return self.reader.description | {"detector": detector, "cascade": self.cascade, "hits": self.hits}

    @property
    def _pipeline(self) -> Pipeline:
        """The model on the CPU, for all but the scoring itself."""
        return self.pipeline("cpu", allow_unfamiliar=False)

    def parts(self, source: Source) -> Sequence[Part]:
        parts = self.reader.parts_of(source)
        for part in parts:
            part.with_residuals = False
        return parts

    def begin(self, output: Path) -> Self:
        if self.dask in (None, "local"):  # a scheduler's workers choose their own, which the summary names
            devices = [describe(find_device(self.device))]
            if self.dask:
                devices = [describe(find_device(gpu)) for gpu in self.gpus()] or ["cpu"]
            say(f"Scoring on {', '.join(devices)}")
            record_facts(output, device=", ".join(devices))
        return self

    def tables(self, task: Task[Part], notes: Notes) -> Iterator[pa.Table]:
        part, monitor = task.part, Monitor(self.reader.detector)
        pipeline = self.pipeline(self.device, allow_unfamiliar=True)  # `familiarity` judges
        familiarity = Familiarity(self._pipeline, self.reader, self.allow_unfamiliar)
        device = describe(find_device(self.device))
        found = TaskNotes(part=part.name, simulated=part.simulated, seed=part.seed, device=device)
        seen, seeds = seen_by(pipeline.stages.values()), set() if part.seed is None else {part.seed}
        matched, totals, counts = (
            set[str](),
            RunningTotals(),
            NOISE_FILTER in pipeline.stages and pipeline.last_selection,
        )

        def chunks() -> Iterator[Events]:
            found.unfamiliar = familiarity.doubts_neighbours(part, task.span)
            for events in self.reader.chunks(part, task.span, matched=matched):
                found.unfamiliar |= familiarity.doubts(events, part.name)
                yield events.with_rows(seen=seen.among(events, seeds)) if is_monte_carlo(events) else events
                monitor.add(events)
                found.sample += sample_of(events)

        def predict(events: Events) -> pa.Table:
            with as_faults_of_files(), NETWORKS:  # scores may overflow
                verdicts = pipeline.judge(events, cascade=self.cascade)
                if counts:
                    totals.add(pipeline, events, verdicts, chances_in(task, events, FIRST_COUNTED))
            return as_table(events, verdicts, self.hits)

        yield from in_threads(predict, chunks(), 1)  # the next chunk is read meanwhile
        if counts:
            found.scored, found.unseen = (
                totals.scored.model_dump(),
                totals.unseen.model_dump() if totals.unseen else None,
            )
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
