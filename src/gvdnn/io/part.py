"""The unit of reading, for both experiments."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Generic

from typing_extensions import TypeVar

from gvdnn.core.errors import FileError
from gvdnn.events.table import Array, Events
from gvdnn.io.sources import Source

EVERYTHING = range(1 << 62)
CHUNK_EVENTS = 10_000
CHUNK_HITS = 1_000_000  # fewer events make a chunk where they are large
MAX_EVENT_HITS = 5_000_000  # a larger event is left unread: preparing it would take over 1 GB

Content = TypeVar("Content", default=Events)


class Part(ABC, Generic[Content]):
    """Entries that are numbered from 0: a tree, a table, or one part of an HDF5 group.

    It holds an absolute path and no open file, so that it can be sent to a worker.
    """

    with_residuals = True  # False spares a reader the true `t_res` and `distance` of hits, which scoring does not use

    def __init__(self, source: Source) -> None:
        self.source = source.absolute()
        self.name = str(source)  # as the user spelled it
        self.identity = str(source.resolved())  # the same for every spelling
        self.metadata: Mapping[str, str] = {}  # the file's own, under the keys that start with "gvdnn."

    @property
    def simulated(self) -> bool:
        """Whether our own simulator wrote it."""
        return "gvdnn.simulated" in self.metadata

    @property
    def seed(self) -> int | None:
        return int(self.metadata["gvdnn.seed"]) if "gvdnn.seed" in self.metadata else None

    @property
    def detector(self) -> str | None:
        return self.metadata.get("gvdnn.detector")

    def stamp(self) -> list[object]:
        return self.source.stamp()

    @abstractmethod
    def n_entries(self) -> int: ...

    def counted_spans(self, size: int) -> dict[range, float]:
        """Return `spans`, each with about the number of entries that `read` gives for it."""
        return {span: len(span) for span in self.spans(size)}

    def spans(self, size: int) -> list[range]:
        """Return all entries, in ranges of about `size` that are cheap to read apart from each other."""
        return pieces(range(self.n_entries()), size)

    @abstractmethod
    def read(self, span: range) -> Iterator[Content]:
        """Yield the entries of `span`, which may reach past the end, in chunks.

        Events are not yet prepared, and have the row column `entry`.
        """


class SeenParts:
    """Tells which of a job's parts have been named before, so that no event is read twice."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # by identity
        self._subsets: dict[str, str] = {}  # the name of a part such as a.h5:train/muatm, by the identity of a.h5:train

    def is_new(self, identity: str, name: str) -> bool:
        """Note a part. One that shares only some of its events with an earlier part is refused."""
        if identity in self._names:
            return False
        whole = identity.rpartition("/")[0]
        if other := self._names.get(whole) or self._subsets.get(identity):
            raise FileError(f"{name}: shares its events with {other}; name only one of the two")
        self._names[identity] = self._subsets[whole] = name
        return True


def pieces(span: range, size: int) -> list[range]:
    return [span[start : start + size] for start in range(0, len(span), size)]


def overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def within(span: range, n_entries: int) -> range:
    return overlap(span, range(n_entries))


def chunk_size(hits_per_event: float) -> int:
    """Return the number of events to read at once."""
    return max(1, min(CHUNK_EVENTS, int(CHUNK_HITS / max(hits_per_event, 1))))


def is_huge(n_hits: Array) -> Array:
    return n_hits > MAX_EVENT_HITS
