"""The unit of scoring: a span of one part, from its file to its shards. It runs in this process or on a worker."""

import hashlib
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from gvdnn.core.errors import FileError, MachineError
from gvdnn.io.shards import write_shards
from gvdnn.scoring.scorer import Notes, TableMaker, Task


def source_number(task_name: str) -> int:
    return int(task_name.split("-")[1])


@dataclass(frozen=True)
class Receipt:
    """What a finished task has written. Those of release 0.1.0 lack the fields that have defaults."""

    n_events: int
    shards: dict[str, int]  # their sizes in bytes
    notes: Notes
    checksums: dict[str, str] = field(default_factory=dict)
    n_tasks: int | None = None  # that its input file has; None if some part of that file could not be opened
    origin: str | None = None  # a hash of the model, the settings and that file's stamp


Results = Generator[tuple[Task[Any], Receipt | FileError], None, None]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def run_task(
    maker: TableMaker[Any], task: Task[Any], output: Path, advance: Callable[[int], object] | None = None
) -> Receipt | FileError:
    """Write the task's shards, or return what is wrong with its input. Doing it twice writes the same files."""
    notes: Notes = {}
    n_events = 0

    def tables() -> Iterator[pa.Table]:
        nonlocal n_events
        for table in maker.tables(task, notes):
            yield table
            n_events += maker.n_events(table)
            if advance:
                advance(maker.n_events(table))

    try:
        shards = write_shards(tables(), output, task.name)
    except FileError as error:
        return error
    except MemoryError as error:
        raise MachineError(f"this machine ran out of memory while it scored {task.part.name}") from error
    sizes = {shard.name: shard.stat().st_size for shard in shards}
    return Receipt(n_events, sizes, notes, {shard.name: checksum(shard) for shard in shards})


def run_here(
    maker: TableMaker[Any], tasks: Iterable[Task[Any]], output: Path, advance: Callable[[int], object]
) -> Results:
    """Yield the results in order. When the job stops, as at Ctrl-C, the running tasks end at their next table."""
    if maker.tasks_at_once == 1:
        yield from ((task, run_task(maker, task, output, advance)) for task in tasks)
        return
    stopped, counting = threading.Event(), threading.Lock()

    def advance_or_stop(n_events: int) -> None:
        if stopped.is_set():
            raise CancelledError
        with counting:
            advance(n_events)

    def run(task: Task[Any]) -> tuple[Task[Any], Receipt | FileError]:
        return task, run_task(maker, task, output, advance_or_stop)

    running: deque[Future[tuple[Task[Any], Receipt | FileError]]] = deque()
    with ThreadPoolExecutor(maker.tasks_at_once) as pool:
        try:
            for task in tasks:
                running.append(pool.submit(run, task))
                if len(running) == maker.tasks_at_once:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            stopped.set()
