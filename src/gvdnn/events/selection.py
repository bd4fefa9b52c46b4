"""Named selections of events."""

import re
from typing import NamedTuple, Self

import numpy as np

from gvdnn.events.jit import kernel
from gvdnn.events.light import GROUP_VELOCITY
from gvdnn.events.table import Array, Events

LINK_RADIUS = 50.0  # m: three modules along a Baikal-GVD string
LINK_SLACK = 10.0  # m of light path, so that a wider timing spread in measured data costs few links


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


# The paper's selection. A suppression counts the EAS that pass it on filtered hits, whatever candidates have to pass.
REFERENCE = Selection(8, 3)


def count_strings(events: Events, mask: Array) -> Array:
    """The number of strings in each event that have a hit for which `mask` holds."""
    return _count_distinct(events.offsets, events.hits.string.astype(np.int32, copy=False), mask)


def is_clustered(events: Events) -> Array:
    """The hits that light could link to two hits on other modules nearby.

    It needs no labels and does not tell up from down, and it holds for few hits of noise.
    """
    hits = events.hits
    return _count_links(events.offsets, hits.t, hits.x, hits.y, hits.z) >= 2


def count_clustered(events: Events) -> Array:
    return events.count(is_clustered(events))


@kernel
def _count_links(offsets: Array, t: Array, x: Array, y: Array, z: Array) -> Array:
    links = np.zeros(len(t), np.int32)
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            for j in range(i + 1, offsets[event + 1]):
                path = GROUP_VELOCITY * (t[j] - t[i]) - LINK_SLACK
                if path > LINK_RADIUS:  # hits are in time order
                    break
                distance = np.sqrt((x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2 + (z[j] - z[i]) ** 2)
                if max(path, 1.0) < distance < LINK_RADIUS:
                    links[i] += 1
                    links[j] += 1
    return links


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
