"""When each cluster took data, as the time stamps of all its triggers show."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from gvdnn.events.exclusions import RUN_COLUMNS
from gvdnn.events.sky import SECOND, is_date
from gvdnn.events.table import Array

RUN = list(RUN_COLUMNS)
DAY = 86_400  # s


def numbers(table: pa.Table, name: str) -> Array:
    """Return a column of whole numbers, with -1 for null."""
    return np.asarray(table[name].fill_null(-1).to_numpy(), np.int64)


def stretches_in(triggers: pa.Table, max_gap_s: float) -> pd.DataFrame:
    """Return a row for each unbroken stretch of a run. The triggers without a date make one that starts at -1."""
    times = np.where(is_date(numbers(triggers, "time_ns")), numbers(triggers, "time_ns"), -1)
    columns = {name: numbers(triggers, name) for name in RUN}
    return _joined(pd.DataFrame(columns | {"start": times, "end": times, "triggers": 1}), RUN, max_gap_s)


def _joined(stretches: pd.DataFrame, keys: list[str], max_gap_s: float) -> pd.DataFrame:
    """Join the stretches with equal `keys` that overlap or nearly touch."""
    ordered = stretches.sort_values([*keys, "start"], kind="stable")
    groups = ordered.groupby(keys)
    gaps = ordered["start"].to_numpy() - np.roll(groups["end"].cummax().to_numpy(), 1)
    is_first = (groups.cumcount().to_numpy() == 0) | (gaps > max_gap_s * SECOND)
    totals = dict.fromkeys(keys, "first") | {"start": "min", "end": "max", "triggers": "sum"}
    return ordered.groupby(np.cumsum(is_first)).agg(totals)


@dataclass(frozen=True)
class Exposure:
    stretches: pd.DataFrame  # season, cluster and run (-1 if unknown); start and end in ns; triggers

    @classmethod
    def of(cls, parts: Iterable[pd.DataFrame], max_gap_s: float) -> Self:
        """Join the results of `stretches_in`. A time that several of them cover counts once."""
        none = pd.DataFrame(columns=[*RUN, "start", "end", "triggers"], dtype=np.int64)
        return cls(_joined(pd.concat([none, *parts], ignore_index=True), RUN, max_gap_s))

    @cached_property
    def _by_cluster(self) -> pd.DataFrame:
        """The dated stretches, joined across runs, since one copy of the data may lack their numbers."""
        return _joined(self.stretches[self.stretches["start"] >= 0], ["cluster"], 0)

    @property
    def n_triggers(self) -> int:
        return int(self.stretches["triggers"].sum())

    @property
    def n_undated(self) -> int:
        return int(self.stretches["triggers"][self.stretches["start"] < 0].sum())

    def live_seconds(self, cluster: int | None = None) -> float:
        """Return the live time of one cluster, or the sum over all."""
        own = self._by_cluster if cluster is None else self._by_cluster[self._by_cluster["cluster"] == cluster]
        return float(((own["end"] - own["start"]) / SECOND).sum())

    @property
    def cluster_days(self) -> float | None:
        """The summed live time, if it is known for all triggers."""
        return None if self.n_undated else self.live_seconds() / DAY or None

    def n_live_clusters(self, time_ns: Array) -> Array:
        starts, ends = (np.sort(self._by_cluster[name].to_numpy()) for name in ("start", "end"))
        return np.asarray(np.searchsorted(starts, time_ns, side="right") - np.searchsorted(ends, time_ns))

    def runs(self) -> pd.DataFrame:
        """Return `start`, `end`, `triggers` and `live_time` (s) by run. Times are null where no trigger has a date."""
        dated = self.stretches[self.stretches["start"] >= 0].astype({"start": "Int64", "end": "Int64"})
        times = dated.assign(live_time=(dated["end"] - dated["start"]).astype(float) / SECOND).groupby(RUN)
        totals = times.agg({"start": "min", "end": "max", "live_time": "sum"})
        return self.stretches.groupby(RUN)[["triggers"]].sum().join(totals)
