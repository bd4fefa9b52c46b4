"""From what the user names to prepared events."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gvdnn.core.console import progress
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.detector import Detector
from gvdnn.events.exclusions import Exclusions, one_hit_of_each, run_in
from gvdnn.events.keys import with_keys_of
from gvdnn.events.plausibility import ENOUGH, Footprint, mark_outside, screen
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events, constant
from gvdnn.io import containers, hdf5
from gvdnn.io.bars import BarsTree
from gvdnn.io.containers import may_hold
from gvdnn.io.formats import Format
from gvdnn.io.hit_tables import TELLING, HitTable
from gvdnn.io.mapped import MappedEvents
from gvdnn.io.parquet import EventParquet
from gvdnn.io.part import EVERYTHING, Part, SeenParts
from gvdnn.io.sources import Listing, Source, Sources, find

Name = str | os.PathLike[str] | None


class Reader:
    def __init__(self, format: Name, detector: Name, exclusions: Exclusions) -> None:
        self.format = Format.load("format", os.fspath(format)) if format else None
        name = detector or (self.format.detector if self.format else "baikal")
        self.detector = Detector.named(os.fspath(name)) if name else None
        self.exclusions = exclusions

    @property
    def footprint(self) -> Footprint | None:
        return Footprint.of(self.detector) if self.detector else None

    @property
    def description(self) -> dict[str, object]:
        """The settings that decide which events a file gives."""
        settings = {"format": self.format, "detector": self.detector, "exclude": self.exclusions}
        return {name: value and value.model_dump() for name, value in settings.items()}

    def known_detector(self) -> Detector:
        if not self.detector:
            raise UserError("this format names no detector, so detector= is required")
        return self.detector

    def find(self, sources: Sources) -> Listing:
        columns = [mapped.column for mapped in self.format.columns.values()] if self.format else TELLING
        return find(sources, lambda source: may_hold(source, columns))

    def parts(self, sources: Sources) -> list[Part]:
        """Return each part once. Say which files were passed over, and raise if one cannot be reached."""
        return self.parts_in(self.find(sources).complete())

    def parts_in(self, sources: Sequence[Source]) -> list[Part]:
        seen = SeenParts()
        return [part for source in sources for part in self.parts_of(source) if seen.is_new(part.identity, part.name)]

    def parts_of(self, source: Source) -> list[Part]:
        with naming_file(source):
            parts = self.recognise(source)
            for part in parts:
                if part.detector and self.detector and part.detector != self.detector.name:
                    raise UserError(f"holds events of the detector {part.detector}, not of {self.detector.name}")
        return parts

    def recognise(self, source: Source) -> list[Part]:
        """Return the parts of a source, by its container and its layout."""
        centre = self.detector.centre if self.detector else (0, 0, 0)
        if source.suffix in containers.root.SUFFIXES:
            return [MappedEvents(source, self.format, centre) if self.format else BarsTree(source)]
        if source.suffix in containers.parquet.SUFFIXES and containers.parquet.holds_lists(source):
            return [MappedEvents(source, self.format, centre) if self.format else EventParquet(source)]
        if source.suffix in containers.hdf5.SUFFIXES and not self.format and (parts := hdf5.parts(source)):
            return parts
        return [HitTable(source, self.format, self.detector)]

    def refuse_unmatchable(self, parts: Sequence[Part]) -> None:
        """Raise for an exclusion that matches nothing, if the names of all the job's parts give their runs."""
        runs = [_run_of(part) for part in parts]
        if runs and all(runs) and self.detector:
            self.exclusions.refuse_unmatched(self._matched(one_hit_of_each(runs)))

    def chunks(
        self, part: Part, span: range = EVERYTHING, strict: bool = True, matched: set[str] | None = None
    ) -> Iterator[Events]:
        """Yield prepared events. Unless `strict` is off, a wrong unit or frame is refused.

        The exclusions that apply to them are added to `matched`, for `Exclusions.refuse_unmatched`.
        """
        footprint, run = self.footprint, _run_of(part)
        with naming_file(part.name):
            for raw in part.read(span):
                if "run" not in raw.rows and "signal" not in raw.hits:
                    raw = raw.with_rows(**{name: np.full(len(raw), value, np.int32) for name, value in run.items()})
                events = self._prepared(raw)
                if matched is not None:
                    matched |= self._matched(raw)
                events = (screen if strict and _can_be_judged(events) else mark_outside)(events, footprint)
                yield events.with_rows(source=constant(part.name, len(events)))

    def stream(self, parts: Sequence[Part], description: str, matched: set[str] | None = None) -> Iterator[Events]:
        """Yield the parts' chunks in order, with a progress bar."""
        with progress(description) as bar:
            for number, part in enumerate(parts, 1):
                bar.set_postfix_str(f"part {number} of {len(parts)}", refresh=False)
                for events in self.chunks(part, matched=matched):
                    yield events
                    bar.update(len(events))

    def _prepared(self, raw: Events) -> Events:
        raw = self.exclusions.mark_runs(raw)
        if not self.exclusions.channels:
            return prepare(raw)
        # Preparation drops and counts the hits that have no time.
        masked = raw.with_hits(t=np.where(self.exclusions.masked_hits(raw), np.nan, raw.since_first()))
        return with_keys_of(prepare(masked), prepare(raw))

    def _matched(self, events: Events) -> set[str]:
        return self.exclusions.matched(events, len(self.detector.geometry.positions()) if self.detector else 1)


def _can_be_judged(events: Events) -> bool:
    """Return whether to check the units: a part's last few events say little, and excluded runs do not matter."""
    is_remainder = len(events) < ENOUGH and events.rows.entry.min(initial=EVERYTHING.stop) > 0
    return not (is_remainder or ("excluded" in events.rows and events.rows.excluded.all()))


def _run_of(part: Part) -> dict[str, int]:
    return run_in(Path(part.source.name or "").name) or run_in(part.source.file_name)
