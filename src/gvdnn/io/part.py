"""What every reader offers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events, constant

CHUNK_EVENTS = 10_000


@dataclass(frozen=True)
class Part:
    """A run of events that is numbered from 0: a tree, a table, or one part of an HDF5 group."""

    name: str
    read: Callable[[], Iterator[Events]]  # chunks with the column `entry`, not yet prepared
    simulated: bool = False  # by our own simulator
    detector: str | None = None  # where the file names one

    def chunks(self) -> Iterator[Events]:
        for events in self.read():
            yield prepare(events).with_rows(source=constant(self.name, len(events)))
