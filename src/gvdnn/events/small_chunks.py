"""Some conventions, such as the sign of z, show only in hundreds of events, so small chunks are judged together."""

from collections.abc import Callable

import numpy as np

from gvdnn.events.conventions import ENOUGH_EVENTS
from gvdnn.events.table import FEATURES, Events


class SmallChunks:
    """Chunks that are too small are gathered here, and then given to `judge` with the name of their source."""

    def __init__(self, judge: Callable[[str, Events], None]) -> None:
        self._judge = judge
        self._gathered: list[tuple[str, Events]] = []

    def add(self, source: str, events: Events) -> None:
        """Take in a chunk that has been judged by itself. The gathered ones are judged once they are enough."""
        if 0 < len(events) < ENOUGH_EVENTS:
            # Joined events keep only the columns that all of them have.
            flags = {name: events.rows.get(name, np.zeros(len(events), bool)) for name in ("excluded", "outside")}
            bare = Events(events.offsets, events.hits.only(*FEATURES, "channel"), events.rows.only())
            self._gathered.append((source, bare.with_rows(**flags)))
            if sum(len(chunk) for _, chunk in self._gathered) >= ENOUGH_EVENTS:
                self.flush()

    def flush(self) -> None:
        """Judge what has been gathered so far. Call this after the last chunk."""
        gathered, self._gathered = self._gathered, []
        if len(gathered) > 1:
            (first, _), (last, _) = gathered[0], gathered[-1]
            where = first if first == last else f"the small files from {first} to {last}"
            self._judge(where, Events.concatenate([chunk for _, chunk in gathered]))
