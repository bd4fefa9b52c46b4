"""Baikal-GVD's part in the scoring loop: events through the cascade, while the detector's health is watched."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import torch

from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.threads import in_threads
from gvdnn.events.health import Finding, Monitor
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events
from gvdnn.io.part import Part
from gvdnn.io.reading import SUFFIXES, Reader, Reading
from gvdnn.io.sources import Source, expand
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.stage import find_model
from gvdnn.scoring.baikal_summary import Summary, alarms_of, show, summarise
from gvdnn.scoring.loop import LoopSettings, score
from gvdnn.scoring.scorer import Notes, Scored, Scorer, Task

WORKERS_PER_GPU = 4  # reading and preparing events takes a core longer than scoring them takes a GPU


class Scoring(Reading, LoopSettings):
    model: Path
    input: str | list[str]
    cascade: bool
    hits: bool
    device: str
    anais: Any  # for ANAIS models alone


def score_files(config: dict[str, Any], output: Path) -> None:
    scoring = Scoring.parse(config)
    reader = scoring.reader()
    sources = expand(scoring.input, SUFFIXES)
    pipeline = Pipeline.load(scoring.model, "cpu")
    with naming_file(scoring.model):
        pipeline.refuse_other(reader.known_detector())
    model = find_model(scoring.model).absolute()
    scorer = CascadeScorer(model, pipeline.identity, scoring.device, reader, scoring.cascade, scoring.hits)
    score(scorer, sources, scoring, output)


@dataclass(frozen=True)
class CascadeScorer(Scorer[Part, Summary]):
    model: Path
    model_identity: str
    device: str
    reader: Reader
    cascade: bool
    hits: bool

    nullable_flags = ("quality",)

    @property
    def identity(self) -> str:
        return self.model_identity

    @property
    def settings(self) -> Mapping[str, object]:
        detector = self.reader.known_detector().model_dump(include={"name", "geometry", "centre"})
        return self.reader.description | {"detector": detector, "cascade": self.cascade, "hits": self.hits}

    def parts(self, source: Source) -> Sequence[Part]:
        return self.reader.parts_of(source)

    def tables(self, task: Task[Part], notes: Notes) -> Iterator[pa.Table]:
        pipeline, monitor = _pipeline(self.model, self.identity, self.device), Monitor(self.reader.detector)

        def chunks() -> Iterator[Events]:
            for events in self.reader.chunks(task.part, task.span):
                yield events
                monitor.add(events)

        def predict(events: Events) -> pa.Table:
            with naming_file(task.part.name):
                return pipeline.predict(events, cascade=self.cascade, hits=self.hits)

        yield from in_threads(predict, chunks(), 1)  # the next chunk is read meanwhile
        notes.update(findings=monitor.findings(), simulated=task.part.simulated)

    def schema(self) -> pa.Schema:
        pipeline = _pipeline(self.model, self.identity, "cpu")
        return pipeline.predict(prepare(Events.none()), cascade=self.cascade, hits=self.hits).schema

    def alarms(self, notes: Notes) -> Mapping[Hashable, str]:
        findings = [Finding(*finding) for finding in notes["findings"]]
        return {key: f"alarm: {finding.run}: {finding.text}" for key, finding in alarms_of(findings).items()}

    def summarise(self, scored: Scored) -> Summary:
        return summarise(scored, _pipeline(self.model, self.identity, "cpu"), self.reader.exclusions)

    def show(self, summary: Summary) -> None:
        show(summary)

    def n_local_workers(self, n_cores: int) -> int:
        n_gpus = len(self._gpus())
        return n_gpus * min(WORKERS_PER_GPU, max(n_cores // n_gpus, 1)) if n_gpus else n_cores

    def on_worker(self, number: int) -> Self:
        gpus = self._gpus()
        return replace(self, device=gpus[number % len(gpus)]) if gpus else self

    def _gpus(self) -> list[str]:
        if self.device in ("auto", "cuda"):
            return [f"cuda:{number}" for number in range(torch.cuda.device_count())]
        return [] if self.device == "cpu" else [self.device]


@lru_cache(maxsize=2)
def _pipeline(model: Path, identity: str, device: str) -> Pipeline:
    pipeline = Pipeline.load(model, device)
    if pipeline.identity != identity:
        raise UserError(f"{model}: the model changed while it was in use")
    return pipeline
