"""What every reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from gvdnn.core.errors import UserError
from gvdnn.events.table import Events

EVERYTHING = range(1 << 62)
CHUNK_EVENTS = 10_000
CHUNK_HITS = 1_000_000  # fewer events make a chunk where they are large
MAX_EVENT_HITS = 5_000_000  # a file with a larger event is refused: reading that one would take over 1 GB


class Part(ABC):
    """Entries that are numbered from 0: a tree, a table, or one part of an HDF5 group.

    It holds no open file and an absolute path, so that it can be sent to a worker.
    """

    simulated = False  # by our own simulator
    seed: int | None = None  # of that simulator
    detector: str | None = None  # where the file names one

    def __init__(self, path: Path, name: object) -> None:
        self.path, self.name = path.absolute(), str(name)

    @abstractmethod
    def spans(self, size: int) -> list[range]:
        """All entries, in runs of about `size` that can be read apart from each other."""

    def count(self) -> int:
        """The number of entries, if possible without reading them."""
        return sum(map(len, self.spans(EVERYTHING.stop)))

    @abstractmethod
    def read(self, span: range) -> Iterator[Events]:
        """Chunks with the row column `entry`, not yet prepared. `span` is one of `spans`, or `EVERYTHING`."""


def pieces(span: range, size: int) -> list[range]:
    return [span[start : start + size] for start in range(0, len(span), size)]


def within(span: range, n_entries: int) -> range:
    return range(span.start, min(span.stop, n_entries))


def chunk_size(hits_per_event: float) -> int:
    """The number of events to read at once."""
    refuse_huge(hits_per_event)
    return max(1, min(CHUNK_EVENTS, int(CHUNK_HITS / max(hits_per_event, 1))))


def refuse_huge(n_hits: float) -> None:
    if n_hits > MAX_EVENT_HITS:
        raise UserError(f"an event has about {n_hits:,.0f} hits, and at most {MAX_EVENT_HITS:,} can be read")
