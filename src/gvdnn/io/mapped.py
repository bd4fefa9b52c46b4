"""Trees and Parquet files with one row for each event, which are read through a column map."""

from collections.abc import Iterator

from gvdnn.events.table import Events
from gvdnn.io.formats import Format, Point
from gvdnn.io.sources import Source
from gvdnn.io.table_part import TablePart, placed


class MappedEvents(TablePart[Events]):
    def __init__(self, source: Source, format: Format, centre: Point) -> None:
        super().__init__(source, default=format.tree)
        self.format, self.centre = format, centre

    def read(self, span: range) -> Iterator[Events]:
        with self.open() as table:
            if table.n_rows():  # uproot cannot list the branches of every empty tree
                for chunk in table.chunks([mapped.column for mapped in self.format.columns.values()], span):
                    yield placed(self.format.events_from(chunk, self.centre), chunk)
