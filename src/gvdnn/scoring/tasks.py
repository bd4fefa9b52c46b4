"""The unit of scoring: a span of one part, from its file to its shards. It runs in this process or on a worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import pyarrow as pa

from gvdnn.core.errors import UserError, collecting_failures, naming_file
from gvdnn.core.threads import in_threads
from gvdnn.events.health import Finding, Monitor
from gvdnn.events.table import Events
from gvdnn.io.part import Part
from gvdnn.io.reading import Reader
from gvdnn.io.shards import write_shards
from gvdnn.pipeline.cascade import Pipeline


@dataclass(frozen=True)
class Job:
    """What all tasks share. Its paths are absolute, for workers that stand elsewhere."""

    model: Path
    model_identity: str
    device: str
    reader: Reader
    cascade: bool
    hits: bool
    output: Path


@dataclass(frozen=True)
class Task:
    name: str  # names sort in the input's order
    part: Part
    span: range


@dataclass
class Receipt:
    n_events: int = 0
    shards: dict[str, int] = field(default_factory=dict)  # their sizes in bytes
    findings: list[Finding] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def score_task(job: Job, task: Task, advance: Callable[[int], object] | None = None) -> Receipt:
    """Doing it twice writes the same files twice. If its input is bad, it leaves no rows at all."""
    pipeline = _pipeline(job.model, job.model_identity, job.device)
    receipt, monitor = Receipt(), Monitor(job.reader.detector)

    def chunks() -> Iterator[Events]:
        for events in job.reader.chunks(task.part, task.span):
            yield events
            monitor.add(events)

    def predict(events: Events) -> pa.Table:
        with naming_file(task.part.name):
            return pipeline.predict(events, cascade=job.cascade, hits=job.hits)

    def tables() -> Iterator[pa.Table]:
        for table in in_threads(predict, chunks(), 1):  # the next chunk is read meanwhile
            yield table
            receipt.n_events += len(table)
            if advance:
                advance(len(table))

    with collecting_failures(receipt.failures):
        receipt.shards = {path.name: path.stat().st_size for path in write_shards(tables(), job.output, task.name)}
        receipt.findings = monitor.findings()
    return receipt


@lru_cache(maxsize=1)
def _pipeline(model: Path, identity: str, device: str) -> Pipeline:
    pipeline = Pipeline.load(model, device)
    if pipeline.identity != identity:
        raise UserError(f"{model}: the model changed while it was in use")
    return pipeline
