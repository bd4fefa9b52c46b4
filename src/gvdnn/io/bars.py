"""ROOT files written by BARS, the Baikal-GVD collaboration's software."""

from collections.abc import Iterator
from typing import NamedTuple

import awkward as ak
import numpy as np

from gvdnn.core.errors import UserError
from gvdnn.events.light import track_residuals
from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.io import baikal
from gvdnn.io.baikal import CHANNELS_PER_CLUSTER, CHANNELS_PER_STRING
from gvdnn.io.part import Part, chunk_size, pieces, within
from gvdnn.io.sources import Source
from gvdnn.io.trees import Tree, open_root

MAX_TIME = 1e5  # ns; the collaboration drops hits beyond it
TIMES = "BEvent.fPulses.fTime"
POSITIONS = "BGeomTel.fOMs.fPosition"
TRUTH = "MCEventMask.BEventMask.fOrigins.fFlag"
SCAN_FIT = "ScanfitMask.fOrigins.fFlag"
PRIMARY = ("fPrimaryParticleTheta", "fPrimaryParticlePhi", "fPrimaryParticleEnergy", "fResponseMuonsN", "fEventWeight")
HEADER = ("fSeason", "fCluster", "fRun", "fEventIDCC", "fTimeCC.fSec", "fTimeCC.fNanoSec")
# Measured files repeat the geometry in every entry, at ten times the size of the hits. Modules drift by 1.5 m in a
# whole run, so 64 evenly spaced windows follow them to a few cm. Files of up to 1,024 entries are read exactly.
GEOMETRY_WINDOWS, WINDOW_ENTRIES = 64, 16


class Geometry(NamedTuple):
    entries: Array  # (samples,) the entry from which each sample holds
    positions: Array  # (samples, channels, 3) absolute, m
    centres: Array  # (clusters, 3)


class BarsTree(Part):
    def __init__(self, source: Source) -> None:
        super().__init__(source.path, source)
        self.tree = source.name or "Events"

    def spans(self, size: int) -> list[range]:
        with open_root(self.path) as file:
            return pieces(range(self._events(file).n_entries), size)

    def read(self, span: range) -> Iterator[Events]:
        with open_root(self.path) as file:
            tree = self._events(file)
            if span := within(span, tree.n_entries):
                geometry = _geometry(tree if POSITIONS in tree else Tree(file, "ArrayConfig"))
                for entries in pieces(span, chunk_size(tree.values_per_entry(TIMES))):
                    yield _chunk(tree, entries, geometry)

    def _events(self, file: object) -> Tree:
        try:
            tree = Tree(file, self.tree)
            tree.branch(TIMES)
        except UserError as error:
            raise UserError(f"{error}. Files that are not Baikal-GVD's need format=") from None
        return tree


def _geometry(tree: Tree) -> Geometry:
    everything = range(tree.n_entries)
    stride = -(-tree.n_entries // GEOMETRY_WINDOWS)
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
    centres = positions.mean(axis=0).reshape(-1, CHANNELS_PER_CLUSTER, 3).mean(axis=1)
    return Geometry(entries[filled], positions, centres)


def _chunk(tree: Tree, entries: range, geometry: Geometry) -> Events:
    events = _pulses(tree, entries)
    channel, n_channels = events.hits.channel, geometry.positions.shape[1]
    if len(unknown := channel[(channel < 0) | (channel >= n_channels)]):
        raise UserError(f"a hit is on channel {unknown[0]}, and the geometry has {n_channels} channels")
    sample = np.maximum(np.searchsorted(geometry.entries, events.rows.entry, side="right") - 1, 0)
    module = events.per_hit(sample * n_channels) + channel

    def placed(positions: Array) -> dict[str, Array]:
        return {name: positions[..., axis].ravel().take(module) for axis, name in enumerate("xyz")}

    if TRUTH in tree:
        events = _with_truth(events, tree, entries, **placed(geometry.positions))
    centred = geometry.positions - np.repeat(geometry.centres, CHANNELS_PER_CLUSTER, axis=0)
    events = _split_clusters(events.with_hits(**placed(centred.astype(np.float32))))

    def per_row(ending: str) -> Array:
        return tree.flat(ending, entries).take(events.rows.entry - entries.start)

    if "BRecoMuon.fThetaRec" in tree:
        stored = {name: per_row(f"BRecoMuon.{place.leaf}") for name, place in baikal.RECO.items()}
        events = events.with_rows(**baikal.reco_columns(stored, geometry.centres[events.rows.cluster, 2]))
    if TRUTH not in tree and "BJointHeader.fRun" in tree:
        header = [per_row(f"BJointHeader.{leaf}") for leaf in HEADER if f"BJointHeader.{leaf}" in tree]
        events = events.with_rows(**baikal.header_columns(*header), event_id=header[3].astype(str).astype(object))
    return events


def _pulses(tree: Tree, entries: range) -> Events:
    counts, t = tree.lists(TIMES, entries)
    events = Events(offsets_of(counts), Columns(), Columns(entry=np.arange(entries.start, entries.stop)))
    channel = _per_hit(tree, "BEvent.fPulses.fChannelID", entries, events).astype(np.int32, copy=False)
    events = events.with_hits(
        q=_per_hit(tree, "BEvent.fPulses.fAmplitude", entries, events),
        t=np.where(np.abs(t) <= MAX_TIME, t, np.nan).astype(np.float64),  # preparation drops and counts NaN
        channel=channel,
        string=channel // CHANNELS_PER_STRING,
        index=events.hit_numbers().astype(np.int32),
    )
    return events.with_hits(scan_fit=_per_hit(tree, SCAN_FIT, entries, events) != 0) if SCAN_FIT in tree else events


def _per_hit(tree: Tree, ending: str, entries: range, events: Events) -> Array:
    counts, values = tree.lists(ending, entries)
    if not np.array_equal(counts, events.n_hits):
        raise UserError(f"the branch {ending} does not have one value for each hit")
    return values


def _with_truth(events: Events, tree: Tree, entries: range, x: Array, y: Array, z: Array) -> Events:
    """x, y and z are absolute, as the muons are."""
    flag = _per_hit(tree, TRUTH, entries, events)
    events = events.with_hits(flag=flag, signal=flag != 0)
    if f"BMCEvent.{PRIMARY[0]}" in tree:
        primary = (tree.flat(f"BMCEvent.{leaf}", entries) for leaf in PRIMARY)
        events = events.with_rows(**baikal.primary_columns(*primary))
    if "BMCEvent.fTracks.fTheta" in tree:
        n_muons, delay = tree.lists("BMCEvent.fTracks.fDelay", entries)
        time = np.repeat(tree.flat("BMCEvent.fFirstMuonTime", entries).astype(np.float64), n_muons) + delay
        angles = (
            np.radians(tree.flat(f"BMCEvent.fTracks.f{angle}", entries), dtype=float) for angle in ("Theta", "Phi")
        )
        point = (tree.flat(f"BMCEvent.fTracks.f{axis}", entries) for axis in "XYZ")
        muons = baikal.muon_table(np.column_stack([*angles, *point, time]))
        t_res, distance = track_residuals(events.offsets, events.hits.t, x, y, z, offsets_of(n_muons), muons)
        events = events.with_hits(t_res=t_res, distance=distance)
    return events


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
