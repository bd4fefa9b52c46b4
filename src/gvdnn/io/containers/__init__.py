"""One column reader for each kind of file. They know nothing of either experiment."""

from collections.abc import Collection
from contextlib import AbstractContextManager, suppress

from gvdnn.core.errors import UserError
from gvdnn.io.containers import hdf5, parquet, root, sqlite, text
from gvdnn.io.containers.table import Chunk, Table
from gvdnn.io.sources import Source

__all__ = ["SUFFIXES", "WITH_NAMED_TABLES", "Chunk", "Table", "may_hold", "open_table"]

WITH_NAMED_TABLES = (*root.SUFFIXES, *hdf5.SUFFIXES, *sqlite.SUFFIXES)
SUFFIXES = (*WITH_NAMED_TABLES, *parquet.SUFFIXES, *text.SUFFIXES)
NEVER_DATA = ("readme", "thumbs.db")  # how these names start


def open_table(source: Source, wanted: Collection[str] = ()) -> AbstractContextManager[Table]:
    """Open the table that `source` names. The header of a text file is the line with most of the `wanted` columns."""
    if source.suffix in root.SUFFIXES:
        return root.open_tree(source)
    if source.suffix in hdf5.SUFFIXES:
        return hdf5.open_group(source)
    if source.suffix in sqlite.SUFFIXES:
        return sqlite.open_database(source)
    if source.suffix not in SUFFIXES:
        raise UserError(f"a file's name must end in one of {', '.join(SUFFIXES)}")
    if source.name:
        raise UserError(f"only ROOT, HDF5 and SQLite files have trees, groups or tables such as {source.name}")
    return parquet.open_columns(source) if source.suffix in parquet.SUFFIXES else text.open_text(source, wanted)


def may_hold(source: Source, columns: Collection[str]) -> bool:
    """Tell a file with data from the notes and configs beside it. Text must name at least two of `columns`.

    A file that cannot be opened may hold data, so that reading it reports the fault.
    """
    if source.suffix not in SUFFIXES or source.file_name.lower().startswith(NEVER_DATA):
        return False
    if source.suffix in text.SUFFIXES:
        with suppress(Exception), text.open_text(source, columns) as table:
            return table.n_wanted >= min(2, len(columns))
    return True
