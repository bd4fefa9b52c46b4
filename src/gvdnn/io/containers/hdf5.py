"""HDF5: the datasets below a group, or the fields of one dataset."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import awkward as ak
import h5py
import hdf5plugin  # noqa: F401  registers Blosc, LZ4, Zstandard and other filters
import numpy as np

from gvdnn.core.errors import UserError
from gvdnn.events.table import Array
from gvdnn.io.containers.table import Chunk, Request, Table, Values, side_by_side
from gvdnn.io.part import CHUNK_HITS, pieces, within
from gvdnn.io.sources import Source

SUFFIXES = (".h5", ".hdf5", ".hdf", ".lh5")


@contextmanager
def open_hdf5(source: Source) -> Iterator[h5py.File]:
    with ExitStack() as stack:
        file = stack.enter_context(source.open()) if isinstance(source.location, str) else source.location
        yield stack.enter_context(h5py.File(file, "r", rdcc_nbytes=1 << 24))


@contextmanager
def open_group(source: Source) -> Iterator["Group"]:
    with open_hdf5(source) as file:
        if source.name and source.name not in file:
            raise UserError(f"no group or dataset {source.name}; there are: {', '.join(file)[:500]}")
        node = file[source.name or "/"]
        if isinstance(node, h5py.Group) and len(node) == 1 and _fields(only := next(iter(node.values()))):
            node = only
        yield Group(node)


def _fields(node: Any) -> Sequence[str]:
    return (node.dtype.names or ()) if isinstance(node, h5py.Dataset) else ()


class Group(Table):
    """A group as a table. A column's name is its path from the group, such as `ch0/raw/energy`."""

    def __init__(self, node: h5py.Group | h5py.Dataset) -> None:
        self._node, self.name = node, node.name

    @cached_property
    def _columns(self) -> dict[str, tuple[h5py.Dataset, str]]:
        """Each column's dataset, and its field there if it has fields."""
        if isinstance(self._node, h5py.Dataset):
            return {field: (self._node, field) for field in _fields(self._node)}
        paths = list(self._node)  # with the links, which `visit` leaves out
        self._node.visit(paths.append)
        columns: dict[str, tuple[h5py.Dataset, str]] = {}
        for path in paths:
            if isinstance(dataset := self._node.get(path), h5py.Dataset) and dataset.ndim:
                fields = _fields(dataset) or [""]
                columns |= {f"{path}/{field}".rstrip("/"): (dataset, field) for field in fields}
        return columns

    @property
    def names(self) -> Sequence[str]:
        return list(self._columns)

    def n_rows(self) -> int:
        """Return the length of the longest dataset. Those that are read together must be of one length."""
        return max((len(dataset) for dataset, _ in self._columns.values()), default=0)

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        datasets = {name: self._columns[name][0] for name in request.columns}
        if len(set((lengths := {name: len(dataset) for name, dataset in datasets.items()}).values())) > 1:
            raise UserError(f"its datasets differ in length: {lengths}")
        width = max(dataset.size // max(len(dataset), 1) for dataset in datasets.values())
        rows = pieces(within(request.span, max(lengths.values())), request.size or max(1, CHUNK_HITS // max(width, 1)))
        yield from side_by_side(rows, {name: self._column(name, rows) for name in request.columns})

    def _column(self, name: str, rows: Sequence[range]) -> Iterator[Values]:
        dataset, field = self._columns[name]
        for entries in rows:
            yield Values.of(_as_awkward((dataset.fields(field) if field else dataset)[entries.start : entries.stop]))


def _as_awkward(values: Array) -> ak.Array:
    """Convert h5py's array, which has rows of varying length as arrays, and the file's byte order."""
    if values.dtype != object:
        return ak.Array(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
    if isinstance(values[0], np.ndarray):
        return ak.unflatten(np.concatenate(list(values)), [len(row) for row in values])
    return ak.Array(values.astype(bytes))
