"""Results as a folder of Parquet files, which `pandas.read_parquet` reads as one table."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from gvdnn.io.containers.parquet import write_parquet

MAX_ROWS = 50_000


def write_shards(tables: Iterable[pa.Table], output: Path, prefix: str = "part") -> list[Path]:
    """Write the rows in order, `MAX_ROWS` to a file. Tables with no rows at all still leave their columns."""
    paths: list[Path] = []

    def write(table: pa.Table) -> None:
        paths.append(output / f"{prefix}-{len(paths):05d}.parquet")
        # Scores and features hardly repeat, and building dictionaries for them would take half of the writing time.
        repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
        write_parquet(table, paths[-1], use_dictionary=repeating)

    waiting = None
    for table in tables:
        waiting = table if waiting is None else pa.concat_tables([waiting, table])
        while len(waiting) > MAX_ROWS:
            write(waiting[:MAX_ROWS])
            waiting = waiting[MAX_ROWS:]
    if waiting is not None:
        write(waiting)
    return paths
