"""The user's files as measured events under our names, whatever their container and layout."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from gvdnn.anais.inputs import wavedump
from gvdnn.anais.inputs.columns import ColumnMap, IdentityMap, rows_of
from gvdnn.anais.inputs.exclusions import Exclusions
from gvdnn.anais.inputs.formula import Formula
from gvdnn.anais.inputs.kept import Kept
from gvdnn.anais.inputs.multiplicity import Coincidences, keep_hits
from gvdnn.anais.inputs.settings import IDENTITY, PMTS, Input
from gvdnn.anais.inputs.units import check_polarity, check_units
from gvdnn.anais.inputs.wavedump import is_wavedump
from gvdnn.anais.status import Status, mark
from gvdnn.anais.waveforms.features import measure
from gvdnn.anais.waveforms.pulses import PulseSettings
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.table import Columns
from gvdnn.io.containers import Chunk, Table, may_hold, open_table
from gvdnn.io.part import EVERYTHING, Part
from gvdnn.io.sources import Listing, Source, Sources, find
from gvdnn.io.table_part import TablePart

RECORDS, ROWS = 4096, 100_000  # in a chunk of waveforms, and of a feature table

Records = Part[list[Columns]]  # a chunk has one item for each module that an entry holds


@dataclass(frozen=True)
class Reader:
    """The reader that turns input files into measured events. It is pickled with every task of a scoring job."""

    input: Input
    pulses: PulseSettings
    exclusions: Exclusions = field(default_factory=Exclusions.none)
    needs_multiplicity: bool = True
    kept: Kept = field(default_factory=Kept)
    others: Mapping[str, str] = field(default_factory=dict)  # further formulas by name, read where a file has them
    slots: Sequence[int] | None = None  # the modules to take from an entry that holds them all; None is all
    runs: Mapping[str, tuple[Source, ...]] = field(default_factory=dict)  # the modules' files, by `_run_of`

    def open(self, sources: Sources) -> tuple[Self, Listing]:
        """List the inputs, and return the reader for them. The WaveDump files that belong together are one input."""
        listing = find(sources, self._is_input)
        listing.sources = list(dict.fromkeys(map(self._leading_file, listing.sources)))
        runs = defaultdict(list)
        for source in listing.sources:
            if self.input.module_prefix:
                runs[self._run_of(source)].append(source.absolute())
        kept = Kept.of(self.input.keep, listing.sources, self.wanted)
        return replace(self, kept=kept, runs={run: tuple(files) for run, files in runs.items()}), listing

    @cached_property
    def _names(self) -> dict[str, str]:
        return self.input.names_of(0 if self.input.modules else None)

    @cached_property
    def wanted(self) -> list[str]:
        """The columns by which a text file's header is found."""
        return [column for name in self._names.values() if name for column in Formula(name).columns]

    def part(self, source: Source) -> Records:
        with naming_file(source):
            if source.suffix == ".bin":
                raise UserError("CoMPASS's binary form cannot be read; have CoMPASS write ROOT files")
            if source.suffix != ".dat" and not is_wavedump(source):
                return NamedColumns(source, self)
            if self.input.keep:
                raise UserError("a WaveDump file has no columns for input.keep")
            return wavedump.WaveDump(source, self._wavedump_modules(source), self.input.samples, RECORDS)

    def has_waveforms(self, part: Records) -> bool:
        if not isinstance(part, NamedColumns):
            return True
        with naming_file(part.name), part.open() as table:
            return self._names["pmt0"] in table

    def events(
        self, part: Records, span: range = EVERYTHING, matched: set[str] | None = None, waveforms: bool = False
    ) -> Iterator[Columns]:
        """Yield the events with `entry`, `status` and all that can be known before calibration.

        `matched` gains the exclusions that apply to one of them, and with `waveforms` they keep their samples.
        """
        with naming_file(part.name):
            for number, modules in enumerate(part.read(span)):
                if number == 0:
                    check_polarity(modules, self.input)
                measured = [self._measured(records, waveforms) for records in modules]
                events = self._hits(part, measured)
                if number == 0:
                    check_units(events)
                yield self.exclusions.apply(events, matched)

    def _measured(self, records: Columns, waveforms: bool) -> Columns:
        events = measure(records, self.input, self.pulses)
        return Columns(events | records.only(*PMTS)) if waveforms else events

    def _hits(self, part: Records, modules: list[Columns]) -> Columns:
        """Return one row for each module that was hit, with its number and the multiplicity where they are known."""
        is_named = isinstance(part, NamedColumns)
        if len(modules) > 1 or (self.input.modules and is_named):
            return keep_hits(Columns.concatenate(modules))
        events, module = modules[0], self._module_of(part.source)
        if module is not None and not (is_named and "detector" in events):
            events["detector"] = np.full(len(events.status), module, np.int32)
        if "multiplicity" in events or not self._derives_multiplicity:
            return events
        if not is_named:
            if len(wavedump.modules_beside(part.source.path)) == 1:
                events["multiplicity"] = np.ones(len(events.status), np.float32)
        elif coincidences := self._coincidences(part.source):
            events["multiplicity"] = coincidences.multiplicity(events)
            events["status"] = mark(events.status, np.isnan(events.multiplicity), Status.NOT_FINITE)
        return events

    @property
    def _derives_multiplicity(self) -> bool:
        return self.needs_multiplicity and not self.input.vetoed

    def _coincidences(self, source: Source) -> Coincidences | None:
        files = self.runs[self._run_of(source)] if self.input.module_prefix else (source,)
        names = tuple((name, self.input.names.get(name, name)) for name in IDENTITY)
        stamps = str([file.stamp() for file in files])
        return _read_coincidences(files, stamps, tuple(self.wanted), names, self.input.coincidence)

    def _module_of(self, source: Source) -> int | None:
        """Return the module that the settings or the file's name give."""
        if not self.input.module_prefix:
            return self.input.detector
        if not (numbers := re.findall(rf"{re.escape(self.input.module_prefix)}(\d+)", str(source))):
            raise UserError(f"its name has no module number after input.module_prefix={self.input.module_prefix}")
        return int(numbers[-1])

    def _run_of(self, source: Source) -> str:
        """Return what the names of all modules' files of one run have in common."""
        return re.sub(rf"{re.escape(str(self.input.module_prefix))}\d+", "", str(source.absolute()))

    def _is_input(self, source: Source) -> bool:
        return is_wavedump(source) or may_hold(source, self.wanted)

    def _wavedump_modules(self, source: Source) -> list[int]:
        if self._derives_multiplicity and self.input.detector is None:
            return wavedump.modules_beside(source.path)
        return [wavedump.module_of(source.path)]

    def _leading_file(self, source: Source) -> Source:
        if not is_wavedump(source):
            return source
        with naming_file(source):
            first = wavedump.files_of(source.path, self._wavedump_modules(source)[0])[0]
        return Source(first) if first.exists() else source


class NamedColumns(TablePart[list[Columns]]):
    """A tree or table, whose entry is one module's event or else a trigger with all modules."""

    def __init__(self, source: Source, reader: Reader) -> None:
        super().__init__(source, reader.wanted)
        self.input, self.kept, self.others = reader.input, reader.kept, reader.others
        self.slots: Sequence[int | None] = (reader.slots or range(self.input.modules)) if self.input.modules else [None]

    def read(self, span: range) -> Iterator[list[Columns]]:
        with self.open() as table:
            maps = {slot: self._map(table, slot) for slot in self.slots}
            identity = IdentityMap.of(table, self.input.names)
            columns = [*(name for own in maps.values() for name in own.columns), *identity.columns, *self.kept.types]
            rows = RECORDS if any(own.pmts for own in maps.values()) else ROWS
            for chunk in table.chunks(columns, span, max(rows // len(maps), 1), self.kept.labels):
                yield self._modules(chunk, maps, Columns(identity.events(chunk) | self.kept.events(chunk)))

    def _map(self, table: Table, slot: int | None) -> ColumnMap:
        names = self.input.names_of(slot)
        found = ColumnMap.of(table, names, self.others)
        if slot is not None and "triggered" in self.input.names:
            table.require(Formula(names["triggered"]).columns)
        return found

    def _modules(self, chunk: Chunk, maps: Mapping[int | None, ColumnMap], shared: Columns) -> list[Columns]:
        if None in maps:
            return [Columns(maps[None].events(chunk, self.input.samples) | shared)]
        recorded = np.array([own.is_recorded(chunk) for own in maps.values()])
        is_void = recorded.sum(axis=0) == 0  # such an entry still gets a row
        recorded[0] |= is_void
        modules = []
        for (slot, own), rows in zip(maps.items(), map(np.flatnonzero, recorded), strict=True):
            if len(rows):
                events = own.events(rows_of(chunk, own.columns, rows), self.input.samples)
                events.setdefault("detector", np.full(len(rows), slot, np.int32))
                events.status[is_void[rows]] = Status.EMPTY
                modules.append(Columns(events | shared.take(rows)))
        return modules


def starts_with_anais_file(sources: Sources) -> bool:
    """Return whether the first input is a WaveDump file, or has waveforms or features under our names."""
    names = ("pmt0", "P1", "mu_p")
    with suppress(UserError):
        for source in find(sources, lambda one: is_wavedump(one) or may_hold(one, names)).sources[:1]:
            if is_wavedump(source):
                return True
            with naming_file(source), open_table(source, names) as table:
                return any(name in table for name in names)
    return False


@lru_cache(maxsize=1)
def _read_coincidences(
    files: tuple[Source, ...], stamps: str, wanted: tuple[str, ...], names: tuple[tuple[str, str], ...], window: float
) -> Coincidences | None:
    """Read the time stamps and numbers of one run. `stamps` keeps the cache from outliving a change of the files."""
    identities = []
    for file in files:
        with naming_file(file), open_table(file, wanted) as table:
            identity = IdentityMap.of(table, dict(names))
            if not identity.formulas:
                return None
            if chunks := [identity.events(chunk).only(*IDENTITY) for chunk in table.chunks(identity.columns)]:
                identities.append(Columns.concatenate(chunks))
    return Coincidences.of(identities, window)
