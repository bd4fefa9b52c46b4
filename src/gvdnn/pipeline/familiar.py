"""Comparing a stream of events with those that models were trained on."""

from collections.abc import Collection, Iterable, Iterator

from gvdnn.core.errors import naming_file
from gvdnn.events.conventions import ENOUGH_EVENTS
from gvdnn.events.table import Events
from gvdnn.pipeline.cascade import Pipeline


def refusing_unfamiliar(chunks: Iterable[Events], pipelines: Collection[Pipeline], name: str) -> Iterator[Events]:
    """Pass on the chunks of the sample `name`, and refuse any that is plainly unlike a model's training events.

    Some conventions show only in hundreds of events, so small chunks are also judged together.
    """

    def judge(events: Events, source: str) -> None:
        with naming_file(source):
            for pipeline in pipelines:
                pipeline.refuse_unfamiliar(events)

    small: list[Events] = []
    for events in chunks:
        judge(events, events.rows.source[0] if "source" in events.rows else name)
        if len(events) < ENOUGH_EVENTS:
            small.append(events)
        if sum(map(len, small)) >= ENOUGH_EVENTS:
            judge(Events.concatenate(small), name)
            small = []
        yield events
    if len(small) > 1:
        judge(Events.concatenate(small), name)
