"""An event's key, a hash of its content, and the split that the key decides.

Models record the keys of the events they have seen. A change to how keys are made would hide those events from
every later evaluation.
"""

from enum import IntEnum

import numpy as np

from gvdnn.events.table import FEATURES, Array, Events


class Split(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2


def key_of(*columns: Array) -> Array:
    """A uint64 hash of each row of `columns`, the same on every machine. Reals count as float32."""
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
    """The key of events that have nothing but their hits to be known by. Hit order does not matter."""
    running = np.zeros(events.offsets[-1] + 1, np.uint64)
    np.cumsum(key_of(*(events.hits[name] for name in FEATURES)), out=running[1:])
    return np.diff(running[events.offsets])


def split_of(keys: Array) -> Array:
    """70% of keys train, 15% validate and 15% test."""
    percentile = key_of(keys) % np.uint64(100)
    return np.digitize(percentile, [70, 85])
