"""From what the user names to prepared events."""

from collections.abc import Iterator, Sequence

import awkward as ak

from gvdnn.events.arrays import to_awkward
from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.io import bars, hdf5, hit_tables, parquet
from gvdnn.io.part import Part
from gvdnn.io.sources import Source, Sources, expand, suffix_of
from gvdnn.io.tables import PARQUET_SUFFIXES, TEXT_SUFFIXES
from gvdnn.runs.console import progress
from gvdnn.runs.errors import UserError

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
SUFFIXES = (".root", *HDF5_SUFFIXES, *PARQUET_SUFFIXES, *TEXT_SUFFIXES)


def read(sources: Sources, detector: str = "baikal") -> ak.Array:
    """All events of a file, folder, glob or list, prepared: one record each, with a list `hits`.

    Where files differ, the result has the fields that all of them have.
    """
    chunks = [events for part in find_parts(sources, Detector.named(detector)) for events in part.chunks()]
    return to_awkward(Events.concatenate(chunks or [Events.none()]))


def find_parts(sources: Sources, detector: Detector) -> list[Part]:
    parts = {part.name: part for source in expand(sources, SUFFIXES) for part in _parts_of(source, detector)}
    for part in parts.values():
        if part.detector not in (None, detector.name):
            raise UserError(f"{part.name}: holds events of the detector {part.detector}, not of {detector.name}")
    return list(parts.values())


def stream(parts: Sequence[Part], description: str) -> Iterator[Events]:
    """The parts' chunks in order, with a progress bar."""
    with progress(description) as bar:
        for number, part in enumerate(parts, 1):
            bar.set_postfix_str(f"part {number} of {len(parts)}", refresh=False)
            for events in part.chunks():
                yield events
                bar.update(len(events))


def _parts_of(source: Source, detector: Detector) -> list[Part]:
    suffix = suffix_of(source.path)
    if suffix not in SUFFIXES:
        raise UserError(f"{source.path}: a file's name must end in one of {', '.join(SUFFIXES)}")
    if suffix == ".root":
        return bars.parts(source)
    if suffix in HDF5_SUFFIXES:
        return hdf5.parts(source)
    if source.name:
        raise UserError(f"{source}: only ROOT and HDF5 files have trees or groups to name")
    if suffix in PARQUET_SUFFIXES and parquet.holds_events(source.path):
        return parquet.parts(source.path)
    return hit_tables.parts(source.path, detector)
