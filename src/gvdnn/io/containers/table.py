"""What the readers of all containers offer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gvdnn.core.errors import UserError
from gvdnn.events.table import Array
from gvdnn.io.part import EVERYTHING, is_huge, pieces

NO_NUMBER = ("", "na", "n/a", "null", "none")


@dataclass(frozen=True)
class Chunk:
    """Some columns of consecutive rows."""

    entries: range
    columns: Mapping[str, ak.Array]
    n_unread: Array  # for each row, the length of a list that was too long to keep and is empty here; otherwise 0

    @classmethod
    def of(cls, entries: range, columns: Mapping[str, "Values"]) -> Self:
        if any(len(values.array) != len(entries) for values in columns.values()):
            raise UserError(f"is damaged: a column lacks some of the rows {entries.start} to {entries.stop}")
        n_unread = np.max([values.n_unread for values in columns.values()], axis=0)
        return cls(entries, {name: values.array for name, values in columns.items()}, n_unread)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> ak.Array:
        return self.columns[name]

    def numbers(self, name: str) -> Array:
        """Return one number for each row, and NaN for a missing one."""
        return as_numbers(self[name], name)


def as_numbers(column: ak.Array, name: str) -> Array:
    if column.ndim != 1:
        raise UserError(f"column {name} holds a list per event, where one number is needed, such as {name}[0]")
    flat = column.layout.content if isinstance(column.layout, ak.contents.UnmaskedArray) else column.layout
    if flat.is_numpy and flat.dtype.kind in "iuf":  # the way through Arrow takes 0.3 ms, which a small file feels
        return np.asarray(flat.data)
    values = ak.to_arrow(column, extensionarray=False)
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        values = parse_numbers(values, name)
    return np.asarray(values.to_numpy(zero_copy_only=False))


def parse_numbers(column: pa.Array, name: str, decimal_comma: bool = False) -> pa.Array:
    """Parse text as numbers. Whole ones stay integers, since ids and times in ns since 1970 do not fit a float."""
    cells = pc.ascii_lower(column.cast(pa.string()))
    cells = pc.if_else(pc.is_in(cells, pa.array(NO_NUMBER)), None, cells)
    if pc.all(pc.match_substring_regex(cells, r"^-?\d{1,19}$")).as_py():
        return cells.cast(pa.int64())
    if pc.all(pc.is_in(cells.drop_null(), pa.array(["true", "false"]))).as_py():
        return cells.cast(pa.bool_()).cast(pa.int64())
    try:
        return (pc.replace_substring(cells, ",", ".") if decimal_comma else cells).cast(pa.float64())
    except pa.ArrowInvalid as error:
        raise UserError(f"column {name} must hold plain numbers, like -1234.5 ({error})") from None


class Request(NamedTuple):
    """What a container is asked to read."""

    columns: Sequence[str]  # as the file spells them
    span: range
    size: int | None  # the most rows in a chunk; with None, a chunk has about `CHUNK_HITS` values in a column
    labels: Collection[str]  # the columns that stay as they are written in a text file, whose others are numbers


class Table(ABC):
    """The columns of an open file.

    A column is found by its name in any letter case, and `n[0]` is the first item of the lists in the column `n`.
    """

    name: str | None = None  # of the tree, group or table within the file
    metadata: Mapping[str, str] = {}

    @property
    @abstractmethod
    def names(self) -> Sequence[str]: ...

    @abstractmethod
    def n_rows(self) -> int: ...

    @abstractmethod
    def _chunks(self, request: Request) -> Iterator[Chunk]: ...

    def spans(self, size: int) -> list[range]:
        """Return all rows, in ranges of about `size` that are cheap to read apart from each other."""
        return pieces(range(self.n_rows()), size)

    def __contains__(self, name: str) -> bool:
        return self.find(name) is not None

    def find(self, name: str) -> tuple[str, tuple[int, ...]] | None:
        """Return the column as the file spells it, and the items that `name` picks, as in `wf[2][1]`."""
        if len(columns := self._spellings(name)) > 1:
            raise UserError(f"the columns {columns[0]!r} and {columns[1]!r} could both be {name}")
        if columns:
            return columns[0], ()
        item = re.fullmatch(r"(.+)\[(\d+)\]", name)
        return (found[0], (*found[1], int(item[2]))) if item and (found := self.find(item[1])) else None

    def _spellings(self, name: str) -> list[str]:
        exact = [column for column in self.names if column == name]
        return exact or [column for column in self.names if plain(column) == plain(name)]

    def require(self, names: Iterable[str]) -> None:
        if missing := [name for name in dict.fromkeys(names) if name not in self]:
            raise UserError(f"no column {', '.join(missing)}; there are: {', '.join(self.names)[:1000]}")

    def chunks(
        self, names: Collection[str], span: range = EVERYTHING, size: int | None = None, labels: Collection[str] = ()
    ) -> Iterator[Chunk]:
        """Yield the rows of `span`, with the columns under the `names` asked for. `Request` explains the rest."""
        self.require(names)
        places = {name: place for name in names if (place := self.find(name))}
        columns = list(dict.fromkeys(column for column, _ in places.values()))
        for chunk in self._chunks(Request(columns, span, size, {places[name][0] for name in labels})):
            named = {name: reduce(_item, items, chunk[column]) for name, (column, items) in places.items()}
            yield Chunk(chunk.entries, named, chunk.n_unread)


def plain(name: str) -> str:
    return name.strip(' \t"#').casefold()


def _item(column: ak.Array, item: int) -> ak.Array:
    return ak.pad_none(column, item + 1, axis=1)[:, item]


class Values(NamedTuple):
    """Consecutive rows of one column."""

    array: ak.Array
    n_unread: Array

    @classmethod
    def of(cls, array: ak.Array) -> "Values":
        """Empty the lists that are too long to keep. Done column by column, this bounds the memory of a huge event."""
        n_unread = np.zeros(len(array), np.int64)
        if array.ndim > 1 and is_huge(np.asarray(array.nbytes)):
            counts = np.ma.filled(ak.to_numpy(ak.num(array)), 0)
            if (huge := is_huge(counts)).any():
                n_unread[huge] = counts[huge]
                array = ak.unflatten(ak.to_packed(ak.flatten(array[~huge])), counts - n_unread)
        return cls(array, n_unread)

    def cut(self, start: int, stop: int) -> "Values":
        return Values(self.array[start:stop], self.n_unread[start:stop])


def side_by_side(rows: Iterable[range], columns: Mapping[str, Iterable[Values]]) -> Iterator[Chunk]:
    """Join columns that are each read by themselves, and cut into the same `rows`."""
    for entries, *values in zip(rows, *columns.values(), strict=True):
        yield Chunk.of(entries, dict(zip(columns, values, strict=True)))


def flat_chunk(start: int, columns: Mapping[str, pa.Array]) -> Chunk:
    n_rows = len(next(iter(columns.values())))
    arrays = {name: ak.from_arrow(column) for name, column in columns.items()}
    return Chunk(range(start, start + n_rows), arrays, np.zeros(n_rows, np.int64))
