"""Parquet with one row per event: our own, with a list `hits` of records, or any other through a column map."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gvdnn.core.errors import UserError
from gvdnn.core.output import atomic
from gvdnn.events.arrays import from_awkward, to_awkward
from gvdnn.events.table import Array, Events, offsets_of
from gvdnn.io.formats import Format
from gvdnn.io.part import Part, chunk_size

HIT_COLUMNS = ("q", "t", "x", "y", "z", "channel", "signal", "t_res", "distance")
ROW_COLUMNS = (
    *("zenith", "azimuth", "energy", "n_muons", "weight", "origin"),
    *("key", "cluster", "event_id", "season", "run", "time_ns"),
)


def write_events(events: Events, path: Path, metadata: dict[str, str] | None = None) -> None:
    table = ak.to_arrow_table(to_awkward(_stored(events)), extensionarray=False, list_to32=True)
    with atomic(path) as partial:
        pq.write_table(table.replace_schema_metadata(metadata), partial, compression="zstd", use_dictionary=False)


def holds_events(path: Path) -> bool:
    """As opposed to one row for each hit."""
    with pq.ParquetFile(path) as file:
        return any(leaf.max_repetition_level for leaf in file.schema)


class EventParquet(Part):
    def __init__(self, path: Path) -> None:
        super().__init__(path, path)
        metadata = pq.read_metadata(path).metadata or {}
        self.simulated = b"gvdnn.simulated" in metadata
        self.seed = int(metadata[b"gvdnn.seed"]) if b"gvdnn.seed" in metadata else None
        self.detector = metadata.get(b"gvdnn.detector", b"").decode() or None

    def spans(self, size: int) -> list[range]:
        """Whole row groups, since Parquet can start reading nowhere else."""
        starts = _group_starts(pq.read_metadata(self.path))
        _, first = np.unique(starts[:-1] // size, return_index=True)
        return [range(start, stop) for start, stop in pairwise([*starts[first].tolist(), int(starts[-1])])]

    def read(self, span: range) -> Iterator[Events]:
        with pq.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
            columns = self._columns(_leaves(file))
            for number, start in enumerate(_group_starts(file.metadata)[:-1].tolist()):
                group = file.metadata.row_group(number)
                if start not in span or not group.num_rows:
                    continue
                n_values = max(group.column(leaf).num_values for leaf in range(group.num_columns))
                for batch in file.iter_batches(chunk_size(n_values / group.num_rows), [number], columns):
                    yield self._events(_as_awkward(batch), range(start, start + len(batch)))
                    start += len(batch)

    def _columns(self, leaves: dict[str, int]) -> list[str]:
        if not any(name.startswith("hits.") for name in leaves):
            raise UserError(f"no list `hits`, so it needs format=; its columns are: {', '.join(leaves)[:1000]}")
        _refuse_nesting(leaves, [f"hits.{name}" for name in HIT_COLUMNS])
        return ["hits", *(name for name in ROW_COLUMNS if name in leaves)]

    def _events(self, array: ak.Array, entries: range) -> Events:
        return _stored(from_awkward(array)).with_rows(entry=np.arange(entries.start, entries.stop))


class MappedParquet(EventParquet):
    def __init__(self, path: Path, format: Format, centre: tuple[float, float, float]) -> None:
        super().__init__(path)
        self.format, self.centre = format, centre

    def _columns(self, leaves: dict[str, int]) -> list[str]:
        wanted = [mapped.column for mapped in self.format.columns.values()]
        if missing := [name for name in wanted if name not in leaves]:
            raise UserError(f"no column {', '.join(missing)}; there are: {', '.join(leaves)[:1000]}")
        _refuse_nesting(leaves, wanted)
        return sorted({*wanted, *(name.partition(".")[0] for name in wanted)})

    def _events(self, array: ak.Array, entries: range) -> Events:
        paths = {name: mapped.column for name, mapped in self.format.columns.items()}
        stored = {name: array[path if path in array.fields else tuple(path.split("."))] for name, path in paths.items()}
        return self.format.events_from(stored, entries, self.centre)


def _leaves(file: pq.ParquetFile) -> dict[str, int]:
    """Each column of values, named by its fields as in `hits.t`, and the number of lists around it."""
    return {re.sub(r"\.list\.[^.]+", "", leaf.path): leaf.max_repetition_level for leaf in file.schema}


def _refuse_nesting(leaves: dict[str, int], wanted: list[str]) -> None:
    if deep := [name for name in wanted if leaves.get(name, 0) > 1]:
        raise UserError(f"{deep[0]} must hold one list of numbers for each event, and holds lists of lists")


def _group_starts(metadata: pq.FileMetaData) -> Array:
    return offsets_of(np.array([metadata.row_group(n).num_rows for n in range(metadata.num_row_groups)], np.int64))


def _as_awkward(batch: pa.RecordBatch) -> ak.Array:
    return ak.from_arrow(batch.replace_schema_metadata(None))


def _stored(events: Events) -> Events:
    return Events(events.offsets, events.hits.only(*HIT_COLUMNS), events.rows.only(*ROW_COLUMNS))
