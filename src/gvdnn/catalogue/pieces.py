"""From stored rows, one for each cluster that an event has triggered, to one row for each physical candidate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gvdnn.catalogue.columns import as_frame, stamps
from gvdnn.catalogue.cuts import Cut
from gvdnn.catalogue.exposure import RUN, Exposure, numbers, stretches_in
from gvdnn.catalogue.folders import Shard
from gvdnn.catalogue.settings import Cataloguing
from gvdnn.core.console import progress
from gvdnn.events.sky import is_date
from gvdnn.events.table import Array
from gvdnn.io.sources import printable
from gvdnn.pipeline.status import Status

SAME_ROW = [*RUN, "time_ns", "event_id", "n_hits", "rounded_logit"]  # equal in all of these, rows are copies
ORIGIN = pa.schema(  # `shard` is a place in `Gathered.shards`
    {"passed": pa.bool_(), "shard": pa.int64(), "file": pa.string(), "model": pa.string(), "folder": pa.string()}
)


@dataclass(frozen=True)
class Gathered:
    shards: list[Shard]
    pieces: pd.DataFrame  # the rows that pass, and those that may be of the same events, with the columns of `ORIGIN`
    exposures: dict[str, Exposure]  # by the name of the cut
    n_copies: int  # of rows that pass, which were left out

    @classmethod
    def of(cls, cuts: Sequence[Cut], settings: Cataloguing) -> Self:
        """Read the folders twice: for the live time and the candidates, and then for their pieces in other clusters."""
        shards = [(cut, shard) for cut in cuts for folder in cut.folders for shard in folder.shards()]
        stretches, times, ids = defaultdict(list), [np.zeros(0, np.int64)], defaultdict(set)
        with progress("reading predictions", 2 * len(shards), "shards", leave=False, delay=2) as bar:
            for cut, shard in shards:
                table = shard.read([*RUN, "time_ns", "event_id", "status", "nu_logit"])
                triggers = table.select([*RUN, "time_ns"]).filter(pc.not_equal(table["status"], Status.excluded.name))
                stretches[cut.name].append(stretches_in(triggers, settings.max_gap_s))
                passed = table.filter(cut.passed(table))
                dated = is_date(numbers(passed, "time_ns"))
                times.append(numbers(passed, "time_ns")[dated])
                ids[shard.input.file].update(passed["event_id"].filter(~dated).to_pylist())
                bar.update()
            tables, sorted_times = [ORIGIN.empty_table()], np.sort(np.concatenate(times))
            for number, (cut, shard) in enumerate(shards):
                if (related := _related(shard, sorted_times, ids[shard.input.file], settings.coincidence_ns)).any():
                    tables.append(_with_origin(shard.read().filter(related), cut, shard, number))
                bar.update()
        found = as_frame(pa.concat_tables(tables, promote_options="permissive"))
        pieces = _without_copies(found)
        exposures = {cut.name: Exposure.of(stretches[cut.name], settings.max_gap_s) for cut in cuts}
        n_copies = int(found["passed"].sum() - pieces["passed"].sum())
        return cls([shard for _, shard in shards], pieces, exposures, n_copies)


def _with_origin(rows: pa.Table, cut: Cut, shard: Shard, number: int) -> pa.Table:
    origin = {"shard": number, "file": shard.input.file, "model": cut.name, "folder": printable(shard.folder.path)}
    for name, value in origin.items():
        rows = rows.append_column(name, pa.repeat(value, len(rows)))
    return rows.append_column("passed", pa.array(cut.passed(rows)))


def _related(shard: Shard, times: Array, ids: set[str], coincidence_ns: int) -> Array:
    """Mark the rows that coincide with one of the sorted `times`, or that have one of the `ids` and no date."""
    table = shard.read(["time_ns", "event_id"] if ids else ["time_ns"])
    own = numbers(table, "time_ns")
    near = np.searchsorted(times, own - coincidence_ns) < np.searchsorted(times, own + coincidence_ns, side="right")
    if not ids:
        return np.asarray(near)
    return np.where(is_date(own), near, pc.is_in(table["event_id"], pa.array(list(ids), pa.string())))


def _without_copies(pieces: pd.DataFrame) -> pd.DataFrame:
    """Scores depend a little on the batch. A date identifies a trigger without them, even under another model."""
    pieces = pieces.sort_values("passed", ascending=False, kind="stable")
    keys = pieces.assign(rounded_logit=pieces["nu_logit"].round(2))[SAME_ROW]
    keys.loc[is_date(stamps(pieces)), ["n_hits", "rounded_logit"]] = 0
    return pieces[~keys.duplicated()]


def joined(pieces: pd.DataFrame, coincidence_ns: int) -> pd.DataFrame:
    """Return for each event that passes in some cluster the row of its best piece, the one that points best.

    Dated pieces belong together if they coincide. The others do if they share their file and id, as in Monte Carlo,
    and have no run, since each cluster counts the events of its runs by itself. Triggers of one cluster never do.
    """
    pieces = pieces.sort_values("time_ns", kind="stable")
    times = stamps(pieces)
    by_time = np.cumsum(np.diff(times, prepend=times[:1]) > coincidence_ns)
    by_id = pieces.groupby(["file", "source", "event_id"], dropna=False).ngroup().to_numpy()
    rule = np.select([is_date(times), pieces["run"].isna().to_numpy()], [0, 1], 2)
    pieces = pieces.assign(rule=rule, group=np.choose(rule, [by_time, by_id, np.arange(len(pieces))]))
    pieces = pieces.sort_values(["passed", "radius_90", "nu_logit"], ascending=[False, True, False])
    in_cluster = pieces.groupby(["rule", "group", "cluster"], dropna=False).cumcount()
    events = pieces.groupby(["rule", "group", in_cluster])
    counts = {"n_clusters": events["passed"].transform("size"), "n_clusters_passed": events["passed"].transform("sum")}
    best = pieces.assign(**counts)[(events.cumcount() == 0) & pieces["passed"]]
    return best.drop(columns=["rule", "group"]).sort_values(["time_ns", "shard", "entry"], ignore_index=True)
