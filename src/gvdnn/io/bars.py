"""ROOT files written by BARS, the Baikal-GVD collaboration's software."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import uproot

from gvdnn.events.keys import key_of
from gvdnn.events.light import track_residuals
from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.io.baikal import CHANNELS_PER_CLUSTER, CHANNELS_PER_STRING, muon_table, primary_columns
from gvdnn.io.part import CHUNK_EVENTS, Part
from gvdnn.io.sources import Source
from gvdnn.runs.errors import UserError, blame

MAX_TIME = 1e5  # ns; the collaboration drops hits beyond it
TIMES = "BEvent.fPulses.fTime"
SCAN_FIT = "ScanfitMask.fOrigins.fFlag"
POSITIONS = "BGeomTel.fOMs.fPosition"
TRUTH = "MCEventMask.BEventMask.fOrigins.fFlag"
PRIMARY = ("fPrimaryParticleTheta", "fPrimaryParticlePhi", "fPrimaryParticleEnergy", "fResponseMuonsN", "fEventWeight")
HEADER = ("fSeason", "fCluster", "fRun", "fEventIDCC")
# Measured files repeat the geometry in every entry, at ten times the size of the hits. Modules drift by 1.5 m in a
# whole run, so 64 evenly spaced windows follow them to a few cm. Files of up to 1,024 entries are read exactly.
GEOMETRY_WINDOWS, WINDOW_ENTRIES = 64, 16


def parts(source: Source) -> list[Part]:
    return [Part(str(source), partial(_read, source))]


class _Tree:
    """A tree whose branches are found by the ends of their names."""

    def __init__(self, file: Any, name: str) -> None:
        if name not in file or not isinstance(file[name], uproot.TTree):
            held = ", ".join(f"{key} ({kind})" for key, kind in file.classnames(cycle=False).items())
            raise UserError(f"no tree {name}; the file holds: {held or 'nothing'}")
        self.name, self.n_entries = name, int(file[name].num_entries)
        self._branches = {branch.name: branch for branch in file[name].itervalues(recursive=True)}

    def __contains__(self, ending: str) -> bool:
        return any(name.endswith(ending) for name in self._branches)

    def read(self, ending: str, entries: range) -> ak.Array:
        for name, branch in self._branches.items():
            if name.endswith(ending):
                return branch.array(entry_start=entries.start, entry_stop=entries.stop, array_cache=None)
        raise UserError(f"no branch {ending} in the tree {self.name}; it has: {', '.join(self._branches)[:500]}")

    def flat(self, ending: str, entries: range) -> Array:
        return np.asarray(ak.flatten(self.read(ending, entries), axis=None))


class _Geometry(NamedTuple):
    entries: Array  # (samples,) the entry from which each sample holds
    positions: Array  # (samples, channels, 3) absolute, m
    centres: Array  # (clusters, 3)


def _read(source: Source) -> Iterator[Events]:
    # Without the handler, uproot would fetch a name that looks like a URL.
    with blame(source), uproot.open({source.path: None}, handler=uproot.MemmapSource) as file:
        tree = _Tree(file, source.name or "Events")
        tree.read(TIMES, range(0))  # a foreign tree is refused for its hits, not its geometry
        if not tree.n_entries:
            return
        geometry = _geometry(tree if POSITIONS in tree else _Tree(file, "ArrayConfig"))
        for start in range(0, tree.n_entries, CHUNK_EVENTS):
            yield _chunk(tree, range(start, min(start + CHUNK_EVENTS, tree.n_entries)), geometry)


def _geometry(tree: _Tree) -> _Geometry:
    stride = max(WINDOW_ENTRIES, -(-tree.n_entries // GEOMETRY_WINDOWS))
    windows = [range(first, min(first + WINDOW_ENTRIES, tree.n_entries)) for first in range(0, tree.n_entries, stride)]
    if stride == WINDOW_ENTRIES:
        windows = [range(tree.n_entries)]
    modules = ak.concatenate([tree.read(POSITIONS, window) for window in windows])
    entries, filled = np.concatenate(windows), np.asarray(ak.num(modules)) > 0
    if SCAN_FIT in tree:  # in reconstructed files, the collaboration's centre leaves out the leading empty entries
        filled &= entries >= np.argmax(ak.num(tree.read(TIMES, windows[0])) > 0)
    if not filled.any():
        raise UserError(f"the branch {POSITIONS} holds no positions")
    positions = np.stack([np.asarray(modules[filled][axis], np.float64) for axis in modules.fields], axis=-1)
    centres = positions.mean(axis=0).reshape(-1, CHANNELS_PER_CLUSTER, 3).mean(axis=1)
    return _Geometry(entries[filled], positions, centres)


def _chunk(tree: _Tree, entries: range, geometry: _Geometry) -> Events:
    times = tree.read(TIMES, entries)
    t = np.asarray(ak.flatten(times))
    channel = tree.flat("BEvent.fPulses.fChannelID", entries).astype(np.int32)
    hits = Columns(
        q=tree.flat("BEvent.fPulses.fAmplitude", entries),
        t=np.where(np.abs(t) <= MAX_TIME, t, np.nan).astype(np.float64),  # preparation drops and counts NaN
        channel=channel,
        string=channel // CHANNELS_PER_STRING,
    )
    events = Events(offsets_of(np.asarray(ak.num(times))), hits, Columns(entry=np.array(entries)))
    events = events.with_hits(index=events.hit_numbers().astype(np.int32))

    n_channels = geometry.positions.shape[1]
    if len(unknown := channel[(channel < 0) | (channel >= n_channels)]):
        raise UserError(f"a hit is on channel {unknown[0]}, and the geometry has {n_channels} channels")
    sample = np.maximum(np.searchsorted(geometry.entries, events.rows.entry, side="right") - 1, 0)
    module = events.per_hit(sample * n_channels) + channel

    def placed(positions: Array) -> dict[str, Array]:
        return {name: positions[..., axis].ravel()[module] for axis, name in enumerate("xyz")}

    if TRUTH in tree:
        events = _with_truth(events, tree, entries, placed(geometry.positions))
    centred = geometry.positions - np.repeat(geometry.centres, CHANNELS_PER_CLUSTER, axis=0)
    events = _split_clusters(events.with_hits(**placed(centred.astype(np.float32))))
    return events if TRUTH in tree else _with_header(events, tree, entries)


def _with_truth(events: Events, tree: _Tree, entries: range, absolute: dict[str, Array]) -> Events:
    flags = tree.read(TRUTH, entries)
    if not np.array_equal(ak.num(flags), events.n_hits):
        raise UserError(f"the branch {TRUTH} does not have one value for each hit")
    events = events.with_hits(signal=np.asarray(ak.flatten(flags)) != 0)
    if f"BMCEvent.{PRIMARY[0]}" in tree:
        events = events.with_rows(**primary_columns(*(tree.flat(f"BMCEvent.{leaf}", entries) for leaf in PRIMARY)))
    if "BMCEvent.fTracks.fTheta" in tree:
        delays = tree.read("BMCEvent.fTracks.fDelay", entries)
        n_muons = np.asarray(ak.num(delays))
        first = tree.flat("BMCEvent.fFirstMuonTime", entries).astype(np.float64)
        zenith, azimuth, x, y, z = (
            tree.flat(f"BMCEvent.fTracks.{leaf}", entries).astype(np.float64)
            for leaf in ("fTheta", "fPhi", "fX", "fY", "fZ")
        )
        times = np.repeat(first, n_muons) + np.asarray(ak.flatten(delays))
        muons = muon_table(np.radians(zenith), np.radians(azimuth), x, y, z, times)
        t_res, distance = track_residuals(events.offsets, events.hits.t, *absolute.values(), offsets_of(n_muons), muons)
        events = events.with_hits(t_res=t_res, distance=distance)
    return events


def _with_header(events: Events, tree: _Tree, entries: range) -> Events:
    if "BJointHeader.fRun" not in tree:
        return events
    row = events.rows.entry - entries.start
    season, cluster, run, number = (tree.flat(f"BJointHeader.{leaf}", entries)[row] for leaf in HEADER)
    return events.with_rows(
        key=key_of(season, cluster, run, number),
        cluster=cluster.astype(np.int32),
        event_id=number.astype(str).astype(object),
    )


def _split_clusters(events: Events) -> Events:
    """One row for each cluster that an entry lights up. An empty entry keeps one row, of no cluster."""
    n_slots = int(events.hits.channel.max(initial=0)) // CHANNELS_PER_CLUSTER + 2  # slot 0 is "no cluster"
    slot = events.per_hit(np.arange(len(events)) * n_slots) + events.hits.channel // CHANNELS_PER_CLUSTER + 1
    hits = events.hits if np.all(slot[1:] >= slot[:-1]) else events.hits.take(np.argsort(slot, kind="stable"))
    counts = np.bincount(slot, minlength=len(events) * n_slots).reshape(-1, n_slots)
    is_row = counts > 0
    is_row[:, 0] = events.n_hits == 0
    entry, cluster = np.nonzero(is_row)
    split = Events(offsets_of(counts[is_row]), hits, events.rows.take(entry))
    return split.with_rows(cluster=(cluster - 1).astype(np.int32))
