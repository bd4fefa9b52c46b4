"""An event's key, a hash of its content, and the split that the key decides.

Models record the keys of the events they have seen. A change to how keys are made would hide those events from
every later evaluation.
"""

from enum import IntEnum

import numpy as np

from gvdnn.events.jit import kernel
from gvdnn.events.table import FEATURES, Array, Events

PRIMARY = ("zenith", "azimuth", "energy")
DISTINCT_CHARGES = 16  # with charges in steps of 0.05 p.e., two such events agree by chance about once in 1e12


class Split(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2


def key_of(*columns: Array) -> Array:
    """Return a uint64 hash of each row of `columns`, the same on every machine. Reals count as float32."""
    key = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        bits = column.astype(np.float32, copy=False).view(np.uint32) if column.dtype.kind == "f" else column
        key += bits.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # the SplitMix64 finaliser
            key ^= key >> np.uint64(shift)
            key *= np.uint64(factor)
        key ^= key >> np.uint64(31)
    return key


def key_of_hits(events: Events) -> Array:
    """Return the key of events that have nothing but their hits to be known by. Hit order does not matter."""
    return _summed(events, key_of(*(events.hits[name] for name in FEATURES)))


def key_of_charges(events: Events) -> Array:
    """Return a key of the charges alone, which no conversion, centring or reordering changes.

    Where too few of them differ to tell the event from all others, it is the event's own key.
    """
    varied = _has_varied_charges(events.offsets, np.require(events.hits.q, np.float32, ["C", "W"]))
    return np.where(varied, _summed(events, key_of(events.hits.q)), events.rows.key)


def key_of_primary(events: Events) -> Array:
    """Return the key that the collaboration's Monte Carlo has, or the event's own where its primary is not unique.

    A round azimuth marks a placeholder, or a generator with a fixed direction.
    """
    rows = events.rows
    if not rows.keys() >= set(PRIMARY):
        return rows.key
    primary = np.array([rows[name] for name in PRIMARY], np.float32)
    unique = np.isfinite(primary).all(axis=0) & (primary[1] != primary[1].round(1))
    return np.where(unique, key_of(*primary), rows.key)


def aliases(events: Events) -> list[Array]:
    """Return every key by which the same prepared events may be known in another form of their file.

    The events' own key comes first. Masked channels change none of them, but a distortion does.
    """
    rows = events.rows
    hits_key = rows.hits_key if "hits_key" in rows else key_of_hits(events)
    charge_key = rows.charge_key if "charge_key" in rows else key_of_charges(events)
    # Times are centred, so a single hit is the same in many events.
    return [rows.key, key_of_primary(events), np.where(events.n_hits > 1, hits_key, rows.key), charge_key]


def with_keys_of(events: Events, unmasked: Events) -> Events:
    """Give events that have lost masked hits the key and the aliases that they have with all their hits."""
    return events.with_rows(key=unmasked.rows.key, hits_key=key_of_hits(unmasked), charge_key=key_of_charges(unmasked))


def content_key(events: Events) -> Array:
    """Return a key that is equal only for repeats of one row of prepared events.

    The pieces of a multi-cluster event, and the events of one resampled primary, share their key but not this one.
    """
    rows = events.rows
    content = rows.charge_key if "charge_key" in rows else key_of_charges(events)
    if (plain := content == rows.key).any():
        # Events with under two hits look alike, so their place in the file must tell them apart.
        place = np.where(events.n_hits > 1, 0, rows.get("entry", np.arange(len(events))))
        cluster = rows.get("cluster", np.full(len(events), -1))
        content = np.where(plain, key_of(key_of_hits(events), cluster, place), content)
    return key_of(rows.key, content)


def _summed(events: Events, keys: Array) -> Array:
    running = np.zeros(len(keys) + 1, np.uint64)
    np.cumsum(keys, out=running[1:])
    return np.diff(running[events.offsets])


@kernel
def _has_varied_charges(offsets: Array, q: Array) -> Array:
    varied = np.zeros(len(offsets) - 1, np.bool_)
    distinct = np.empty(DISTINCT_CHARGES, np.float32)
    for event in range(len(varied)):
        found = 0
        for hit in range(offsets[event], offsets[event + 1]):
            distinct[found] = q[hit]
            place = 0
            while place < found and distinct[place] != q[hit]:
                place += 1
            found += place == found
            if found == DISTINCT_CHARGES:
                varied[event] = True
                break
    return varied


def split_of(keys: Array) -> Array:
    """Return each key's split: 70% of keys train, 15% validate and 15% test."""
    percentile = key_of(keys) % np.uint64(100)
    return np.digitize(percentile, [70, 85])
