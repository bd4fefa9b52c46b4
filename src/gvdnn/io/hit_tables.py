"""Tables with one row per hit."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gvdnn.core.console import say
from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector
from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.io.formats import Format
from gvdnn.io.part import EVERYTHING, Part, refuse_huge
from gvdnn.io.tables import read_table

IDENTITY = ("season", "run", "cluster", "event_id")  # hits that agree in all of these are one event
HITS = ("q", "t", "x", "y", "z", "channel", "string", "signal", "t_res")
ALIASES = {
    **dict.fromkeys(("event", "eventid", "event id", "event_no", "event_number", "evt", "evt_id", "entry"), "event_id"),
    **dict.fromkeys(("q_pe", "charge", "amplitude"), "q"),
    **dict.fromkeys(("t_ns", "time"), "t"),
    **{f"{axis}_m": axis for axis in "xyz"},
    "run_id": "run",
    "is_signal": "signal",
}


class HitTable(Part):
    def __init__(self, path: Path, format: Format | None, detector: Detector | None) -> None:
        super().__init__(path, path)
        self.format, self.layout = format, detector

    def spans(self, size: int) -> list[range]:
        return [EVERYTHING]

    def count(self) -> int:
        return len(set().union(*(rows.identity.unique() for rows in self._rows())))

    def read(self, span: range) -> Iterator[Events]:
        """Events in the order of their first rows. Their rows need not be adjacent, so a first pass finds the last."""
        tallies = [
            rows.index.to_series().groupby(rows.identity, sort=False).agg(["max", "size"]) for rows in self._rows()
        ]
        if not tallies:
            return
        tally = pd.concat(tallies).groupby(level=0, sort=False).agg({"max": "max", "size": "sum"})
        refuse_huge(tally["size"].max())
        last_row = tally["max"].cummax()  # of this event or an earlier one
        waiting: list[pd.DataFrame] = []
        n_done = 0
        for rows in self._rows():
            waiting.append(rows.assign(entry=last_row.index.get_indexer(pd.Index(rows.identity))))
            n_complete = int(np.searchsorted(last_row, rows.index[-1], side="right"))
            if n_complete > n_done:
                table = pd.concat(waiting).sort_values("entry", kind="stable")
                waiting, n_done = [table[table.entry >= n_complete]], n_complete
                yield self._events(table[table.entry < n_complete])

    def _rows(self) -> Iterator[pd.DataFrame]:
        """Chunks under our names, with a column `identity`."""
        if self.format:
            names = {name: mapped.column for name, mapped in self.format.columns.items()}
            chunks = read_table(self.path, list(names.values()), text=[names[n] for n in IDENTITY if n in names])
            chunks = (pd.DataFrame({name: rows[column] for name, column in names.items()}) for rows in chunks)
        else:
            chunks = read_table(self.path, HITS[:2], (*IDENTITY, *HITS[2:]), text=IDENTITY, aliases=ALIASES)
        for rows in chunks:
            identity = pd.Series("", index=rows.index, dtype=str)
            for name in filter(rows.columns.__contains__, IDENTITY):
                if len(blank := rows.index[rows[name].fillna("") == ""]):
                    raise UserError(f"hit {blank[0] + 1} has no {name}")
                rows[name] = rows[name].str.replace(r"^(-?\d+)[.,]0*$", r"\1", regex=True)  # 12.0 is 12
                identity += rows[name] + "\n"
            if len(rows):
                yield rows.assign(identity=identity)

    def _events(self, table: pd.DataFrame) -> Events:
        hits = Columns({name: table[name].to_numpy() for name in HITS if name in table})
        hits.update({name: _whole(table[name]) for name in ("channel", "string", "signal") if name in table})
        hits.setdefault("q", np.ones(len(table)))
        if missing := [axis for axis in "xyz" if axis not in hits]:
            if len(missing) < 3 or "channel" not in hits or not self.layout:
                raise UserError(
                    f"no column {', '.join(missing)}; positions come from x, y and z, or from channel alone"
                )
            positions = self.layout.geometry.positions()
            if len(unknown := hits.channel[(hits.channel < 0) | (hits.channel >= len(positions))]):
                raise UserError(
                    f"channel {unknown[0]} is not among the {len(positions)} of detector {self.layout.name}"
                )
            hits.update(zip("xyz", positions[hits.channel].T, strict=True))

        entry, first, counts = np.unique(table.entry, return_index=True, return_counts=True)
        heads, rows = table.iloc[first], Columns(entry=entry)
        for name in heads.columns.difference([*HITS, "entry", "identity"]):
            rows[name] = _whole(heads[name]) if name in IDENTITY[:3] else heads[name].to_numpy()
        if "event_id" not in rows:
            say(f"{self.name} has no column `event`: its rows are read as one event.")
        events = Events(offsets_of(counts), hits, rows)
        return (
            self.format.converted(events, self.layout.centre if self.layout else (0, 0, 0)) if self.format else events
        )


def _whole(column: pd.Series) -> Array:
    numbers = pd.to_numeric(column, errors="coerce")
    if len(bad := column[(numbers % 1 != 0) | (numbers.abs() >= 2**31)]):
        raise UserError(f"hit {bad.index[0] + 1} has {column.name} {bad.iloc[0]}, which is not a whole number")
    return numbers.to_numpy(np.int32)
