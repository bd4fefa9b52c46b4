"""Parquet, with a checksum on every page that we write, which is verified on reading."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gvdnn.core.output import atomic
from gvdnn.events.table import offsets_of
from gvdnn.io.containers.table import Chunk, Request, Table, Values, side_by_side
from gvdnn.io.part import CHUNK_HITS, chunk_size, is_huge, overlap, pieces
from gvdnn.io.sources import Source

SUFFIXES = (".parquet", ".pq")


def write_parquet(table: pa.Table, path: Path, **options: Any) -> None:
    """Write the file whole or not at all. The `options` are those of `pyarrow.parquet.write_table`."""
    with atomic(path) as partial, pa.OSFile(os.fsencode(partial), "w") as file:
        pq.write_table(table, file, **{"compression": "zstd"} | options, write_page_checksum=True)


@contextmanager
def open_parquet(file: Path | Source) -> Iterator[pq.ParquetFile]:
    source = Source(file) if isinstance(file, Path) else file
    with source.open() if isinstance(source.location, str) else pa.OSFile(os.fsencode(source.location)) as stream:
        yield pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)


@contextmanager
def open_columns(source: Source) -> Iterator["Parquet"]:
    with open_parquet(source) as file:
        yield Parquet(file)


def holds_lists(source: Source) -> bool:
    with open_columns(source) as table:
        return any(map(table.depth, table.names))


class Parquet(Table):
    """A Parquet file as a table. A column within records is named by its fields, as in `hits.t`."""

    def __init__(self, file: pq.ParquetFile) -> None:
        self._file, footer = file, file.metadata
        self._numbers = {re.sub(r"\.list\.[^.]+", "", leaf.path): number for number, leaf in enumerate(file.schema)}
        self._starts = offsets_of(np.array([footer.row_group(n).num_rows for n in range(footer.num_row_groups)], int))
        self._extensions = {field.name for field in file.schema_arrow if "extension<" in str(field.type)}
        stored = footer.metadata or {}
        self.metadata = {key.decode(errors="replace"): stored[key].decode(errors="replace") for key in stored}

    @property
    def names(self) -> Sequence[str]:
        return list(self._numbers)

    def n_rows(self) -> int:
        return int(self._starts[-1])

    def depth(self, column: str) -> int:
        """Return the number of lists around the column's values."""
        return int(self._file.schema.column(self._numbers[column]).max_repetition_level)

    def spans(self, size: int) -> list[range]:
        """Return whole row groups, since Parquet can start reading nowhere else."""
        _, first = np.unique(self._starts[:-1] // size, return_index=True)
        return [range(start, stop) for start, stop in pairwise([*self._starts[first].tolist(), self.n_rows()])]

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        for group, (start, stop) in enumerate(pairwise(self._starts.tolist())):
            if overlap(range(start, stop), request.span):
                yield from self._group(group, range(start, stop), request)

    def _group(self, group: int, entries: range, request: Request) -> Iterator[Chunk]:
        footer, span = self._file.metadata.row_group(group), request.span
        n_values = {name: footer.column(self._numbers[name]).num_values for name in request.columns}
        widest = max(n_values, key=n_values.__getitem__)
        size = request.size or (chunk_size(n_values[widest] / len(entries)) if self.depth(widest) else CHUNK_HITS)
        batches = [rows for rows in pieces(entries, size) if rows.start < span.stop]
        chunks = [wanted for rows in batches if (wanted := overlap(rows, span))]

        def read(names: Sequence[str]) -> Iterator[dict[str, Values]]:
            stored = self._file.iter_batches(size, [group], list(dict.fromkeys(map(self._path, names))))
            for rows, batch in zip(batches, stored, strict=False):
                if wanted := overlap(rows, span):
                    yield _values(batch[wanted.start - rows.start : wanted.stop - rows.start], names)

        # A column's reader keeps the buffers of a huge event, so then each must finish before the next starts.
        may_be_huge = not request.size and is_huge(np.asarray(n_values[widest] - len(entries) + 1))
        if may_be_huge and any(values[widest].n_unread.any() for values in read([widest])):
            return side_by_side(chunks, {name: [values[name] for values in read([name])] for name in request.columns})
        return (Chunk.of(rows, values) for rows, values in zip(chunks, read(request.columns), strict=True))

    def _path(self, column: str) -> str:
        """Return what to ask pyarrow for. Records of an extension type, as Awkward once wrote, come only whole."""
        path = str(self._file.schema.column(self._numbers[column]).path)
        top = path.partition(".")[0]
        return top if top in self._extensions else path


def _values(batch: pa.RecordBatch, names: Sequence[str]) -> dict[str, Values]:
    array = ak.from_arrow(batch.replace_schema_metadata(None))
    return {name: Values.of(_field(array, name)) for name in names}


def _field(array: ak.Array, name: str) -> ak.Array:
    """Follow the dots of `name` into records, whose fields may have dots of their own."""
    if name in array.fields:
        return array[name]
    outer = max((field for field in array.fields if name.startswith(f"{field}.")), key=len)
    return _field(array[outer], name[len(outer) + 1 :])
