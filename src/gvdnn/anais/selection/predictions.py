"""The columns of the predictions, and what `_summary.json` says about them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gvdnn.anais.inputs.kept import PREFIX, Kept, as_arrow
from gvdnn.anais.inputs.settings import MEASURED, VETOES
from gvdnn.anais.status import NAMES
from gvdnn.anais.waveforms.features import EXTRA, PAPER
from gvdnn.core.console import show_table
from gvdnn.core.errors import UserError
from gvdnn.events.table import Columns

FIRST = {"source": pa.string(), "entry": pa.int64(), "status": pa.string(), "score": pa.float64()}
IDENTITY = {"time": pa.float64(), "run": pa.int64(), "event": pa.int64()}
TMVA_COLUMNS = FIRST | IDENTITY
COLUMNS = {
    **FIRST,
    "accepted": pa.bool_(),
    "detector": pa.int32(),
    **dict.fromkeys(("energy", *VETOES, *MEASURED, *PAPER, *EXTRA), pa.float32()),
    **IDENTITY,
    "passes": pa.bool_(),
    "seen": pa.bool_(),
}
STATUS_NAMES = pa.array(NAMES)


@dataclass(frozen=True)
class Summary:
    statuses: dict[str, int]
    failed: dict[str, str]  # the message for each input that could not be scored

    def show(self) -> None:
        counts = Counter(self.statuses)
        show_table(f"{counts.total():,} events", ["status", "events"], counts.most_common())


@dataclass(frozen=True)
class Acceptance:
    """What turns counts into rates."""

    bins: list[float]  # keV
    efficiencies: dict[int, list[float]]  # by module and bin
    mass: dict[int, float] | None  # kg; a model of format 1 has not recorded it


@dataclass(frozen=True)
class FilterSummary(Summary):
    acceptance: Acceptance
    simulated: bool  # the model's training, or some of the input
    fixed_gain_events: int  # with waveforms, whose photoelectron charge could not follow a seasonal drift


def total_of(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter, counts), Counter[str]()))


def schema_of(columns: Mapping[str, pa.DataType], kept: Kept) -> pa.Schema:
    if taken := [name for name in kept.types if name in columns]:
        raise UserError(f"input.keep has {taken[0]}, and the predictions have a column of that name already")
    return pa.schema({**columns, **kept.types})


def as_table(events: Columns, source: str | None, schema: pa.Schema) -> pa.Table:
    """Return the events' rows. A value that is not known is null."""
    size = len(events.status)
    arrays = {"source": pa.repeat(pa.scalar(source, pa.string()), size), "status": STATUS_NAMES.take(events.status)}
    for name in schema.names:
        if PREFIX + name in events:
            arrays[name] = as_arrow(events[PREFIX + name]).cast(schema.field(name).type)
        elif name not in events:
            arrays.setdefault(name, pa.nulls(size, schema.field(name).type))
        elif name != "status":
            unknown = events[name] < 0 if name in ("detector", "run", "event") else np.isnan(events[name])
            arrays[name] = pa.array(events[name], mask=unknown if unknown.any() else None)
    return pa.table([arrays[name] for name in schema.names], schema=schema)
