"""Predictions in other forms: a ROOT tree, and a table of the candidates for a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path

import awkward as ak
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import uproot

from gvdnn.core.console import progress
from gvdnn.core.output import atomic

ROOT_FILE, CANDIDATES_FILE = "_predictions.root", "_candidates.csv"
SCORE_COLUMNS = ("n_signal_hits", "n_signal_strings", "eas_logit", "nu_logit")
CANDIDATE_COLUMNS = ("source", "entry", "cluster", "event_id", "run", "time_ns", *SCORE_COLUMNS)


def write_root(shards: Sequence[Path], path: Path) -> None:
    """The tree `predictions`. ROOT has no null: it becomes -1, NaN, or an empty list or string."""
    with atomic(path) as partial, uproot.recreate(partial.open("w+b")) as file, progress("writing ROOT") as bar:
        for number, shard in enumerate(shards):
            table = pq.read_table(shard)
            branches = {name: _without_nulls(name, table[name].combine_chunks()) for name in table.column_names}
            if not number:
                file.mktree("predictions", {name: branch.type.content for name, branch in branches.items()})
            if len(table):
                file["predictions"].extend(branches)
            bar.update(len(table))


def _without_nulls(name: str, column: pa.Array) -> ak.Array:
    if name == "quality":  # true, false or unknown
        column = column.cast(pa.int8())
    fillers = {
        pa.types.is_integer: -1,
        pa.types.is_floating: float("nan"),
        pa.types.is_string: "",
        pa.types.is_list: [],
    }
    for is_kind, filler in fillers.items():
        if is_kind(column.type):
            column = pc.fill_null(column, pa.scalar(filler, column.type))
    return ak.drop_none(ak.from_arrow(column))


def write_candidates(candidates: pa.Table, path: Path) -> None:
    table = candidates.to_pandas(types_mapper=pd.ArrowDtype)
    # A spreadsheet would round 19 digits, and would run a name that starts like a formula.
    times = pd.to_datetime(table.pop("time_ns").astype("Int64"), unit="ns", utc=True)
    table.insert(table.columns.get_loc("run") + 1, "time", times)
    for name in ("source", "event_id"):
        table[name] = table[name].str.replace(r"^([=+\-@\t\r]|\d{16,}$)", r"'\1", regex=True)
    with atomic(path) as partial:
        table.to_csv(partial, index=False, encoding="utf-8-sig")
