"""From what the user names to prepared events."""

import os
from collections.abc import Iterator, Sequence

import awkward as ak

from gvdnn.core.console import progress
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.settings import Settings
from gvdnn.events.arrays import to_awkward
from gvdnn.events.detector import Detector
from gvdnn.events.exclusions import Exclusions
from gvdnn.events.plausibility import Footprint, refuse_implausible
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events, constant
from gvdnn.io import hdf5, parquet
from gvdnn.io.bars import BarsTree
from gvdnn.io.formats import Format
from gvdnn.io.hit_tables import HitTable
from gvdnn.io.mapped import MappedTree
from gvdnn.io.part import EVERYTHING, Part
from gvdnn.io.sources import Source, Sources, expand, suffix_of
from gvdnn.io.tables import PARQUET_SUFFIXES, TEXT_SUFFIXES

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
SUFFIXES = (".root", *HDF5_SUFFIXES, *PARQUET_SUFFIXES, *TEXT_SUFFIXES)

Name = str | os.PathLike[str] | None


def read(sources: Sources, format: Name = None, detector: Name = None) -> ak.Array:
    """All events of a file, folder, glob or list, prepared: one record each, with a list `hits`.

    `format` and `detector` are shipped names or YAML files, as on the command line. Where files differ, the result
    has the fields that all of them have.
    """
    reader = Reader(format, detector, Exclusions(runs=[], channels=[]))
    chunks = [events for part in reader.parts(sources) for events in reader.chunks(part)]
    array = to_awkward(Events.concatenate(chunks or [prepare(Events.none())]))
    return ak.Array(array, attrs={"detector": reader.detector and reader.detector.name})


class Reading(Settings):
    """The settings of every command that reads events."""

    format: str | None
    detector: str | None
    exclude: Exclusions

    def reader(self) -> "Reader":
        return Reader(self.format, self.detector, self.exclude)


class Reader:
    def __init__(self, format: Name, detector: Name, exclusions: Exclusions) -> None:
        self.format = Format.load("format", os.fspath(format)) if format else None
        name = detector or (self.format.detector if self.format else "baikal")
        self.detector = Detector.named(os.fspath(name)) if name else None
        self.footprint = Footprint.of(self.detector) if self.detector else None
        self.exclusions = exclusions

    @property
    def description(self) -> dict[str, object]:
        """All that decides what it makes of a file."""
        settings = {"format": self.format, "detector": self.detector, "exclude": self.exclusions}
        return {name: value and value.model_dump() for name, value in settings.items()}

    def known_detector(self) -> Detector:
        if not self.detector:
            raise UserError("this format names no detector, so detector= is required")
        return self.detector

    def parts(self, sources: Sources) -> list[Part]:
        found = (part for source in expand(sources, SUFFIXES) for part in self.parts_of(source))
        return list({part.name: part for part in found}.values())

    def parts_of(self, source: Source) -> list[Part]:
        with naming_file(source.path):
            parts = self._recognise(source)
            for part in parts:
                if part.detector and self.detector and part.detector != self.detector.name:
                    raise UserError(f"holds events of the detector {part.detector}, not of {self.detector.name}")
        return parts

    def chunks(self, part: Part, span: range = EVERYTHING, strict: bool = True) -> Iterator[Events]:
        """Prepared events. Unless `strict` is off, a wrong unit or frame is refused."""
        with naming_file(part.name):
            for raw in part.read(span):
                events = prepare(self.exclusions.apply(raw))
                if strict:
                    refuse_implausible(events, self.footprint)
                yield events.with_rows(source=constant(part.name, len(events)))

    def stream(self, parts: Sequence[Part], description: str) -> Iterator[Events]:
        """The parts' chunks in order, with a progress bar."""
        with progress(description) as bar:
            for number, part in enumerate(parts, 1):
                bar.set_postfix_str(f"part {number} of {len(parts)}", refresh=False)
                for events in self.chunks(part):
                    yield events
                    bar.update(len(events))

    def _recognise(self, source: Source) -> list[Part]:
        suffix, centre = suffix_of(source.path), self.detector.centre if self.detector else (0, 0, 0)
        if suffix not in SUFFIXES:
            raise UserError(f"a file's name must end in one of {', '.join(SUFFIXES)}")
        if suffix == ".root":
            return [MappedTree(source, self.format, centre) if self.format else BarsTree(source)]
        if suffix in HDF5_SUFFIXES:
            if self.format:
                raise UserError("format= is for ROOT, Parquet and text; HDF5 is read in Baikal-GVD's layouts only")
            return hdf5.parts(source)
        if source.name:
            raise UserError(f"only ROOT and HDF5 files have trees or groups such as {source.name}")
        if suffix in PARQUET_SUFFIXES and parquet.holds_events(source.path):
            path = source.path
            return [parquet.MappedParquet(path, self.format, centre) if self.format else parquet.EventParquet(path)]
        return [HitTable(source.path, self.format, self.detector)]
