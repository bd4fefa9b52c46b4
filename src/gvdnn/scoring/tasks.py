"""The unit of scoring: a span of one part, from its file to its shards. It runs in this process or on a worker."""

import hashlib
from collections.abc import Callable, Iterator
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
            n_events += len(table)
            if advance:
                advance(len(table))

    try:
        shards = write_shards(tables(), output, task.name)
    except FileError as error:
        return error
    except MemoryError as error:
        raise MachineError(f"this machine ran out of memory while it scored {task.part.name}") from error
    sizes = {shard.name: shard.stat().st_size for shard in shards}
    return Receipt(n_events, sizes, notes, {shard.name: checksum(shard) for shard in shards})
