"""When each module took data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gvdnn.anais.modulation.tables import read_frame, refuse_rows
from gvdnn.anais.times import is_date
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.table import Array


@dataclass(frozen=True)
class Intervals:
    """One module's, in order and without overlap. Times are in s since 1970."""

    start: Array
    stop: Array
    fraction: Array  # of each that was live

    def holding(self, time: Array) -> Array:
        """Return the number of the interval that holds each time, or -1."""
        number = np.searchsorted(self.start, time, side="right") - 1
        return np.where((number >= 0) & (time <= self.stop[number]), number, -1)

    def binned(self, edges: Array) -> tuple[Array, Array]:
        """Return the live seconds between each two edges, and their mean time, which is NaN where there are none."""
        cuts = np.union1d(edges, [self.start, self.stop])
        middle = (cuts[:-1] + cuts[1:]) / 2
        live = np.diff(cuts) * np.append(self.fraction, 0)[self.holding(middle)]
        seconds, moment = (np.histogram(middle, edges, weights=live * power)[0] for power in (1, middle - edges[0]))
        return seconds, edges[0] + moment / np.where(seconds > 1e-3, seconds, np.nan)


def read_live_times(path: Path, modules: list[int]) -> dict[int, Intervals]:
    """Return the intervals of those `modules` that have any. Without a column `detector`, a row holds for all."""
    with naming_file(path):
        table = read_frame(path, ("start", "stop"), ("detector", "live_fraction")).astype(float)
        if "live_fraction" not in table:
            table["live_fraction"] = 1.0
        are_dates = is_date(table["start"].to_numpy()) & is_date(table["stop"].to_numpy())
        faults = {
            "needs a start and a later stop, in s since 1970": ~((table["stop"] > table["start"]) & are_dates),
            "needs a live_fraction between 0 and 1": ~table["live_fraction"].between(0, 1),
        }
        if "detector" in table:
            faults["needs the number of one of the model's modules"] = ~table["detector"].isin(modules)
        refuse_rows(faults)
        found = {}
        for module in modules:
            own = (table[table["detector"] == module] if "detector" in table else table).sort_values("start")
            refuse_rows({"overlaps another interval of the same module": own["start"] < own["stop"].shift()})
            own = own[own["live_fraction"] > 0]
            if len(own):
                found[module] = Intervals(*own[["start", "stop", "live_fraction"]].to_numpy().T)
        if not found:
            raise UserError("holds no live time")
        return found
