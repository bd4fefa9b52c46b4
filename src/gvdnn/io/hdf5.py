"""The Baikal-GVD collaboration's HDF5 files.

Raw ones hold `<group>/<key>/part_<name>/data`, and normalised ones `<split>/<key>/data`.
"""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from gvdnn.core.errors import UserError
from gvdnn.events.light import track_residuals
from gvdnn.events.table import FEATURES, Array, Columns, Events
from gvdnn.io import baikal
from gvdnn.io.baikal import CHANNELS_PER_CLUSTER, CHANNELS_PER_STRING
from gvdnn.io.part import Part, chunk_size, pieces, refuse_huge, within
from gvdnn.io.sources import Source


def parts(source: Source) -> list[Part]:
    """All parts, or those that the source names: `muatm`, `muatm/part_1000`, or `train`, `train/muatm` and `muatm`."""
    with h5py.File(source.path) as file:
        raw = {name: list(file[name]["raw/data"]) for name in file if f"{name}/raw/data" in file}
        splits = [name for name in file if "norm_param" in file and f"{name}/ev_starts" in file]
        if not raw and not splits:
            raise UserError(f"no group holds events of Baikal-GVD; the file holds: {', '.join(file) or 'nothing'}")
    group, _, rest = (source.name or "").strip("/").partition("/")
    found: list[Part] = [
        Hdf5Part(source.path, name, part)
        for name in raw
        for part in raw[name]
        if group in ("", name) and rest in ("", part)
    ]
    if group in splits:
        found.append(NormalisedPart(source.path, group, only=rest))
    elif not rest:
        found += [NormalisedPart(source.path, split, only=group) for split in splits]
    if not found:
        raise UserError(f"no events under {source.name}; the groups are: {', '.join([*raw, *splits])}")
    return found


class Datasets:
    """One part's datasets, by key."""

    def __init__(self, group: h5py.Group, part: str | None) -> None:
        self.group, self._part = group, part
        self._open: dict[str, h5py.Dataset] = {}  # an open dataset remembers the pieces that it last unzipped

    def _path(self, key: str) -> str:
        return f"{key}/{self._part}/data" if self._part else f"{key.removeprefix('raw/')}/data"

    def __contains__(self, key: str) -> bool:
        return key in self._open or self._path(key) in self.group

    def __getitem__(self, key: str) -> h5py.Dataset:
        if key not in self:
            raise UserError(f"no dataset {key}")
        if key not in self._open:
            self._open[key] = self.group[self._path(key)]
        return self._open[key]

    def rows(self, key: str, span: range) -> Array:
        if len(self[key]) < span.stop:
            raise UserError(f"the dataset {key} has {len(self[key])} rows, and needs {span.stop} or more")
        return np.asarray(self[key][span.start : span.stop])

    def columns(self, key: str, span: range) -> Array:
        return np.ascontiguousarray(self.rows(key, span).T)


class Hdf5Part(Part):
    def __init__(self, path: Path, group: str, part: str | None) -> None:
        super().__init__(path, f"{path}:{group}/{part}" if part else f"{path}:{group}")
        self.group, self.part = group, part

    def spans(self, size: int) -> list[range]:
        with h5py.File(self.path) as file:
            return pieces(range(len(Datasets(file[self.group], self.part)["raw/ev_starts"]) - 1), size)

    def read(self, span: range) -> Iterator[Events]:
        with h5py.File(self.path) as file:
            datasets = Datasets(file[self.group], self.part)
            starts, data = datasets["raw/ev_starts"], datasets["raw/data"]
            if data.shape[1:] != (len(FEATURES),):
                raise UserError(f"raw/data has the shape {data.shape}, and not five columns q, t, x, y, z")
            if (starts[0], starts[-1]) != (0, len(data)):
                raise UserError(f"raw/ev_starts runs from {starts[0]} to {starts[-1]}, and there are {len(data)} hits")
            for block in pieces(within(span, len(starts) - 1), chunk_size(0)):
                counts = np.diff(starts[block.start : block.stop + 1].astype(np.int64))
                if counts.min() < 0:
                    raise UserError("raw/ev_starts does not rise")
                refuse_huge(counts.max())
                for entries in pieces(block, chunk_size(counts.mean())):
                    yield self._chunk(datasets, entries)

    def _chunk(self, datasets: Datasets, entries: range) -> Events:
        starts = datasets.rows("raw/ev_starts", range(entries.start, entries.stop + 1)).astype(np.int64)
        span = range(starts[0], starts[-1])
        hits = Columns(zip(FEATURES, datasets.columns("raw/data", span), strict=True))
        events = Events(starts - starts[0], hits, rows := Columns(entry=np.arange(entries.start, entries.stop)))
        if "raw/channels" in datasets:
            hits["channel"] = datasets.rows("raw/channels", span).astype(np.int32)
            hits["string"] = hits.channel // CHANNELS_PER_STRING
        if "ev_ids" in datasets:
            rows["event_id"] = datasets.rows("ev_ids", entries).astype(str).astype(object)
        if "raw/cluster_ids" in datasets:
            rows["cluster"] = datasets.rows("raw/cluster_ids", entries).astype(np.int32)
        if "reco_prty" in datasets:
            stored = datasets.columns("reco_prty", entries)
            values = {name: stored[place.column] for name, place in baikal.RECO.items()}
            rows.update(baikal.reco_columns(values, _centres(datasets, rows)[:, 2]))
        if "raw/reco_mask" in datasets:
            hits["scan_fit"] = datasets.rows("raw/reco_mask", span) != 0

        if "prime_prty" in datasets or not (self.group.startswith("exp") or "header_prty" in datasets):
            _add_truth(events, datasets, entries, span)
            return events
        if "header_prty" in datasets:
            rows.update(baikal.header_columns(*datasets.columns("header_prty", entries)))
        if "reco_prty" in datasets and "raw/labels" in datasets:  # in other measured data, the labels are zeros
            hits["scan_fit"] = datasets.rows("raw/labels", span) != 0
        return events


class NormalisedPart(Hdf5Part):
    """One of their splits, in which the classes are mixed. `only` picks a class by the start of its ids."""

    def __init__(self, path: Path, split: str, only: str) -> None:
        super().__init__(path, split, None)
        self.only = only
        if only:
            self.name += f"/{only}"
            with h5py.File(path) as file:
                _refuse_absent_class(Datasets(file[split], None), only)

    def count(self) -> int:
        if not self.only:
            return super().count()
        with h5py.File(self.path) as file:
            return sum(_class_counts(Datasets(file[self.group], None), self.only))

    def _chunk(self, datasets: Datasets, entries: range) -> Events:
        events = super()._chunk(datasets, entries)
        mean, spread = (datasets.group.file[f"norm_param/{name}"][:].astype(np.float64) for name in ("mean", "std"))
        events = events.with_hits(**{name: events.hits[name] * spread[i] + mean[i] for i, name in enumerate(FEATURES)})
        if len(events.hits.get("channel", ())):
            cluster = events.hits.channel.take(events.offsets[:-1], mode="clip") // CHANNELS_PER_CLUSTER
            events = events.with_rows(cluster=np.where(events.n_hits > 0, cluster, -1))
        return events.take(_of_class(events.rows.event_id, self.only)) if self.only else events


def _of_class(ids: Array, name: str) -> Array:
    return np.strings.startswith(ids.astype(str), f"{name}_")


def _class_counts(datasets: Datasets, name: str) -> Iterator[int]:
    for block in pieces(range(len(datasets["ev_ids"])), 1_000_000):
        yield int(_of_class(datasets.rows("ev_ids", block), name).sum())


def _refuse_absent_class(datasets: Datasets, name: str) -> None:
    if len(datasets["ev_ids"]) and not any(_class_counts(datasets, name)):
        example = datasets["ev_ids"][0].decode()
        raise UserError(f"no id in {datasets.group.name[1:]} starts with {name}_; they look like {example}")


def _add_truth(events: Events, datasets: Datasets, entries: range, span: range) -> None:
    hits, rows = events.hits, events.rows
    if "prime_prty" in datasets:
        zenith, azimuth, energy, _, n_muons, weight = datasets.columns("prime_prty", entries)
        rows.update(baikal.primary_columns(zenith, azimuth, energy, n_muons, weight))
    if "raw/labels" in datasets:
        hits["flag"] = datasets.rows("raw/labels", span).astype(np.int32)
        hits["signal"] = hits.flag != 0
    if "raw/t_res" in datasets:
        hits["t_res"] = -datasets.rows("raw/t_res", span)  # stored as expected minus observed
    if "muons_prty/individ" in datasets:
        starts = datasets.rows("muons_prty/mu_starts", range(entries.start, entries.stop + 1)).astype(np.int64)
        if np.any(np.diff(starts) < 0):
            raise UserError("muons_prty/mu_starts does not rise")
        muons = baikal.muon_table(datasets.rows("muons_prty/individ", range(starts[0], starts[-1]))[:, :6])
        muons[:, 3:6] -= np.repeat(_centres(datasets, rows), np.diff(starts), axis=0)
        # Their clock is not the hits' centred one, so only the distance can be computed here.
        _, hits["distance"] = track_residuals(events.offsets, hits.t, hits.x, hits.y, hits.z, starts - starts[0], muons)


def _centres(datasets: Datasets, rows: Columns) -> Array:
    """(rows, 3). Measured data stores one centre for each part, and Monte Carlo one for each cluster."""
    stored = datasets["clusters_centers"] if "clusters_centers" in datasets else datasets.group["clusters_centers/data"]
    centres = np.asarray(stored, np.float64).reshape(-1, 3)
    return centres[rows.cluster if len(centres) > 1 else np.zeros(len(rows.entry), int)]
