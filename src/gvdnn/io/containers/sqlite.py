"""A table or view of an SQLite database."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import pyarrow as pa

from gvdnn.core.errors import UserError
from gvdnn.io.containers.table import Chunk, Request, Table, flat_chunk
from gvdnn.io.sources import Source

SUFFIXES = (".db", ".sqlite", ".sqlite3")
ROWS = 100_000  # in a chunk


@contextmanager
def open_database(source: Source) -> Iterator["Database"]:
    address = f"{source.path.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as connection:
        yield Database(connection, source.name)


class Database(Table):
    def __init__(self, connection: sqlite3.Connection, name: str | None) -> None:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'"
        tables = [table for (table,) in connection.execute(query)]
        if name is None and len(tables) == 1:
            name = tables[0]
        if name is None or name not in tables:
            raise UserError(f"name one of its tables, as in file.db:table; there are: {', '.join(tables) or 'none'}")
        self._connection, self.name, self._table = connection, name, _quoted(name)

    @property
    def names(self) -> Sequence[str]:
        return [column[0] for column in self._connection.execute(f"SELECT * FROM {self._table} LIMIT 0").description]

    def n_rows(self) -> int:
        return int(self._connection.execute(f"SELECT COUNT(*) FROM {self._table}").fetchone()[0])

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        # Through an index, the order of the rows would depend on the columns that are asked for.
        query = f"SELECT {', '.join(map(_quoted, request.columns))} FROM {self._table} NOT INDEXED LIMIT ? OFFSET ?"
        start = request.span.start
        cursor = self._connection.execute(query, (len(request.span), start))
        while rows := cursor.fetchmany(request.size or ROWS):
            yield flat_chunk(start, dict(zip(request.columns, map(pa.array, zip(*rows, strict=True)), strict=True)))
            start += len(rows)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
