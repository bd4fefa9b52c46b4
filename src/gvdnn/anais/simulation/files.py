"""The simulator's records as Parquet files, which say that they are simulated."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gvdnn.core.output import atomic
from gvdnn.events.table import Columns
from gvdnn.io.sources import suffix_of

METADATA = {b"gvdnn.simulated": b"anais", b"gvdnn.format": b"1"}


def write_records(records: Columns, kinds: Sequence[str], path: Path) -> None:
    columns = dict(records) | {"kind": pa.array(kinds).take(records.kind)}
    for name, traces in records.only("pmt0", "pmt1").items():
        columns[name] = pa.FixedSizeListArray.from_arrays(traces.ravel(), traces.shape[1])
    with atomic(path) as partial:
        pq.write_table(pa.table(columns, metadata=METADATA), partial, compression="zstd")


def is_simulated(path: Path) -> bool:
    return suffix_of(path) == ".parquet" and b"gvdnn.simulated" in (pq.read_metadata(path).metadata or {})
