"""ROOT files written by BARS, the Baikal-GVD collaboration's software."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import awkward as ak
import numpy as np

from gvdnn.core.errors import UserError
from gvdnn.events.light import track_residuals
from gvdnn.events.plausibility import on_unknown_channels
from gvdnn.events.prepare import drop_hits
from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.io import baikal
from gvdnn.io.baikal import CHANNELS_PER_CLUSTER, CHANNELS_PER_STRING
from gvdnn.io.containers import Chunk
from gvdnn.io.containers.root import Tree, open_tree
from gvdnn.io.part import pieces, within
from gvdnn.io.sources import Source
from gvdnn.io.table_part import TablePart, placed

MAX_TIME = 1e5  # ns; the collaboration drops hits beyond it
CLUSTER_WIDTH = 150.0  # m; a cluster is 120 m wide, and its neighbours' strings are further from its first string
TIMES, CHARGES, CHANNELS = (f"BEvent.fPulses.{leaf}" for leaf in ("fTime", "fAmplitude", "fChannelID"))
POSITIONS = "BGeomTel.fOMs.fPosition"
TRUTH = "MCEventMask.BEventMask.fOrigins.fFlag"
SCAN_FIT = "ScanfitMask.fOrigins.fFlag"
PRIMARY = [
    *(f"BMCEvent.fPrimaryParticle{leaf}" for leaf in ("Theta", "Phi", "Energy")),
    *("BMCEvent.fResponseMuonsN", "BMCEvent.fEventWeight"),
]
MUONS = [*(f"BMCEvent.fTracks.f{leaf}" for leaf in ("Theta", "Phi", "X", "Y", "Z", "Delay")), "BMCEvent.fFirstMuonTime"]
HEADER = [f"BJointHeader.{leaf}" for leaf in ("fSeason", "fCluster", "fRun", "fEventIDCC")]
CLOCK = ["BJointHeader.fTimeCC.fSec", "BJointHeader.fTimeCC.fNanoSec"]
RECO = {name: f"BRecoMuon.{place.leaf}" for name, place in baikal.RECO.items()}
# Measured files repeat the geometry in every entry, at ten times the size of the hits. Modules drift by 1.5 m in a
# whole run, so 64 evenly spaced windows follow them to a few cm. Files of up to 1,024 entries are read exactly.
GEOMETRY_WINDOWS, WINDOW_ENTRIES = 64, 16


class Geometry(NamedTuple):
    entries: Array  # (samples,) the entry from which each sample holds
    positions: Array  # (samples, channels, 3) absolute, m
    cluster: Array  # (channels,)
    centres: Array  # (clusters, 3)


class BarsTree(TablePart[Events]):
    def __init__(self, source: Source) -> None:
        with _asking_for_format():
            super().__init__(source, default="Events")

    def read(self, span: range) -> Iterator[Events]:
        with open_tree(self.source) as tree:
            with _asking_for_format():
                tree.require([TIMES])
            if span := within(span, tree.n_rows()):
                geometry = _geometry(tree if POSITIONS in tree else Tree(tree.file, "ArrayConfig"))
                branches = [branch for branch in _branches(tree) if self.with_residuals or branch not in MUONS]
                for chunk in tree.chunks(branches, span):
                    yield _events(chunk, geometry)


@contextmanager
def _asking_for_format() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{error}. Files that are not Baikal-GVD's need format=") from None


def _branches(tree: Tree) -> list[str]:
    """Return the hits' branches, and each other group of branches whose first one the tree has."""
    groups = [[SCAN_FIT], [*RECO.values()], *([[TRUTH], PRIMARY, MUONS] if TRUTH in tree else [HEADER, CLOCK])]
    return [TIMES, CHARGES, CHANNELS, *(branch for group in groups if group[0] in tree for branch in group)]


def _geometry(tree: Tree) -> Geometry:
    everything = range(tree.n_rows())
    stride = -(-len(everything) // GEOMETRY_WINDOWS)
    windows = (
        [piece[:WINDOW_ENTRIES] for piece in pieces(everything, stride)] if stride > WINDOW_ENTRIES else [everything]
    )
    modules = ak.concatenate([ak.to_packed(tree.read(POSITIONS, window)) for window in windows])
    entries, filled = np.concatenate(windows), np.asarray(ak.num(modules)) > 0
    if SCAN_FIT in tree:  # in reconstructed files, the collaboration's centre leaves out the leading empty entries
        filled &= entries >= np.argmax(np.asarray(ak.num(tree.read(TIMES, windows[0]))) > 0)
    if not filled.any():
        raise UserError(f"the branch {POSITIONS} holds no positions")
    positions = np.stack([np.asarray(modules[filled][axis], np.float64) for axis in modules.fields], axis=-1)
    mean = positions.mean(axis=0)
    cluster = _clusters(mean)
    centres = np.array([mean[cluster == number].mean(axis=0) for number in range(cluster[-1] + 1)])
    return Geometry(entries[filled], positions, cluster, centres)


def _clusters(positions: Array) -> Array:
    """Return each channel's cluster.

    From 2024 on, the channels do not add up to clusters of eight strings. There, a string that stands far from the
    first string of a cluster also starts a new one.
    """
    if len(positions) % CHANNELS_PER_CLUSTER == 0:
        return np.arange(len(positions)) // CHANNELS_PER_CLUSTER
    cluster, first = np.zeros(len(positions), np.int64), 0
    for channel in range(0, len(positions), CHANNELS_PER_STRING):
        distance = np.hypot(*(positions[channel, :2] - positions[first, :2]))
        if channel - first == CHANNELS_PER_CLUSTER or distance > CLUSTER_WIDTH:
            cluster[channel:] += 1
            first = channel
    return cluster


def _events(chunk: Chunk, geometry: Geometry) -> Events:
    events, n_channels = _pulses(chunk), len(geometry.cluster)
    events = drop_hits(events, on_unknown_channels(events, n_channels))
    channel = events.hits.channel
    sample = np.maximum(np.searchsorted(geometry.entries, events.rows.entry, side="right") - 1, 0)
    module = events.per_hit(sample * n_channels) + channel

    def of_hits(positions: Array) -> dict[str, Array]:
        return {name: positions[..., axis].ravel().take(module) for axis, name in enumerate("xyz")}

    if TRUTH in chunk:
        events = _with_truth(events, chunk, **of_hits(geometry.positions))
    centred = (geometry.positions - geometry.centres[geometry.cluster]).astype(np.float32)
    events = _split_clusters(events.with_hits(**of_hits(centred)), geometry.cluster.take(channel))

    def per_row(branch: str) -> Array:
        return _flat(chunk[branch]).take(events.rows.entry - chunk.entries.start)

    if RECO["reco_zenith"] in chunk:
        stored = {name: per_row(branch) for name, branch in RECO.items()}
        events = events.with_rows(**baikal.reco_columns(stored, geometry.centres[events.rows.cluster, 2]))
    if HEADER[0] in chunk:
        header = [per_row(branch) for branch in (*HEADER, *CLOCK) if branch in chunk]
        events = events.with_rows(**baikal.header_columns(*header), event_id=header[3].astype(str).astype(object))
    return events


def _flat(values: ak.Array) -> Array:
    return np.asarray(ak.flatten(values, axis=None))


def _pulses(chunk: Chunk) -> Events:
    events = placed(Events(offsets_of(np.asarray(ak.num(chunk[TIMES]))), Columns(), Columns()), chunk)
    t, channel = _flat(chunk[TIMES]), _per_hit(chunk, CHANNELS, events).astype(np.int32, copy=False)
    events = events.with_hits(
        q=_per_hit(chunk, CHARGES, events),
        t=np.where(np.abs(t) <= MAX_TIME, t, np.nan).astype(np.float64),  # preparation drops and counts NaN
        channel=channel,
        string=channel // CHANNELS_PER_STRING,
        index=events.hit_numbers().astype(np.int32),
    )
    if TRUTH in chunk:
        flag = _per_hit(chunk, TRUTH, events)
        events = events.with_hits(flag=flag, signal=flag != 0)
    return events.with_hits(scan_fit=_per_hit(chunk, SCAN_FIT, events) != 0) if SCAN_FIT in chunk else events


def _per_hit(chunk: Chunk, branch: str, events: Events) -> Array:
    if not np.array_equal(ak.to_numpy(ak.num(chunk[branch])), events.n_hits):
        raise UserError(f"the branch {branch} does not have one value for each hit")
    return _flat(chunk[branch])


def _with_truth(events: Events, chunk: Chunk, x: Array, y: Array, z: Array) -> Events:
    """Add the primary, and each hit's residual and distance. x, y and z are absolute, as the muons are."""
    if PRIMARY[0] in chunk:
        events = events.with_rows(**baikal.primary_columns(*(_flat(chunk[branch]) for branch in PRIMARY)))
    if MUONS[0] in chunk:
        zenith, azimuth, *point, delay, first_time = (_flat(chunk[branch]) for branch in MUONS)
        n_muons = np.asarray(ak.num(chunk[MUONS[0]]))
        time = np.repeat(first_time.astype(np.float64), n_muons) + delay
        muons = baikal.muon_table(np.column_stack([*np.radians([zenith, azimuth], dtype=float), *point, time]))
        t_res, distance = track_residuals(events.offsets, events.hits.t, x, y, z, offsets_of(n_muons), muons)
        events = events.with_hits(t_res=t_res, distance=distance)
    return events


def _split_clusters(events: Events, cluster_of_hit: Array) -> Events:
    """Make one row for each cluster that an entry lights up. An empty entry keeps one row, of no cluster."""
    n_slots = int(cluster_of_hit.max(initial=0)) + 2  # slot 0 is "no cluster"
    slot = events.per_hit(np.arange(len(events)) * n_slots) + cluster_of_hit + 1
    hits = events.hits if np.all(slot[1:] >= slot[:-1]) else events.hits.take(np.argsort(slot, kind="stable"))
    counts = np.bincount(slot, minlength=len(events) * n_slots).reshape(-1, n_slots)
    is_row = counts > 0
    is_row[:, 0] = events.n_hits == 0
    entry, cluster = np.nonzero(is_row)
    split = Events(offsets_of(counts[is_row]), hits, events.rows.take(entry))
    return split.with_rows(cluster=(cluster - 1).astype(np.int32))
