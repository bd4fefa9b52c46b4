"""Parquet, with a checksum on every page that we write, which is verified on reading."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, tee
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
    """A column within records is named by its fields, as in `hits.t`."""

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

        def columns(names: Sequence[str]) -> dict[str, Iterable[Values]]:
            streams: dict[str, Iterable[Values]] = {}
            for path in set(map(self._path, names)):
                sharing = [name for name in names if self._path(name) == path]
                stored = self._file.iter_batches(size, [group], [path], use_threads=False)
                copies = tee(stored, len(sharing)) if len(sharing) > 1 else [stored]
                for name, copy in zip(sharing, copies, strict=True):
                    streams[name] = _values(name, copy, batches, span)
            return streams

        streams = columns(request.columns)
        # A column's reader keeps the buffers of a huge event, so then each must finish before the next starts.
        may_be_huge = not request.size and is_huge(np.asarray(n_values[widest] - len(entries) + 1))
        if may_be_huge and any(values.n_unread.any() for values in columns([widest])[widest]):
            streams = {name: list(streams.pop(name)) for name in request.columns}
        return side_by_side(filter(None, (overlap(rows, span) for rows in batches)), streams)

    def _path(self, column: str) -> str:
        """Return what to ask pyarrow for. Records of an extension type, as Awkward once wrote, come only whole."""
        path = str(self._file.schema.column(self._numbers[column]).path)
        top = path.partition(".")[0]
        return top if top in self._extensions else path


def _values(name: str, stored: Iterator[pa.RecordBatch], batches: Sequence[range], span: range) -> Iterator[Values]:
    for rows, batch in zip(batches, stored, strict=False):
        if wanted := overlap(rows, span):
            array = ak.from_arrow(batch.column(0)[wanted.start - rows.start : wanted.stop - rows.start])
            fields = name.removeprefix(batch.schema.names[0])[1:]
            if array.fields:
                array = array[fields if fields in array.fields else tuple(fields.split("."))]
            yield Values.of(array)
