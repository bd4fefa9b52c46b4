"""Sets of event keys: those that a model has seen, and those that a sample has given already."""

from collections.abc import Iterable, Sequence

import numpy as np

from gvdnn.events.keys import Split, aliases, split_of
from gvdnn.events.table import Array, Events


def is_among(keys: Array, sorted_keys: Iterable[Array]) -> Array:
    """Tell which of `keys` are in any of several sorted arrays."""
    distinct, places = np.unique(keys, return_inverse=True)  # in rising order, the search misses the cache less
    found = np.zeros(len(distinct), bool)
    for known in filter(len, sorted_keys):
        found |= known.take(np.searchsorted(known, distinct), mode="clip") == distinct
    return found[places]


class KeySet:
    """A set that grows by whole chunks, at 8 bytes a key."""

    def __init__(self) -> None:
        self._sorted: list[Array] = []  # each over twice as long as the next, so there are few

    def add(self, keys: Array) -> Array:
        """Add keys, and tell which of them came for the first time."""
        distinct, first = np.unique(keys, return_index=True)
        fresh, is_new = ~is_among(distinct, self._sorted), np.zeros(len(keys), bool)
        is_new[first[fresh]], run = True, distinct[fresh]
        while self._sorted and len(self._sorted[-1]) <= 2 * len(run):
            run = np.concatenate([self._sorted.pop(), run])
            run.sort(kind="stable")
        self._sorted.append(run)
        return is_new


class Seen:
    """The events that shaped the weights or thresholds of some stages. An event is known by any of its keys.

    `recorded` has each stage's sorted keys, or None if it has no list. `unlisted_seeds` are those of the simulator's
    events that were seen and not listed. With `every_form`, the lists know an event in any form of its file.
    """

    def __init__(self, recorded: Sequence[Array | None], unlisted_seeds: set[int], every_form: bool) -> None:
        self._keys = [keys for keys in recorded if keys is not None]
        self._listed, self._unlisted_seeds, self.every_form = (
            len(self._keys) == len(recorded),
            unlisted_seeds,
            every_form,
        )

    def are_listed(self, seeds: set[int]) -> bool:
        """Tell whether all seen events are listed, for a sample from the simulator's `seeds`, if it is from there."""
        return self._listed and not self._unlisted_seeds & seeds

    def among(self, events: Events, seeds: set[int]) -> Array:
        """Mark the seen events. Where a stage has no list, it may have seen any outside the test split."""
        seen = np.zeros(len(events), bool) if self.are_listed(seeds) else split_of(events.rows.key) != Split.TEST
        if any(map(len, self._keys)):
            seen |= is_among(np.array(aliases(events)), self._keys).any(axis=0)
        return seen
