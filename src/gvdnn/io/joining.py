"""A stream of chunks as one table, in little more memory than that table takes."""

from collections.abc import Iterable

import numpy as np

from gvdnn.core.threads import in_threads
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Array, Columns, Events, offsets_of

MAPPED = 1 << 26  # bytes; a larger array has pages of its own, which the system extends without a copy


def join(chunks: Iterable[Events]) -> Events:
    """Return what `Events.concatenate` would, without ever holding all the chunks."""
    hits, rows = GrowingColumns(), GrowingColumns()

    def append(events: Events) -> Array:
        hits.append(events.hits, int(events.offsets[-1]))
        rows.append(events.rows, len(events))
        return events.n_hits

    counts = list(in_threads(append, chunks, 1))  # the next chunk is read meanwhile
    if not counts:
        kinds = {"entry": np.int64, "n_unread": np.int64, "outside": np.bool_, "source": np.object_}
        return prepare(Events.none()).with_rows(**{name: np.zeros(0, kind) for name, kind in kinds.items()})
    return Events(offsets_of(np.concatenate(counts)), hits.finish(), rows.finish())


class GrowingColumns:
    def __init__(self) -> None:
        self._buffers: dict[str, Array] | None = None
        self._length = 0

    def append(self, part: Columns, length: int) -> None:
        """Add `part`, and give up the columns that it lacks."""
        if self._buffers is None:
            self._buffers = {name: np.empty(0, column.dtype) for name, column in part.items()}
        self._buffers = {name: buffer for name, buffer in self._buffers.items() if name in part}
        start, stop = self._length, self._length + length
        for name, buffer in self._buffers.items():
            dtype = np.result_type(buffer, part[name])
            if dtype != buffer.dtype or (stop > len(buffer) and buffer.nbytes < MAPPED):
                # Room to spare takes no memory until it is written.
                self._buffers[name] = np.empty(max(stop, min(32 * start, MAPPED // dtype.itemsize)), dtype)
                self._buffers[name][:start] = buffer[:start]
            elif stop > len(buffer):
                buffer.resize(stop, refcheck=False)  # no view of it exists
            self._buffers[name][start:stop] = part[name]
        self._length = stop

    def finish(self) -> Columns:
        return Columns({name: buffer[: self._length] for name, buffer in (self._buffers or {}).items()})
