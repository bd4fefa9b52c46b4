"""A file's columns as ours: records with waveforms, or rows of features."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import awkward as ak
import numpy as np

from gvdnn.anais.inputs.formula import Formula
from gvdnn.anais.inputs.settings import FACTS, IDENTITY, MEASURED, PMTS
from gvdnn.anais.status import Status, mark
from gvdnn.anais.times import is_date
from gvdnn.anais.waveforms.features import EXTRA, PAPER
from gvdnn.core.errors import UserError
from gvdnn.events.table import Array, Columns
from gvdnn.io.containers import Chunk, Table
from gvdnn.io.containers.table import as_numbers


@dataclass(frozen=True)
class ColumnMap:
    """Where one module's columns are in a table."""

    pmts: list[str]  # empty for a feature table
    formulas: dict[str, Formula]  # of those numbers that the table has

    @classmethod
    def of(cls, table: Table, names: Mapping[str, str], others: Mapping[str, str]) -> Self:
        """Map a table with waveforms, or else with features. `others` are further formulas, taken if it has them."""
        pmts = [names[name] for name in PMTS]
        wanted: tuple[str, ...] = FACTS
        if missing := [name for name in pmts if name not in table]:
            pmts, wanted = [], (*FACTS, *MEASURED, *PAPER, *EXTRA)
            if features := [name for ours in PAPER for name in Formula(names[ours]).columns if name not in table]:
                there = ", ".join(table.names)[:500]
                raise UserError(f"no column {', '.join(missing)}, nor {', '.join(features)}; there are: {there}")
        texts = {name: names[name] for name in wanted} | {**others}
        formulas = {name: Formula(text) for name, text in texts.items() if text}
        return cls(pmts, {name: formula for name, formula in formulas.items() if formula.fits(table)})

    @property
    def columns(self) -> list[str]:
        return [*self.pmts, *columns_of(self.formulas)]

    def events(self, chunk: Chunk, samples: int) -> Columns:
        events, status = evaluate(self.formulas, chunk), np.zeros(len(chunk.entries), np.int8)
        numbers = dict(events)
        for ours, theirs in zip(PMTS, self.pmts, strict=False):
            events[ours], whole = _as_traces(chunk[theirs], theirs, samples)
            status = mark(status, ~whole, Status.TRUNCATED)
        unusable = np.zeros(len(status), bool)
        for name, values in numbers.items():  # an infinite time since the last muon means that there was none
            unusable |= np.isnan(values) if name == "since_muon" else ~np.isfinite(values)
        if "detector" in events:
            events["detector"] = _as_modules(events.detector)
        return Columns(events | {"status": mark(status, unusable, Status.NOT_FINITE)})

    def is_recorded(self, chunk: Chunk) -> Array:
        """Return which entries may hold a hit of this module, where each entry is a trigger with all modules."""
        if "triggered" in self.formulas:
            return np.asarray(evaluate({"flag": self.formulas["triggered"]}, chunk).flag > 0)
        if self.pmts:
            return np.asarray(np.any([_lengths(chunk[name], name) > 0 for name in self.pmts], axis=0))
        peaks = evaluate({name: self.formulas[name] for name in ("n0", "n1")}, chunk)
        return np.asarray(peaks.n0 + peaks.n1 > 0)


@dataclass(frozen=True)
class IdentityMap:
    """Where a table has the time stamp, the run and the event number."""

    formulas: dict[str, Formula]

    @classmethod
    def of(cls, table: Table, names: Mapping[str, str]) -> Self:
        """Map a table. A column that the user has named must fit; one that only shares our name may be passed over."""
        formulas = {name: Formula(names.get(name, name)) for name in IDENTITY}
        named = {name: formulas[name] for name in IDENTITY if names.get(name, name) != name}
        time = cls(named)._first(table).get("time", np.empty(0))
        if np.isfinite(time).any() and not is_date(time).any():
            about = time[np.isfinite(time)][0]
            raise UserError(f"time must be in s since 1970, but is about {about:g}; input.names takes a formula")
        found = {name: formula for name, formula in formulas.items() if formula.fits(table)}
        with suppress(UserError):
            cls(found)._first(table)
            return cls(found)
        for name, formula in found.items():
            with suppress(UserError):
                cls({name: formula})._first(table)
                named[name] = formula
        return cls(named)

    @property
    def columns(self) -> list[str]:
        return columns_of(self.formulas)

    def events(self, chunk: Chunk) -> Columns:
        """Return `entry`, and those of `IDENTITY` that the table has. A missing run or event number is -1."""
        events = Columns(entry=np.arange(chunk.entries.start, chunk.entries.stop))
        for name, formula in self.formulas.items():
            values = formula({column: _seconds_or_numbers(chunk[column], column) for column in formula.columns})
            events[name] = values.astype(np.float64) if name == "time" else _as_whole(values, name)
        return events

    def _first(self, table: Table) -> Columns:
        chunks: Iterator[Chunk] = table.chunks(self.columns, range(100)) if self.formulas else iter(())
        return next(map(self.events, chunks), Columns())


def columns_of(formulas: Mapping[str, Formula]) -> list[str]:
    return list(dict.fromkeys(column for formula in formulas.values() for column in formula.columns))


def evaluate(formulas: Mapping[str, Formula], chunk: Chunk) -> Columns:
    """Return the formulas' values in single precision, as the forests take them."""
    numbers = {column: chunk.numbers(column) for column in columns_of(formulas)}
    with np.errstate(over="ignore"):
        return Columns({name: np.asarray(formula(numbers), np.float32) for name, formula in formulas.items()})


def rows_of(chunk: Chunk, names: Collection[str], rows: Array) -> Chunk:
    return Chunk(range(len(rows)), {name: chunk[name][rows] for name in names}, chunk.n_unread[rows])


def _seconds_or_numbers(column: ak.Array, name: str) -> Array:
    flat = column.layout.content if column.layout.is_option else column.layout
    if flat.is_numpy and flat.dtype.kind == "M":
        stamps = np.ma.filled(ak.to_numpy(column), np.datetime64("NaT"))
        return np.asarray((stamps - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return as_numbers(column, name)


def _as_whole(numbers: Array, name: str) -> Array:
    if numbers.dtype.kind == "f":
        numbers = np.where(np.isnan(numbers), -1, numbers)
        if ((numbers != np.floor(numbers)) | (np.abs(numbers) > 2**53)).any():
            raise UserError(f"the {name} number must be a whole number")
    return numbers.astype(np.int64)


def _as_modules(numbers: Array) -> Array:
    """Return the modules' numbers, and -1 where one is missing."""
    known = np.isfinite(numbers)
    if len(wrong := numbers[known & ((numbers < 0) | (numbers >= 2**24) | (numbers != np.floor(numbers)))]):
        raise UserError(f"modules are numbered 0, 1, 2 and so on, but an event has the detector {wrong[0]:g}")
    return np.where(known, numbers, -1).astype(np.int32)


def _lengths(column: ak.Array, name: str) -> Array:
    if column.ndim != 2:
        raise UserError(f"column {name} must hold one list of samples per event")
    return np.asarray(np.ma.filled(ak.to_numpy(ak.num(column)), 0))


def _as_traces(column: ak.Array, name: str, samples: int) -> tuple[Array, Array]:
    """Return the records as (events, samples), and which of them are whole."""
    lengths = _lengths(column, name)
    if lengths.max(initial=0) > samples or (len(lengths) > 9 and 0 < lengths.min() == lengths.max() < samples):
        raise UserError(f"column {name} has records of {lengths.max()} samples, but input.samples={samples}")
    flat, whole = as_numbers(ak.flatten(column), name), lengths == samples
    if whole.all():
        return flat.reshape(-1, samples), whole
    traces = np.zeros((len(whole), samples), flat.dtype)
    traces[whole] = flat[np.repeat(whole, lengths)].reshape(-1, samples)
    return traces, whole
