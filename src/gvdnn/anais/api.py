"""ANAIS-112 from Python, on Awkward arrays."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import awkward as ak
import numpy as np
import pyarrow as pa

from gvdnn.anais.inputs.columns import ColumnMap, IdentityMap
from gvdnn.anais.inputs.kept import PREFIX, Kept
from gvdnn.anais.inputs.reading import RECORDS, Reader
from gvdnn.anais.inputs.settings import COLUMNS as INPUT_COLUMNS
from gvdnn.anais.inputs.settings import FACTS, IDENTITY, PMTS, Input
from gvdnn.anais.inputs.units import check_polarity, check_units
from gvdnn.anais.selection.card import Overrides
from gvdnn.anais.selection.model import Model
from gvdnn.anais.selection.predictions import COLUMNS, as_table, schema_of
from gvdnn.anais.status import Status
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.waveforms.features import measure
from gvdnn.anais.waveforms.gains import daily_sums
from gvdnn.core.arguments import as_arguments
from gvdnn.core.config import compose
from gvdnn.core.errors import UserError
from gvdnn.events.table import Columns
from gvdnn.io.containers.table import Chunk, Request, Table
from gvdnn.io.part import EVERYTHING, pieces
from gvdnn.io.sources import Sources


def read(sources: Sources, entry_start: int = 0, entry_stop: int | None = None, **settings: Any) -> ak.Array:
    """Return the events of files under our column names, with their waveforms or else their features.

    The keywords are those of `stage.input`, as in `read("run.root", names={"pmt0": "wf[0]"}, vetoed=True)`. The range
    of entries holds for each file. A waveform takes 5 kB of memory.
    """
    stage = Stage.default()
    reader, listing = Reader(Input.parse(stage.input.model_dump() | settings), stage.pulses).open(sources)
    chunks = [
        _as_records(events, part.name)
        for part in map(reader.part, listing.complete())
        for events in reader.events(part, EVERYTHING[entry_start:entry_stop], waveforms=True)
    ]
    return ak.concatenate(chunks) if chunks else ak.Array([])


def _as_records(events: Columns, source: str) -> ak.Array:
    fields = {"source": ak.from_arrow(pa.repeat(source, len(events.entry))), "entry": events.entry}
    fields |= events.only(*((*IDENTITY, *FACTS) if "pmt0" in events else INPUT_COLUMNS))
    if "detector" in events:
        fields["detector"] = ak.mask(events.detector, events.detector >= 0)
    fields |= {name: ak.mask(traces, events.status != Status.TRUNCATED) for name, traces in events.only(*PMTS).items()}
    fields |= {name.removeprefix(PREFIX): column for name, column in events.items() if name.startswith(PREFIX)}
    return ak.Array(fields)


@dataclass(frozen=True)
class Filter:
    """A trained model. Calling it on events gives the columns of `gvdnn predict`, one row for each."""

    model: Model
    allow_unfamiliar: bool = False

    @classmethod
    def load(cls, folder: str | os.PathLike[str], allow_unfamiliar: bool = False, **overrides: Any) -> Self:
        """Load a model. The keywords are the keys under `anais.`, as in `input={"vetoed": True}`."""
        model = Model.load(Path(folder))
        config = compose("predict", ["model=none", "input=none", *as_arguments({"anais": overrides})])
        return cls(replace(model, card=Overrides.parse(config["anais"]).applied(model.card)), allow_unfamiliar)

    def __call__(self, events: ak.Array | dict[str, Any]) -> ak.Array:
        """Score events that have our column names. If the model calibrates by period, it does so on these events."""
        table, schema = InMemory(ak.Array(events)), schema_of(COLUMNS, Kept())
        measured = list(self._measured(table)) if table.n_rows() else []
        gains = None
        if self.model.card.by_period:
            gains = self.model.calibrate(daily_sums(chunk) for chunk in measured if "area0" in chunk)
        rows = [as_table(self.model.judge(chunk, gains), None, schema) for chunk in measured]
        predictions = ak.from_arrow(pa.concat_tables([schema.empty_table(), *rows]))
        for name in ("source", "entry"):
            if name in table.names:
                predictions[name] = table.array[name]
        return predictions

    def _measured(self, table: Table) -> Iterator[Columns]:
        card = self.model.card
        names = {name: name if card.input.names.get(name, name) else "" for name in INPUT_COLUMNS}
        columns, identity = ColumnMap.of(table, names, {}), IdentityMap.of(table, {})
        for chunk in table.chunks([*columns.columns, *identity.columns], size=RECORDS):
            records = Columns(columns.events(chunk, card.input.samples) | identity.events(chunk))
            if card.input.detector is not None:
                records.setdefault("detector", np.full(len(records.status), card.input.detector, np.int32))
            events = measure(records, card.input, card.pulses)
            if chunk.entries.start == 0:
                check_polarity([records], card.input)
                check_units(events)
                self.model.check(events, self.allow_unfamiliar)
            yield events


class InMemory(Table):
    """An array of records, read like a file."""

    def __init__(self, array: ak.Array) -> None:
        if len(array) and not array.fields:
            raise UserError("the events must be records with named fields, such as pmt0, pmt1 and detector")
        self.array = array

    @property
    def names(self) -> Sequence[str]:
        return list(self.array.fields)

    def n_rows(self) -> int:
        return len(self.array)

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        for rows in pieces(range(self.n_rows())[: request.span.stop], request.size or RECORDS):
            columns = {name: self.array[name][rows.start : rows.stop] for name in request.columns}
            yield Chunk(rows, columns, np.zeros(len(rows), np.int64))
