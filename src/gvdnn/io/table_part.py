"""A part that is one table of a container."""

from collections.abc import Collection
from contextlib import AbstractContextManager

import numpy as np

from gvdnn.events.table import Events
from gvdnn.io.containers import WITH_NAMED_TABLES, Chunk, Table, open_table
from gvdnn.io.part import Content, Part
from gvdnn.io.sources import Source


class TablePart(Part[Content]):
    """A part whose entries are the rows of one table.

    `wanted` are the columns by which the header of a text file is found, and `default` is the tree or table to read
    where the source names none.
    """

    def __init__(self, source: Source, wanted: Collection[str] = (), default: str | None = None) -> None:
        super().__init__(source)
        self._wanted = wanted
        if not source.name and source.suffix in WITH_NAMED_TABLES:
            self.source = self.source._replace(name=default)
        with self.open() as table:
            self.identity = str(source.resolved()._replace(name=table.name))
            self.metadata = {key: value for key, value in table.metadata.items() if key.startswith("gvdnn.")}

    def open(self) -> AbstractContextManager[Table]:
        return open_table(self.source, self._wanted)

    def n_entries(self) -> int:
        with self.open() as table:
            return table.n_rows()

    def spans(self, size: int) -> list[range]:
        with self.open() as table:
            return table.spans(size)


def placed(events: Events, chunk: Chunk) -> Events:
    """Give the events of a chunk the row columns `entry` and `n_unread`."""
    n_unread = np.maximum(chunk.n_unread, events.rows.get("n_unread", 0))
    return events.with_rows(entry=np.arange(chunk.entries.start, chunk.entries.stop), n_unread=n_unread)
