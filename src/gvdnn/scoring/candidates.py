"""The best candidates as a table for a spreadsheet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from gvdnn.core.output import atomic

CANDIDATES_FILE = "_candidates.csv"


def write_candidates(candidates: pa.Table, path: Path) -> None:
    table = candidates.to_pandas(types_mapper=pd.ArrowDtype)
    # A spreadsheet would round 19 digits, and would run a name that starts like a formula.
    times = pd.to_datetime(table.pop("time_ns").astype("Int64"), unit="ns", utc=True)
    table.insert(table.columns.get_loc("run") + 1, "time", times)
    for name in ("source", "event_id"):
        table[name] = table[name].str.replace(r"^([=+\-@\t\r]|\d{16,}$)", r"'\1", regex=True)
    with atomic(path) as partial:
        table.to_csv(partial, index=False, encoding="utf-8-sig")
