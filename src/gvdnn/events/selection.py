"""Named selections of events."""

import re
from typing import NamedTuple, Self

import numpy as np

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array, Events


class Selection(NamedTuple):
    """At least so many signal hits on at least so many strings, written as in `h8s3`."""

    hits: int
    strings: int

    @classmethod
    def named(cls, name: str) -> Self:
        if not (match := re.fullmatch(r"h(\d+)s(\d+)", name)):
            raise ValueError("a selection is written like h8s3: 8 hits on 3 strings")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"h{self.hits}s{self.strings}"

    def passes(self, events: Events, signal: Array) -> Array:
        """`signal` marks the hits that count: the true ones, or a noise filter's."""
        return (events.count(signal) >= self.hits) & (count_strings(events, signal) >= self.strings)


def count_strings(events: Events, mask: Array) -> Array:
    """The number of strings in each event that have a hit for which `mask` holds."""
    return _count_distinct(events.offsets, events.hits.string.astype(np.int32, copy=False), mask)


@kernel
def _count_distinct(offsets: Array, values: Array, mask: Array) -> Array:
    counts = np.zeros(len(offsets) - 1, np.int64)
    seen = np.empty(len(values), values.dtype)
    for event in range(len(counts)):
        for hit in range(offsets[event], offsets[event + 1]):
            if mask[hit]:
                seen[counts[event]] = values[hit]  # a sentinel
                place = 0
                while seen[place] != values[hit]:
                    place += 1
                counts[event] = max(counts[event], place + 1)
    return counts
