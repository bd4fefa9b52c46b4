"""The Baikal-GVD collaboration's HDF5 files.

Raw and filtered ones hold `<group>/<key>/part_<name>/data`, and normalised ones `<split>/<key>/data`. Only raw ones
have `raw/` before the keys of the hits.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import h5py
import numpy as np

from gvdnn.core.errors import UserError
from gvdnn.events.light import track_residuals
from gvdnn.events.table import FEATURES, Array, Columns, Events
from gvdnn.io import baikal
from gvdnn.io.baikal import CHANNELS_PER_CLUSTER, CHANNELS_PER_STRING
from gvdnn.io.containers.hdf5 import open_hdf5
from gvdnn.io.part import Part, chunk_size, is_huge, pieces, within
from gvdnn.io.sources import Source


def parts(source: Source) -> list[Part]:
    """Return all parts, or those that the source names, or none if the file has another layout.

    A source names `muatm` or `muatm/part_1000`, and in a normalised file `train`, `train/muatm` or `muatm`.
    """
    with open_hdf5(source) as file:
        splits = [name for name in file if "norm_param" in file and f"{name}/ev_starts" in file]
        hits = {name: file.get(f"{name}/raw/data", file.get(f"{name}/data")) for name in file if name not in splits}
        groups = {name: list(data) for name, data in hits.items() if _holds_parts(data)}
    group, _, rest = (source.name or "").strip("/").partition("/")
    found: list[Part] = [
        Hdf5Part(source, name, part)
        for name in groups
        for part in groups[name]
        if group in ("", name) and rest in ("", part)
    ]
    if group in splits:
        found.append(NormalisedPart(source, group, only=rest))
    elif not rest:
        found += [NormalisedPart(source, split, only=group) for split in splits]
    if (groups or splits) and not found:
        raise UserError(f"no events under {source.name}; the groups are: {', '.join([*groups, *splits])}")
    return found


def _holds_parts(node: object) -> bool:
    return isinstance(node, h5py.Group) and any(isinstance(child, h5py.Group) for child in node.values())


class Datasets:
    """One part's datasets, by the keys of the raw layout."""

    def __init__(self, group: h5py.Group, part: str | None) -> None:
        self.group, self._part, self._is_raw = group, part, "raw" in group
        self._open: dict[str, h5py.Dataset] = {}  # an open dataset remembers the pieces that it last unzipped

    def _path(self, key: str) -> str:
        key = key if self._is_raw else key.removeprefix("raw/")
        return f"{key}/{self._part}/data" if self._part else f"{key}/data"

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
    def __init__(self, source: Source, group: str, part: str | None, only: str = "") -> None:
        super().__init__(source._replace(name="/".join(filter(None, (group, part, only)))))
        self.group, self.part = group, part

    @contextmanager
    def _open(self) -> Iterator[Datasets]:
        with open_hdf5(self.source) as file:
            yield Datasets(file[self.group], self.part)

    def n_entries(self) -> int:
        with self._open() as datasets:
            return len(datasets["raw/ev_starts"]) - 1

    def read(self, span: range) -> Iterator[Events]:
        with self._open() as datasets:
            starts, data = datasets["raw/ev_starts"], datasets["raw/data"]
            if data.shape[1:] != (len(FEATURES),):
                raise UserError(f"raw/data has the shape {data.shape}, and not five columns q, t, x, y, z")
            if (starts[0], starts[-1]) != (0, len(data)):
                raise UserError(f"raw/ev_starts runs from {starts[0]} to {starts[-1]}, and there are {len(data)} hits")
            for block in pieces(within(span, len(starts) - 1), chunk_size(0)):
                counts = np.diff(starts[block.start : block.stop + 1].astype(np.int64))
                if counts.min() < 0:
                    raise UserError("raw/ev_starts does not rise")
                huge = np.flatnonzero(is_huge(counts))  # each is a chunk by itself
                for start, stop in pairwise(np.unique([0, *huge, *(huge + 1), len(block)])):
                    for entries in pieces(block[start:stop], chunk_size(counts[start:stop].mean())):
                        yield self._chunk(datasets, entries)

    def _hits(self, datasets: Datasets, span: range) -> Array:
        """Return the five rows q, t, x, y and z."""
        return datasets.columns("raw/data", span)

    def _chunk(self, datasets: Datasets, entries: range) -> Events:
        starts = datasets.rows("raw/ev_starts", range(entries.start, entries.stop + 1)).astype(np.int64)
        n_unread = np.where(is_huge(np.diff(starts)), np.diff(starts), 0)
        starts[1:] -= n_unread
        span = range(starts[0], starts[-1])
        hits = Columns(zip(FEATURES, self._hits(datasets, span), strict=True))
        rows = Columns(entry=np.arange(entries.start, entries.stop), n_unread=n_unread)
        events = Events(starts - starts[0], hits, rows)
        if "raw/channels" in datasets:
            hits["channel"] = datasets.rows("raw/channels", span).astype(np.int32)
            hits["string"] = hits.channel // CHANNELS_PER_STRING
        if "ev_ids" in datasets:
            rows["event_id"] = datasets.rows("ev_ids", entries).astype(str).astype(object)
        if "raw/cluster_ids" in datasets:
            rows["cluster"] = datasets.rows("raw/cluster_ids", entries).astype(np.int32)
        elif "channel" in hits:
            first_channel = np.append(hits.channel, np.int32(0))[events.offsets[:-1]]
            rows["cluster"] = np.where(events.n_hits > 0, first_channel // CHANNELS_PER_CLUSTER, np.int32(-1))
        centres = _centres(datasets, rows)
        if "reco_prty" in datasets:
            stored = datasets.columns("reco_prty", entries)
            values = {name: stored[place.column] for name, place in baikal.RECO.items()}
            rows.update(baikal.reco_columns(values, centres[:, 2]))
        if "raw/reco_mask" in datasets:
            hits["scan_fit"] = datasets.rows("raw/reco_mask", span) != 0

        if "prime_prty" in datasets or not (self.group.startswith("exp") or "header_prty" in datasets):
            _add_truth(events, datasets, entries, span)
            if self.with_residuals:
                _add_residuals(events, datasets, entries, span, centres)
            return events
        if "header_prty" in datasets:
            rows.update(baikal.header_columns(*datasets.columns("header_prty", entries)))
        if "reco_prty" in datasets and "raw/labels" in datasets:  # in other measured data, the labels are zeros
            hits["scan_fit"] = datasets.rows("raw/labels", span) != 0
        return events


class NormalisedPart(Hdf5Part):
    """One split of a normalised file, in which the classes are mixed. `only` picks a class by the start of its ids."""

    def __init__(self, source: Source, split: str, only: str) -> None:
        super().__init__(source, split, None, only)
        self.only = only
        if only:
            with self._open() as datasets:
                _refuse_absent_class(datasets, only)

    def counted_spans(self, size: int) -> dict[range, float]:
        counted = super().counted_spans(size)
        if not (self.only and counted):
            return counted
        with self._open() as datasets:
            share = sum(_class_counts(datasets, self.only)) / sum(counted.values())
        return {span: share * count for span, count in counted.items()}

    def _hits(self, datasets: Datasets, span: range) -> Array:
        mean, spread = (datasets.group.file[f"norm_param/{name}"][:].astype(np.float64) for name in ("mean", "std"))
        return np.asarray(super()._hits(datasets, span) * spread[:, None] + mean[:, None])

    def _chunk(self, datasets: Datasets, entries: range) -> Events:
        events = super()._chunk(datasets, entries)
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


def _add_residuals(events: Events, datasets: Datasets, entries: range, span: range, centres: Array) -> None:
    hits = events.hits
    if "raw/t_res" in datasets:
        hits["t_res"] = -datasets.rows("raw/t_res", span)  # stored as expected minus observed
    if "muons_prty/individ" in datasets and not np.isnan(centres).any():
        starts = datasets.rows("muons_prty/mu_starts", range(entries.start, entries.stop + 1)).astype(np.int64)
        if np.any(np.diff(starts) < 0):
            raise UserError("muons_prty/mu_starts does not rise")
        muons = baikal.muon_table(datasets.rows("muons_prty/individ", range(starts[0], starts[-1]))[:, :6])
        muons[:, 3:6] -= np.repeat(centres, np.diff(starts), axis=0)
        # Their clock is not the hits' centred one, so only the distance can be computed here.
        _, hits["distance"] = track_residuals(events.offsets, hits.t, hits.x, hits.y, hits.z, starts - starts[0], muons)


def _centres(datasets: Datasets, rows: Columns) -> Array:
    """Return (rows, 3). Measured data stores one centre for each part, and Monte Carlo one for each cluster.

    Filtered and normalised files store none, which gives NaN.
    """
    key = "clusters_centers"
    stored = datasets[key] if key in datasets else datasets.group.get(f"{key}/data")
    centres = np.full((1, 3), np.nan) if stored is None else np.asarray(stored, np.float64).reshape(-1, 3)
    if len(centres) == 1:
        return centres.repeat(len(rows.entry), axis=0)
    return centres[rows.cluster] if "cluster" in rows else np.full((len(rows.entry), 3), np.nan)
