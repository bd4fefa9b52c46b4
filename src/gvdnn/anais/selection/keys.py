"""An event's key: a hash of its features, which is the same in any file and under any calibration."""

import numpy as np

from gvdnn.anais.forests.forest import stack
from gvdnn.anais.waveforms.features import PAPER
from gvdnn.core.errors import UserError
from gvdnn.events.jit import kernel
from gvdnn.events.table import Array, Columns

KEYED = [name for name in PAPER if name != "Asynphe"]  # that one moves with the calibration
MAX_REPEATED = 1e-3  # more repeated events than this fraction mean a repeated file, and not a slip of the DAQ


def keys_of(events: Columns) -> Array:
    return _hash(stack(events, KEYED).view(np.uint32))


def is_among(keys: Array, known: Array) -> Array:
    """Return which `keys` are in the sorted array `known`."""
    if not len(known):
        return np.zeros(len(keys), bool)
    return np.asarray(known[np.searchsorted(known, keys) % len(known)] == keys)


def refuse_repeats(n_repeated: int, n_events: int, name: str) -> None:
    if n_repeated > MAX_REPEATED * n_events:
        raise UserError(f"{name} holds {n_repeated:,} events more than once; is a file there twice, or a copy of it?")


@kernel
def _hash(words: Array) -> Array:
    """Hash each column of `words`. Models store these keys, so the arithmetic must not change."""
    keys = np.zeros(words.shape[1], np.uint64)
    for row in words:
        for event in range(len(keys)):
            key = (keys[event] ^ np.uint64(row[event])) * np.uint64(0x9E3779B97F4A7C15)
            keys[event] = key ^ (key >> np.uint64(32))
    return keys
