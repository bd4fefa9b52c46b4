"""Comparing a stream of events with those that models were trained on."""

from collections.abc import Collection, Iterable, Iterator

from gvdnn.core.errors import naming_file
from gvdnn.events.small_chunks import SmallChunks
from gvdnn.events.table import Events
from gvdnn.pipeline.cascade import Pipeline


def refusing_unfamiliar(chunks: Iterable[Events], pipelines: Collection[Pipeline], name: str) -> Iterator[Events]:
    """Pass on the chunks of the sample `name`, and refuse any that is plainly unlike a model's training events."""

    def judge(source: str, events: Events) -> None:
        with naming_file(source):
            for pipeline in pipelines:
                pipeline.refuse_unfamiliar(events)

    small = SmallChunks(judge)
    for events in chunks:
        source = events.rows.source[0] if "source" in events.rows else name
        judge(source, events)
        small.add(source, events)
        yield events
    small.flush()
