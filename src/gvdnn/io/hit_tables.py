"""Tables with one row per hit."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gvdnn.events.detector import Detector
from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.io.part import Part
from gvdnn.io.tables import read_table
from gvdnn.runs.console import say
from gvdnn.runs.errors import UserError, blame

IDENTITY = ("season", "run", "cluster", "event")  # hits that agree in all of these are one event
OPTIONAL = ("x", "y", "z", "channel", "signal", "t_res")
ALIASES = {
    **dict.fromkeys(("event_id", "eventid", "event id", "event_no", "event_number", "evt", "evt_id", "entry"), "event"),
    **dict.fromkeys(("q_pe", "charge", "amplitude"), "q"),
    **dict.fromkeys(("t_ns", "time"), "t"),
    **{f"{axis}_m": axis for axis in "xyz"},
    "run_id": "run",
    "channel_id": "channel",
    "is_signal": "signal",
}


def parts(path: Path, detector: Detector) -> list[Part]:
    return [Part(str(path), partial(_read, path, detector))]


def _read(path: Path, detector: Detector) -> Iterator[Events]:
    """Events in the order of their first rows. Their rows need not be adjacent, so a first pass finds the last."""
    ends = [rows.index.to_series().groupby(rows.identity, sort=False).max() for rows in _rows(path)]
    if not ends:
        return
    last_row = pd.concat(ends).groupby(level=0, sort=False).max().cummax()  # of this event or an earlier one
    waiting: list[pd.DataFrame] = []
    n_done = 0
    for rows in _rows(path):
        waiting.append(rows.assign(entry=last_row.index.get_indexer(pd.Index(rows.identity))))
        n_complete = int(np.searchsorted(last_row, rows.index[-1], side="right"))
        if n_complete > n_done:
            table = pd.concat(waiting).sort_values("entry", kind="stable")
            waiting, n_done = [table[table.entry >= n_complete]], n_complete
            if "event" not in table:
                say(f"{path} has no column `event`: its rows are read as one event.")
            with blame(path):
                events = _events(table[table.entry < n_complete], detector)
            yield events


def _rows(path: Path) -> Iterator[pd.DataFrame]:
    for rows in read_table(path, ("q", "t"), (*IDENTITY, *OPTIONAL), text=IDENTITY, aliases=ALIASES):
        identity = pd.Series("", index=rows.index, dtype=str)
        for name in rows.columns.intersection(list(IDENTITY)):
            if len(blank := rows.index[rows[name].fillna("") == ""]):
                raise UserError(f"{path}: hit {blank[0] + 1} has no {name}")
            rows[name] = rows[name].str.replace(r"^(-?\d+)[.,]0*$", r"\1", regex=True)  # 12.0 is 12
            identity += rows[name] + "\n"
        if len(rows):
            yield rows.assign(identity=identity)


def _events(table: pd.DataFrame, detector: Detector) -> Events:
    hits = Columns({name: table[name].to_numpy() for name in ("q", "t", *OPTIONAL) if name in table})
    for name in {"channel", "signal"} & hits.keys():
        hits[name] = _whole(table[name])
    if "signal" in hits:
        hits["signal"] = hits.signal != 0
    if missing := [axis for axis in "xyz" if axis not in hits]:
        if len(missing) < 3 or "channel" not in hits:
            raise UserError(f"no column {', '.join(missing)}; positions come from x, y and z, or from channel alone")
        positions = detector.geometry.positions()
        if len(unknown := hits.channel[(hits.channel < 0) | (hits.channel >= len(positions))]):
            raise UserError(f"channel {unknown[0]} is not among the {len(positions)} of detector {detector.name}")
        hits.update(zip("xyz", positions[hits.channel].T, strict=True))

    entry, first, counts = np.unique(table.entry, return_index=True, return_counts=True)
    rows = Columns(entry=entry)
    if "event" in table:
        rows["event_id"] = table.event.iloc[first].to_numpy(dtype=object)
    if "cluster" in table:
        rows["cluster"] = _whole(table.cluster.iloc[first])
    return Events(offsets_of(counts), hits, rows)


def _whole(column: pd.Series) -> Array:
    numbers = pd.to_numeric(column, errors="coerce")
    if len(bad := column[(numbers % 1 != 0) | (numbers.abs() >= 2**31)]):
        raise UserError(f"hit {bad.index[0] + 1} has {column.name} {bad.iloc[0]}, which is not a whole number")
    return numbers.to_numpy(np.int32)
