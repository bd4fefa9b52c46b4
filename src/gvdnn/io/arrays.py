"""Events from files as Awkward arrays, for users' own Python."""

from collections.abc import Iterable, Iterator, Sequence

import awkward as ak

from gvdnn.core.console import progress, say
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.arrays import to_awkward
from gvdnn.events.exclusions import Exclusions
from gvdnn.events.table import Events
from gvdnn.io.joining import join
from gvdnn.io.part import EVERYTHING, Part, within
from gvdnn.io.reading import Name, Reader
from gvdnn.io.sources import Source, Sources

PROBE = range(100)  # the entries that show whether a file is of its format's usual detector


def read(
    sources: Sources,
    format: Name = None,
    detector: Name = None,
    *,
    entry_start: int | None = None,
    entry_stop: int | None = None,
) -> ak.Array:
    """Return the prepared events of a file, folder, glob, URL or list: one record each, with a list `hits`.

    `format` and `detector` are shipped names or YAML files, as on the command line. `entry_start` and `entry_stop`
    slice the entries of all files, counted end to end. Where files differ, the result has the fields that all have.
    """
    reader, parts = _open(sources, format, detector)
    spans = _spans(parts, slice(entry_start, entry_stop))
    chunks = _with_progress(events for part, span in spans for events in reader.chunks(part, span))
    return _as_array(join(chunks), reader, parts)


def iterate(
    sources: Sources,
    format: Name = None,
    detector: Name = None,
    *,
    step_size: int = 100_000,
    entry_start: int | None = None,
    entry_stop: int | None = None,
) -> Iterator[ak.Array]:
    """Yield the events of `read` in arrays of `step_size`. The last array of each file or HDF5 part is shorter."""
    if not isinstance(step_size, int) or step_size < 1:
        raise UserError(f"step_size={step_size!r} must be a whole number of events, 1 or more")
    reader, parts = _open(sources, format, detector)
    spans = _spans(parts, slice(entry_start, entry_stop))
    steps = (step for part, span in spans for step in _steps(reader.chunks(part, span), step_size))
    return (_as_array(step, reader, parts) for step in steps)


def _open(sources: Sources, format: Name, detector: Name) -> tuple[Reader, list[Part]]:
    reader = Reader(format, detector, Exclusions(runs=[], channels=[]))
    found = reader.find(sources).complete()
    if not detector and reader.detector and _is_of_another_detector(reader, found[0]):
        say(f"{found[0]} is not of the detector {reader.detector.name}, so its positions stay as they are stored.")
        reader.detector = None
    return reader, reader.parts_in(found)


def _is_of_another_detector(reader: Reader, source: Source) -> bool:
    """Tell by the detector that our own files name, or else by hits far outside: a column map states its units."""
    with naming_file(source):
        part = reader.recognise(source)[0]
    if part.detector or not reader.format:
        return part.detector not in (None, reader.known_detector().name)
    probe = list(reader.chunks(part, PROBE, strict=False))
    return sum(2 * events.rows.outside.sum() - (events.n_hits > 0).sum() for events in probe) > 0


def _spans(parts: Sequence[Part], wanted: slice) -> list[tuple[Part, range]]:
    if wanted == slice(None):
        return [(part, EVERYTHING) for part in parts]
    sizes = []
    for part in parts:
        with naming_file(part.name):
            sizes.append(part.n_entries())
    start, stop, _ = wanted.indices(sum(sizes))
    spans = []
    for part, size in zip(parts, sizes, strict=True):
        if span := within(range(start, stop), size):
            spans.append((part, span))
        start, stop = start - size, stop - size
    return spans


def _steps(chunks: Iterable[Events], size: int) -> Iterator[Events]:
    waiting: list[Events] = []
    missing = size
    for events in chunks:
        while len(events) >= missing:
            step, waiting = Events.concatenate([*waiting, events.cut(0, missing)]), []
            yield step
            events, missing = events.cut(missing, len(events)), size
        waiting.append(events)
        missing -= len(events)
    if missing < size:
        yield Events.concatenate(waiting)


def _with_progress(chunks: Iterable[Events]) -> Iterator[Events]:
    with progress("reading", leave=False, delay=2) as bar:
        for events in chunks:
            yield events
            bar.update(len(events))


def _as_array(events: Events, reader: Reader, parts: Sequence[Part]) -> ak.Array:
    """Return the events with a note of their detector, by which a Pipeline refuses those of another one."""
    detector = reader.detector.name if reader.detector else next((part.detector for part in parts), None)
    return ak.Array(to_awkward(events), attrs={"detector": detector})
