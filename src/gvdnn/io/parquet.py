"""Our own Parquet files: one row for each event, with a list `hits` of records."""

from collections.abc import Iterator
from pathlib import Path

import awkward as ak

from gvdnn.core.errors import UserError
from gvdnn.events.arrays import from_columns, to_awkward
from gvdnn.events.table import FEATURES, Events
from gvdnn.io.containers.parquet import open_columns, open_parquet, write_parquet
from gvdnn.io.table_part import TablePart, placed

__all__ = ["EventParquet", "open_parquet", "write_events", "write_parquet"]

RESIDUALS = ("t_res", "distance")
HIT_COLUMNS = (*FEATURES, "channel", "signal", *RESIDUALS)
ROW_COLUMNS = (
    *("zenith", "azimuth", "energy", "muon_energy", "n_muons", "weight", "live_time", "origin"),
    *("key", "cluster", "event_id", "season", "run", "time_ns", "n_unread"),
)


def write_events(events: Events, path: Path, metadata: dict[str, str] | None = None) -> None:
    stored = Events(events.offsets, events.hits.only(*HIT_COLUMNS), events.rows.only(*ROW_COLUMNS))
    table = ak.to_arrow_table(to_awkward(stored), extensionarray=False, list_to32=True)
    write_parquet(table.replace_schema_metadata(metadata), path, use_dictionary=False)


class EventParquet(TablePart[Events]):
    def read(self, span: range) -> Iterator[Events]:
        with open_columns(self.source) as table:
            if not any(name.startswith("hits.") for name in table.names):
                raise UserError(
                    f"no list `hits`, so it needs format=; its columns are: {', '.join(table.names)[:1000]}"
                )
            table.require(f"hits.{name}" for name in FEATURES)
            wanted = [name for name in HIT_COLUMNS if self.with_residuals or name not in RESIDUALS]
            hits = {name: f"hits.{name}" for name in wanted if f"hits.{name}" in table.names}
            if deep := [column for column in hits.values() if table.depth(column) > 1]:
                raise UserError(f"{deep[0]} must hold one list of numbers for each event, and holds lists of lists")
            rows = [name for name in ROW_COLUMNS if name in table.names]
            for chunk in table.chunks([*hits.values(), *rows], span):
                lists = {name: chunk[column].layout for name, column in hits.items()}
                yield placed(from_columns(lists, {name: chunk[name].layout for name in rows}), chunk)
