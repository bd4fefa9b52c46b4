"""Results as a folder of Parquet files, which `pandas.read_parquet` reads as one table."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gvdnn.runs.output import atomic

MAX_ROWS = 50_000


def write_shards(tables: Iterable[pa.Table], output: Path, prefix: str = "part") -> None:
    """Write the rows in order, `MAX_ROWS` to a file. Tables with no rows at all still leave their columns."""
    written, waiting = 0, None
    for table in tables:
        waiting = table if waiting is None else pa.concat_tables([waiting, table])
        while len(waiting) > MAX_ROWS:
            _write(waiting[:MAX_ROWS], output / f"{prefix}-{written:06d}.parquet")
            written, waiting = written + 1, waiting[MAX_ROWS:]
    if waiting is not None:
        _write(waiting, output / f"{prefix}-{written:06d}.parquet")


def _write(table: pa.Table, path: Path) -> None:
    with atomic(path) as partial:
        pq.write_table(table, partial, compression="zstd")
