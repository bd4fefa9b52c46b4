"""Drawing a part of the events by their keys: evenly across files and within each, and alike on every machine."""

from collections.abc import Sequence

import numpy as np

from gvdnn.core.console import progress
from gvdnn.core.errors import naming_file
from gvdnn.events.keys import key_of
from gvdnn.events.table import Array
from gvdnn.io.part import Part


def sampling_rank(keys: Array) -> Array:
    """Return a number for each event such that the lowest are an even sample. It is unrelated to the split."""
    return key_of(keys, keys)


def is_drawn(keys: Array, fraction: float) -> Array:
    return np.asarray(sampling_rank(keys) / 2.0**64 <= fraction)


def sampling_fraction(parts: Sequence[Part], limit: int) -> float:
    """Return the fraction of entries to keep, so that about `limit` events are read."""
    total = 0
    with progress("counting", len(parts), unit="parts", leave=False, delay=1) as bar:
        for part in parts:
            with naming_file(part.name):
                total += part.count()
            bar.update()
    return limit / max(total, limit)
