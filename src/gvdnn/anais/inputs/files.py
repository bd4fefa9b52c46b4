"""Named columns from ROOT, HDF5, Parquet and text files, in chunks."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import pyarrow.parquet as pq

from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.table import Array
from gvdnn.io.sources import Source, suffix_of
from gvdnn.io.tables import PARQUET_SUFFIXES, TEXT_SUFFIXES, read_table

HDF5_SUFFIXES = (".h5", ".hdf5")
SUFFIXES = (".root", *HDF5_SUFFIXES, *PARQUET_SUFFIXES, *TEXT_SUFFIXES)

Chunk = dict[str, Any]  # NumPy or Awkward arrays
Reader = Callable[[list[str], int], Iterator[Chunk]]  # of these columns, so many rows at a time


class Layout(NamedTuple):
    required: Sequence[str]
    optional: Sequence[str]
    rows: int  # in a chunk


def read_columns(source: Source, *layouts: Layout) -> Iterator[Chunk]:
    """The columns of the first layout that the file fits; text fits only the last. `n[0]` is an item of a list `n`."""
    suffix = suffix_of(source.path)
    if suffix in TEXT_SUFFIXES:
        for frame in read_table(source.path, layouts[-1].required, layouts[-1].optional):
            yield {str(name): column.to_numpy() for name, column in frame.items()}
        return
    if suffix not in SUFFIXES:
        raise UserError(f"{source}: the name must end in one of {', '.join(SUFFIXES)} or WaveDump's .dat")
    opener = _root if suffix == ".root" else _hdf5 if suffix in HDF5_SUFFIXES else _parquet
    with naming_file(source), opener(source) as (names, read):
        missing = [[name for name in layout.required if not _locate(name, names)] for layout in layouts]
        if all(missing):
            wanted = ", nor ".join(", ".join(names) for names in missing)
            raise UserError(f"no column {wanted}; there are: {', '.join(names)[:500]}")
        layout = layouts[missing.index([])]
        places = {name: place for name in (*layout.required, *layout.optional) if (place := _locate(name, names))}
        for chunk in read(sorted({column for column, _ in places.values()}), layout.rows):
            yield {name: _item(chunk[column], index) for name, (column, index) in places.items()}


def as_numbers(column: Any, name: str) -> Array:
    """One number per event, and NaN for a missing one."""
    if column.ndim != 1:
        raise UserError(f"column {name} holds a list per event, where one number is needed, such as {name}[0]")
    values = ak.to_numpy(column) if isinstance(column, ak.Array) else column
    if values.dtype.kind not in "biuf":
        raise UserError(f"column {name} must hold numbers")
    return np.asarray(values.astype(np.float64).filled(np.nan) if np.ma.is_masked(values) else values)


def _locate(name: str, names: Collection[str]) -> tuple[str, int | None] | None:
    if name in names:
        return name, None
    match = re.fullmatch(r"(.+)\[(\d+)\]", name)
    return (match[1], int(match[2])) if match and match[1] in names else None


def _item(column: Any, index: int | None) -> Any:
    return column if index is None else ak.pad_none(column, index + 1, axis=1)[:, index]


@contextmanager
def _root(source: Source) -> Iterator[tuple[list[str], Reader]]:
    import uproot

    with source.path.open("rb") as stream, uproot.open(stream, array_cache=None) as file:
        trees = file.keys(filter_classname=["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"], cycle=False)
        name = source.name or (trees[0] if len(trees) == 1 else None)
        if name is None or name.partition(";")[0] not in trees:
            raise UserError(f"name one of its trees, as in file.root:tree; there are: {', '.join(trees) or 'none'}")
        tree = file[name]

        def read(columns: list[str], rows: int) -> Iterator[Chunk]:
            # Whole baskets, or each chunk would unpack a large one again.
            if isinstance(tree, uproot.TTree):
                edges = tree.common_entry_offsets(filter_name=columns.__contains__)
            else:
                edges = [*(cluster.num_first_entry for cluster in tree.cluster_summaries), tree.num_entries]
            start = 0
            for stop in edges:
                if stop > start and (stop - start >= rows or stop == edges[-1]):
                    arrays = {name: tree[name].array(entry_start=start, entry_stop=stop) for name in columns}
                    for first in range(0, stop - start, rows):
                        yield {name: array[first : first + rows] for name, array in arrays.items()}
                    start = stop

        yield tree.keys(full_paths=not isinstance(tree, uproot.TTree)), read


@contextmanager
def _hdf5(source: Source) -> Iterator[tuple[list[str], Reader]]:
    """The datasets of a group, or the fields of one dataset."""
    import h5py

    with h5py.File(source.path, rdcc_nbytes=2**26) as file:
        if source.name and source.name not in file:
            raise UserError(f"no such group; there are: {', '.join(file)[:500]}")
        node = file[source.name or "/"]
        is_group = isinstance(node, h5py.Group)

        def read(columns: list[str], rows: int) -> Iterator[Chunk]:
            sizes = {name: len(node[name] if is_group else node) for name in columns}
            if len(set(sizes.values())) > 1:
                raise UserError(f"its datasets differ in length: {sizes}")
            for start in range(0, max(sizes.values()), rows):
                part = slice(start, start + rows)
                yield {name: _from_h5py(node[name][part] if is_group else node[name, part]) for name in columns}

        yield list(node if is_group else node.dtype.names or ()), read


def _from_h5py(values: Array) -> Any:
    """h5py gives rows of varying length as an array of arrays, and numbers in the file's byte order."""
    if values.dtype == object and isinstance(values[0], np.ndarray):
        return ak.unflatten(np.concatenate(list(values)), [len(row) for row in values])
    return values.astype(values.dtype.newbyteorder("="), copy=False)


@contextmanager
def _parquet(source: Source) -> Iterator[tuple[list[str], Reader]]:
    with pq.ParquetFile(source.path, buffer_size=2**20, pre_buffer=False) as file:

        def read(columns: list[str], rows: int) -> Iterator[Chunk]:
            for batch in file.iter_batches(rows, columns=columns):
                yield {name: ak.from_arrow(batch[name]) for name in columns}

        yield file.schema_arrow.names, read
