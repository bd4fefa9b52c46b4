"""Tables with one row per hit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gvdnn.core.console import say
from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector
from gvdnn.events.plausibility import on_unknown_channels
from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.io.containers import Chunk, Table
from gvdnn.io.formats import Format
from gvdnn.io.part import CHUNK_EVENTS, EVERYTHING, is_huge, pieces, within
from gvdnn.io.sources import Source
from gvdnn.io.table_part import TablePart

IDENTITY = ("season", "run", "cluster", "event_id")  # hits that agree in all of these are one event
HITS = ("q", "t", "x", "y", "z", "channel", "string", "signal", "t_res")
WHOLE_NUMBERS = ("channel", "string", "signal", "season", "run", "cluster")
SPELLINGS = {name: (name,) for name in (*IDENTITY, *HITS)} | {
    "event_id": ("event_id", "event", "eventid", "event id", "event_no", "event_number", "evt", "evt_id", "entry"),
    "run": ("run", "run_id"),
    "q": ("q", "q_pe", "charge", "amplitude"),
    "t": ("t", "t_ns", "time"),
    **{axis: (axis, f"{axis}_m") for axis in "xyz"},
    "signal": ("signal", "is_signal"),
}
TELLING = (*SPELLINGS["event_id"], *SPELLINGS["q"], *SPELLINGS["t"])  # a run list or a geometry lacks two of these
LONG_BLOCK = 3  # adjacent rows of one event; most blocks of a shuffled table are shorter


@dataclass(frozen=True)
class Blocks:
    """A table's rows, as blocks of adjacent rows of one event."""

    entry: Array  # events are numbered in the order of their first rows
    size: Array

    @classmethod
    def of(cls, entry: Array, size: Array) -> Self:
        first = np.flatnonzero(np.diff(entry, prepend=-1))
        return cls(entry[first], np.add.reduceat(size, first) if len(first) else size)

    @property
    def n_hits(self) -> Array:
        return np.bincount(self.entry, self.size).astype(np.int64)

    def entries_of(self, rows: range, stops: Array) -> Array:
        """Return the event of each of `rows`. `stops` is where each block ends."""
        blocks = slice(*np.searchsorted(stops, [rows.start, rows.stop - 1], side="right") + np.array([0, 1]))
        return np.repeat(self.entry[blocks], np.diff(np.minimum(stops[blocks], rows.stop), prepend=rows.start))

    def refuse_joined(self, n_changes: Mapping[str, int]) -> None:
        """Refuse event numbers that start again, as where the tables of two runs were joined.

        There, events come back in blocks as long as their first ones. They also do in a table that is ordered by
        string or by truth, but then that column has few changes of value.
        """
        again = np.diff(np.maximum.accumulate(self.entry), prepend=-1) == 0
        if again.sum() < 2 or any(0 < changes < again.sum() for changes in n_changes.values()):
            return
        if min(np.quantile(self.size[which], 0.25, method="lower") for which in (again, ~again)) >= LONG_BLOCK:
            raise UserError(
                f"its event numbers start again at hit {self.size[: again.argmax()].sum() + 1:,}. If it joins "
                "several runs, add a column `run`; if equal numbers are one event, sort the rows by event"
            )


@cache
def _say_it_is_one_event(name: str, identity: str) -> None:
    """Say it once for each table, although a command may read the table several times."""
    say(f"{name} has no column `event`, so all its rows are read as one event.")


class HitTable(TablePart[Events]):
    """A table with one row for each hit. Its entries are events, whose rows need not be adjacent."""

    def __init__(self, source: Source, format: Format | None, detector: Detector | None) -> None:
        self.spellings = {name: (c.column,) for name, c in format.columns.items()} if format else SPELLINGS
        wanted = [spelling for spellings in self.spellings.values() for spelling in spellings]
        super().__init__(source, wanted, format.tree if format else None)
        self.format, self.layout = format, detector

    def spans(self, size: int) -> list[range]:
        return [EVERYTHING]

    def counted_spans(self, size: int) -> dict[range, float]:
        return {EVERYTHING: self.n_entries()}

    def n_entries(self) -> int:
        with self.open() as table:
            return len(_blocks(table, self._columns(table)).n_hits)

    def read(self, span: range) -> Iterator[Events]:
        """Yield the events. A first pass finds each one's last row, so that the second knows when it is complete."""
        with self.open() as table:
            columns = self._columns(table)
            blocks = _blocks(table, columns)
            n_hits, stops = blocks.n_hits, np.cumsum(blocks.size)
            if not (span := within(span, len(n_hits))):
                return
            if "event_id" not in columns:
                _say_it_is_one_event(self.name, self.identity)
            ends = np.zeros(len(n_hits), np.int64)
            np.maximum.at(ends, blocks.entry, stops)
            ends = np.maximum.accumulate(ends)  # of this event and all earlier ones
            waiting: list[Columns] = []
            for chunk in _chunks(table, columns, range(ends[span.stop - 1])):
                rows = _values(chunk, columns) | {"entry": blocks.entries_of(chunk.entries, stops)}
                kept = (rows["entry"] >= span.start) & (rows["entry"] < span.stop)
                # The first row of a huge event stays, for its identity.
                kept &= ~is_huge(n_hits[rows["entry"]]) | ~pd.Series(rows["entry"]).duplicated().to_numpy()
                waiting.append(Columns(rows).take(kept))
                complete = within(span, int(np.searchsorted(ends, chunk.entries.stop, side="right")))
                if complete:
                    joined = Columns.concatenate(waiting)
                    joined = joined.take(np.argsort(joined.entry, kind="stable"))
                    for entries in pieces(complete, CHUNK_EVENTS):
                        first, last = np.searchsorted(joined.entry, [entries.start, entries.stop])
                        yield self._events(joined.take(slice(first, last)), n_hits[entries.start : entries.stop])
                    waiting, span = [joined.take(slice(last, None))], span[len(complete) :]

    def _columns(self, table: Table) -> dict[str, str]:
        """Return how the table spells each of our columns that it has."""
        columns = {}
        for name, spellings in self.spellings.items():
            found = [spelling for spelling in spellings if spelling in table]
            if len(found) > 1:
                raise UserError(f"the columns {found[0]!r} and {found[1]!r} could both be {name}")
            if found or self.format or name in ("q", "t"):
                columns[name] = (found or spellings)[0]
        table.require(columns.values())
        return columns

    def _events(self, table: Columns, n_hits: Array) -> Events:
        offsets = offsets_of(np.bincount(table.entry - table.entry[0]))
        rows = Columns({name: column[offsets[:-1]] for name, column in table.items() if name not in HITS})
        events = Events(offsets, table.only(*HITS), rows).with_rows(n_unread=np.where(is_huge(n_hits), n_hits, 0))
        events.hits.setdefault("q", np.ones(len(table.entry)))
        if is_huge(n_hits).any():
            events = events.keep_hits(events.per_hit(~is_huge(n_hits)))
        if self.format:
            return self.format.converted(events, self.layout.centre if self.layout else (0, 0, 0))
        if not (missing := [axis for axis in "xyz" if axis not in table]):
            return events
        if len(missing) < 3 or "channel" not in table or not self.layout:
            raise UserError(f"no column {', '.join(missing)}; positions come from x, y and z, or from channel alone")
        modules = self.layout.geometry.positions()
        positions = modules.take(events.hits.channel, axis=0, mode="clip")
        positions[on_unknown_channels(events, len(modules))] = np.nan  # preparation drops and counts them
        return events.with_hits(**dict(zip("xyz", positions.T, strict=True)))


def _chunks(table: Table, columns: Mapping[str, str], rows: range = EVERYTHING) -> Iterator[Chunk]:
    return table.chunks(columns.values(), rows, labels=[columns[name] for name in IDENTITY if name in columns])


def _blocks(table: Table, columns: Mapping[str, str]) -> Blocks:
    identity = {name: columns[name] for name in IDENTITY if name in columns}
    orders = {name: columns[name] for name in ("string", "signal") if name in columns}
    numbers: dict[tuple[str, ...], int] = {}
    entries, sizes, n_changes = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], dict.fromkeys(orders, 0)
    for chunk in _chunks(table, identity | orders or {"t": columns["t"]}):
        labels = [_labels(chunk, name, column) for name, column in identity.items()]
        is_first = np.arange(len(chunk.entries)) == 0
        for label in labels:
            is_first[1:] |= label[1:] != label[:-1]
        first = np.flatnonzero(is_first)
        names = zip(*(label[first] for label in labels), strict=True) if labels else [()]
        entries.append(np.array([numbers.setdefault(name, len(numbers)) for name in names]))
        sizes.append(np.diff(first, append=len(is_first)))
        for name, column in orders.items():
            n_changes[name] += int(np.count_nonzero(np.diff(chunk.numbers(column))))
    blocks = Blocks.of(np.concatenate(entries), np.concatenate(sizes))
    blocks.refuse_joined(n_changes)
    return blocks


def _labels(chunk: Chunk, name: str, column: str) -> Array:
    """Return a column of an event's identity as text, in which 12.0 is 12."""
    cells = ak.to_arrow(chunk[column], extensionarray=False).cast(pa.large_string()).fill_null("").dictionary_encode()
    words = pc.replace_substring_regex(cells.dictionary, r"^(-?\d+)[.,]0*$", r"\1").to_numpy(zero_copy_only=False)
    indices = np.asarray(cells.indices)
    if (blank := np.isin(words, ["", "nan"])[indices]).any():
        raise UserError(f"hit {chunk.entries[blank.argmax()] + 1} has no {name}")
    return np.asarray(words[indices])


def _values(chunk: Chunk, columns: Mapping[str, str]) -> dict[str, Array]:
    values = {}
    for name, column in columns.items():
        values[name] = _labels(chunk, name, column) if name in IDENTITY else chunk.numbers(column)
        if name in WHOLE_NUMBERS:
            codes, distinct = pd.factorize(values[name], use_na_sentinel=False)
            numbers = np.asarray(pd.to_numeric(distinct, errors="coerce"), float)[codes]
            if (bad := (numbers != np.floor(numbers)) | (np.abs(numbers) >= 2**31)).any():
                hit, value = chunk.entries[bad.argmax()] + 1, values[name][bad.argmax()]
                raise UserError(f"hit {hit} has {name} {value}, which is not a whole number")
            values[name] = numbers.astype(np.int32)
    return values
