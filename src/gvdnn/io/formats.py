"""Column maps: how another telescope's files spell our columns. `conf/format/` holds the shipped ones."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal, Self

import awkward as ak
import numpy as np
from pydantic import BeforeValidator, model_validator

from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.arrays import from_columns
from gvdnn.events.table import FEATURES, Events
from gvdnn.io.containers import Chunk

Point = tuple[float, float, float]

TIME = {"ns": 1, "ps": 1e-3, "us": 1e3, "ms": 1e6, "s": 1e9}
LENGTH = {"m": 1, "mm": 1e-3, "cm": 1e-2, "km": 1e3}
ANGLE = {"deg": 1, "rad": 180 / math.pi}
ENERGY = {"GeV": 1, "MeV": 1e-3, "TeV": 1e3, "PeV": 1e6}
UNITS: dict[str, Mapping[str, float]] = {  # each in the event type's own unit
    **dict.fromkeys(("t", "t_res"), TIME),
    **dict.fromkeys("xyz", LENGTH),
    **dict.fromkeys(("zenith", "azimuth"), ANGLE),
    **dict.fromkeys(("energy", "muon_energy"), ENERGY),
    "q": {"pe": 1},
}

HitName = Literal["q", "t", "x", "y", "z", "channel", "string", "signal", "t_res"]
RowName = Literal["event_id", "season", "run", "cluster", "zenith", "azimuth", "energy", "muon_energy", "weight"]


class Column(Settings):
    column: str
    unit: str | None = None


Mapped = Annotated[Column, BeforeValidator(lambda given: {"column": given} if isinstance(given, str) else given)]


class Format(Settings):
    hits: dict[HitName, Mapped]  # without q, every hit is one photoelectron
    events: dict[RowName, Mapped] = {}  # noqa: RUF012
    tree: str | None = None  # or the table of an HDF5 or SQLite file
    detector: str | None = None  # the one that `detector=` defaults to

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if missing := [name for name in FEATURES[1:] if name not in self.hits]:
            raise ValueError(f"hits lacks {', '.join(missing)}")
        for name, mapped in self.columns.items():
            known = UNITS.get(name, {})
            if mapped.unit not in known and (mapped.unit or len(known) > 1):
                raise ValueError(f"the unit of {name} must be {' or '.join(known) or 'left out'}")
        return self

    @property
    def columns(self) -> dict[str, Column]:
        return {str(name): mapped for name, mapped in (*self.hits.items(), *self.events.items())}

    def events_from(self, chunk: Chunk, centre: Point) -> Events:
        """Make events of a chunk with one row for each."""
        stored = {name: chunk[mapped.column] for name, mapped in self.columns.items()}
        for name, mapped in self.columns.items():
            if stored[name].ndim != (2 if name in self.hits else 1) or stored[name].fields:
                wanted = "one list of numbers" if name in self.hits else "one value"
                raise UserError(
                    f"{mapped.column} must hold {wanted} for each event, and is {stored[name].type.content}"
                )
        if "q" not in stored:
            stored["q"] = ak.ones_like(stored["t"])
        hits = {name: values.layout for name, values in stored.items() if name not in self.events}
        return self.converted(from_columns(hits, {name: stored[name].layout for name in self.events}), centre)

    def converted(self, events: Events, centre: Point) -> Events:
        """Return the events in our units, and with positions from `centre`."""
        for name, mapped in self.columns.items():
            columns = events.hits if name in self.hits else events.rows
            if (factor := UNITS.get(name, {}).get(mapped.unit or "", 1)) != 1:
                # Times are centred later. Whole ticks of a long clock would lose their last digits in a float first.
                values = events.since_first() if name == "t" else columns[name].astype(np.float64)
                columns[name] = values * factor
        return events.with_hits(
            **{axis: events.hits[axis] - np.float64(at) for axis, at in zip("xyz", centre, strict=True)}
        )
