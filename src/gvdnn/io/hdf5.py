"""The Baikal-GVD collaboration's raw HDF5 files: `<group>/<key>/part_<name>/data`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from gvdnn.events.keys import key_of
from gvdnn.events.table import FEATURES, Columns, Events
from gvdnn.io.baikal import CHANNELS_PER_STRING, primary_columns
from gvdnn.io.part import CHUNK_EVENTS, Part
from gvdnn.io.sources import Source
from gvdnn.runs.errors import UserError, blame


def parts(source: Source) -> list[Part]:
    """The parts of the group that `source` names, or of every group. `group/part_1000` names one part."""
    with blame(source.path), h5py.File(source.path) as file:
        groups = {name: list(file[name]["raw/data"]) for name in file if f"{name}/raw/data" in file}
        if not groups:
            raise UserError(f"no group holds raw/data; the file holds: {', '.join(file) or 'nothing'}")
        found = [(group, part) for group in groups for part in groups[group]]
        if source.name:
            found = [(group, part) for group, part in found if source.name.strip("/") in (group, f"{group}/{part}")]
        if not found:
            raise UserError(f"no events under {source.name}; the groups are: {', '.join(groups)}")
    return [Part(f"{source.path}:{group}/{part}", partial(_read, source.path, group, part)) for group, part in found]


class _Datasets:
    """One part's datasets, by key."""

    def __init__(self, group: h5py.Group, part: str) -> None:
        self._group, self._part = group, part
        self._open: dict[str, h5py.Dataset] = {}  # an open dataset remembers the piece that it last unzipped

    def __contains__(self, key: str) -> bool:
        return key in self._open or f"{key}/{self._part}/data" in self._group

    def __getitem__(self, key: str) -> h5py.Dataset:
        if key not in self:
            raise UserError(f"no dataset {key}")
        if key not in self._open:
            self._open[key] = self._group[f"{key}/{self._part}/data"]
        return self._open[key]


def _read(path: Path, group: str, part: str) -> Iterator[Events]:
    with blame(f"{path}:{group}/{part}"), h5py.File(path) as file:
        datasets = _Datasets(file[group], part)
        starts, data = datasets["raw/ev_starts"], datasets["raw/data"]
        if data.shape[1:] != (len(FEATURES),):
            raise UserError(f"raw/data has the shape {data.shape}, and not five columns q, t, x, y, z")
        if (starts[0], starts[-1]) != (0, len(data)):
            raise UserError(f"raw/ev_starts runs from {starts[0]} to {starts[-1]}, and there are {len(data)} hits")
        n_events = len(starts) - 1
        for start in range(0, n_events, CHUNK_EVENTS):
            yield _chunk(datasets, slice(start, min(start + CHUNK_EVENTS, n_events)), measured=group.startswith("exp"))


def _chunk(datasets: _Datasets, entries: slice, measured: bool) -> Events:
    starts = datasets["raw/ev_starts"][entries.start : entries.stop + 1].astype(np.int64)
    if np.any(np.diff(starts) < 0):
        raise UserError("raw/ev_starts does not rise")
    span = slice(starts[0], starts[-1])
    hits = Columns(zip(FEATURES, np.ascontiguousarray(datasets["raw/data"][span].T), strict=True))
    rows = Columns(entry=np.arange(entries.start, entries.stop))
    if "raw/channels" in datasets:
        hits["channel"] = datasets["raw/channels"][span].astype(np.int32)
        hits["string"] = hits.channel // CHANNELS_PER_STRING
    if "ev_ids" in datasets:
        rows["event_id"] = datasets["ev_ids"].asstr()[entries]
    if "raw/cluster_ids" in datasets:
        rows["cluster"] = datasets["raw/cluster_ids"][entries].astype(np.int32)

    if "prime_prty" in datasets:
        zenith, azimuth, energy, _, n_muons, weight = np.ascontiguousarray(datasets["prime_prty"][entries].T)
        rows.update(primary_columns(zenith, azimuth, energy, n_muons, weight))
    elif "header_prty" in datasets:
        season, cluster, run, number = datasets["header_prty"][entries].T[:4]
        rows.update(key=key_of(season, cluster, run, number), cluster=cluster.astype(np.int32))
        measured = True
    if not measured and "raw/labels" in datasets:  # in measured data they are zeros, or the scan-fit's guess
        hits["signal"] = datasets["raw/labels"][span] != 0
    if not measured and "raw/t_res" in datasets:
        hits["t_res"] = -datasets["raw/t_res"][span]  # stored as expected minus observed

    for columns, length in ((hits, span.stop - span.start), (rows, len(rows.entry))):
        if short := [name for name, column in columns.items() if len(column) != length]:
            raise UserError(f"the dataset for {short[0]} is too short")
    return Events(starts - starts[0], hits, rows)
