"""Candidates as a table for a spreadsheet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from gvdnn.core.output import atomic

CANDIDATES_FILE = "_candidates.csv"


def write_candidates(candidates: pa.Table, path: Path) -> None:
    """Write predictions with their time stamps as dates, since a spreadsheet would round 19 digits."""
    table = candidates.to_pandas(types_mapper=pd.ArrowDtype)
    times = pd.to_datetime(table.pop("time_ns").astype("Int64"), unit="ns", utc=True)
    table.insert(table.columns.get_loc("run") + 1, "time", times)
    write_for_spreadsheet(table, path)


def write_for_spreadsheet(table: pd.DataFrame, path: Path) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula, or round as a number, gets a leading `'`."""
    names = table.columns.intersection(["source", "event_id", "folder"])
    escaped = {name: table[name].str.replace(r"^([=+\-@\t\r]|\d{16,}$)", r"'\1", regex=True) for name in names}
    with atomic(path) as partial:
        table.assign(**escaped).to_csv(partial, index=False, encoding="utf-8-sig")
