"""The user's own columns, which pass from the input to the predictions as they are."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import awkward as ak
import pyarrow as pa

from gvdnn.core.errors import FileError, UserError, naming_file
from gvdnn.events.table import Columns
from gvdnn.io.containers import Chunk, Table, open_table
from gvdnn.io.sources import Source

PREFIX = "kept:"  # of their names among our columns, where they are Awkward arrays


@dataclass(frozen=True)
class Kept:
    types: dict[str, pa.DataType] = field(default_factory=dict)

    @classmethod
    def of(cls, names: Sequence[str], sources: Sequence[Source], wanted: Collection[str]) -> Self:
        """Take the types from the first file that has these columns. The others are named when they are read."""
        for source in sources if names else ():
            with suppress(FileError), naming_file(source), open_table(source, wanted) as table:
                return cls({name: _type_of(table, name) for name in names})
        return cls(dict.fromkeys(names, pa.float64()))

    @property
    def labels(self) -> list[str]:
        return [name for name, kind in self.types.items() if kind == pa.string()]

    def events(self, chunk: Chunk) -> Columns:
        return Columns({PREFIX + name: chunk[name] for name in self.types})


def as_arrow(column: ak.Array) -> pa.Array:
    return ak.to_arrow(column, extensionarray=False, list_to32=True, string_to32=True)


def _type_of(table: Table, name: str) -> pa.DataType:
    """Return a type that is wide enough for the same column in another file."""
    table.require([name])
    try:
        kind = as_arrow(next(table.chunks([name], size=10_000))[name]).type
    except UserError:  # a text file's column that holds no numbers
        return pa.string()
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return pa.int64()
    return pa.float64() if pa.types.is_floating(kind) else kind
