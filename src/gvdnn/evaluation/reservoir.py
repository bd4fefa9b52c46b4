"""A bounded choice of events from a stream."""

import numpy as np

from gvdnn.events.table import Array, Events


class Reservoir:
    """A reservoir keeps the `size` events of lowest rank among all that are offered."""

    def __init__(self, size: int) -> None:
        self._size, self._cut = size, np.inf
        self._parts: list[Events] = []

    def offer(self, events: Events, eligible: Array, rank: Array) -> None:
        if self._size and (chosen := eligible & (rank <= self._cut)).any():
            self._parts.append(events.with_rows(rank=rank).take(chosen))
            if sum(map(len, self._parts)) > 1.25 * self._size:
                self._cut = self.events().rows.rank[-1]

    def events(self, size: int | None = None) -> Events:
        """Return the kept events from the lowest rank up, or the first `size` of them."""
        if not self._parts:
            return Events.none()
        events, self._parts = Events.concatenate(self._parts), []  # the parts are freed before the next copy
        self._parts = [events := events.take(np.argsort(events.rows.rank, kind="stable")[: self._size])]
        return events if size is None or size >= len(events) else events.take(np.arange(size))
