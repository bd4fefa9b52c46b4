"""Drawing a part of the events: evenly across files and within each, and alike on every machine."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from gvdnn.core.console import progress
from gvdnn.core.errors import naming_file
from gvdnn.events.keys import key_of
from gvdnn.events.table import Array
from gvdnn.io.part import EVERYTHING, Part

OVERSAMPLING = 10  # entries that are read for each that is kept, since neighbours share a run and its conditions
FEWEST_BLOCKS, WANTED_BLOCKS = 50, 500
BLOCK_ENTRIES = (2_000, 20_000)  # the fewest and the most; a smaller block would cost more to open than to read


def sampling_rank(keys: Array) -> Array:
    """Return a number for each event such that the lowest are an even sample. It is unrelated to the split."""
    return key_of(keys, keys)


def is_drawn(keys: Array, fraction: float) -> Array:
    return np.asarray(sampling_rank(keys) / 2.0**64 <= fraction)


class Draw(NamedTuple):
    blocks: list[tuple[Part, range]]  # to read, in the files' order
    n_entries: int | None  # in them, if they were counted
    n_skipped: int  # entries in other blocks
    fraction: float  # of the events that are read, to keep by their keys


def draw_from(parts: Sequence[Part], limit: int) -> Draw:
    """Plan how to get about `limit` events. Of far more, only some blocks of entries are read."""
    whole = [(part, EVERYTHING) for part in parts]
    if limit >= len(EVERYTHING) or not parts:
        return Draw(whole, None, 0, 1.0)
    size = int(np.clip(OVERSAMPLING * limit // WANTED_BLOCKS, *BLOCK_ENTRIES))
    blocks, counts, ranks = [], list[float](), []
    with progress("counting", len(parts), unit="parts", leave=False, delay=1) as bar:
        for part in parts:
            with naming_file(part.name):
                counted, salt = part.counted_spans(size), f"{part.stamp()[1]} {part.source.name}"
            blocks += [(part, span) for span in counted]
            counts += counted.values()
            # A file's size stands for it, so that moving or renaming it changes nothing.
            ranks += [sha256(f"{salt} {span.start}".encode()).digest() for span in counted]
            bar.update()
    order, total = sorted(range(len(blocks)), key=ranks.__getitem__), round(sum(counts))
    enough = 1 + int(np.searchsorted(np.cumsum([counts[place] for place in order]), OVERSAMPLING * limit))
    chosen = sorted(order[: max(enough, FEWEST_BLOCKS)])
    if (n_read := round(sum(counts[place] for place in chosen))) >= total / 2:
        return Draw(whole, total, 0, limit / max(total, limit))
    return Draw([blocks[place] for place in chosen], n_read, total - n_read, limit / n_read)
