"""Whether input is like a model's training events, judged on enough events however it is cut into files and tasks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

from gvdnn.core.errors import FileError, UserError
from gvdnn.events.conventions import ENOUGH_EVENTS
from gvdnn.events.table import Events
from gvdnn.io.part import Part
from gvdnn.io.reading import Reader
from gvdnn.io.sources import Source
from gvdnn.pipeline.cascade import Pipeline


@dataclass(frozen=True)
class Familiarity:
    """Each method refuses unfamiliar events, or returns True for them if the user insists on scoring them."""

    pipeline: Pipeline  # one that refuses them
    reader: Reader
    allow_unfamiliar: bool

    def doubts(self, events: Events, name: str) -> bool:
        try:
            self.pipeline.refuse_unfamiliar(events)
        except UserError as error:
            if not self.allow_unfamiliar:
                raise FileError(f"{name}: {error}") from None
            return True
        return False

    def doubts_neighbours(self, part: Part, span: range) -> bool:
        """Judge a short span, such as a file's last, by the entries around it."""
        if len(span) >= ENOUGH_EVENTS or span == range(part.n_entries()):
            return False
        around = range(max(span.stop - ENOUGH_EVENTS, 0), max(span.stop, ENOUGH_EVENTS))
        return any(self.doubts(events, part.name) for events in self.reader.chunks(part, around))

    def doubts_small_files(self, sources: Sequence[Source]) -> bool:
        """Judge the small files at the input's start together, since a reversed z shows only in about 100 events."""
        parts = islice(self._parts(sources[:ENOUGH_EVENTS]), ENOUGH_EVENTS)
        if len(first_two := list(islice(parts, 2))) < 2:
            return False
        chunks: list[Events] = []
        for part in chain(first_two, parts):
            start = self._familiar_start(part)
            if max(sum(map(len, start)), sum(map(len, chunks))) >= ENOUGH_EVENTS:
                break
            chunks += start
        if len(chunks) < 2:
            return False
        return self.doubts(Events.concatenate(chunks), f"{chunks[0].rows.source[0]} and the small files after it")

    def _parts(self, sources: Sequence[Source]) -> Iterator[Part]:
        for source in sources:
            with suppress(FileError):
                yield from self.reader.parts_of(source)

    def _familiar_start(self, part: Part) -> list[Events]:
        """Return the part's first events. One that is at fault by itself gives none, and is left to its task."""
        try:
            chunks = self.reader.chunks(part, range(ENOUGH_EVENTS))
            return [events for events in chunks if len(events) and not self.doubts(events, part.name)]
        except FileError:
            return []
