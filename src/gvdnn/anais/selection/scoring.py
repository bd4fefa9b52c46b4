"""Files to predictions: one row for every event, whatever became of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gvdnn.anais.forests.forest import Forest
from gvdnn.anais.inputs.reading import MEASURED, VETOES, Input, read_events, read_inputs
from gvdnn.anais.selection.model import Model
from gvdnn.anais.status import NAMES, Status
from gvdnn.anais.waveforms.calibration import LightYield, Photoelectron, measure_photoelectrons
from gvdnn.anais.waveforms.features import EXTRA, PAPER, measure
from gvdnn.core.console import progress
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.settings import Settings
from gvdnn.events.table import Columns
from gvdnn.io.sources import Source

TMVA_SCHEMA = pa.schema({"source": pa.string(), "entry": pa.int64(), "status": pa.string(), "score": pa.float64()})
SCHEMA = pa.schema(
    [
        *TMVA_SCHEMA,
        ("accepted", pa.bool_()),
        ("detector", pa.int32()),
        *((name, pa.float32()) for name in ("energy", *VETOES, *MEASURED, *PAPER, *EXTRA)),
    ]
)


class Overrides(Settings):
    """`conf/anais/predict.yaml`. None keeps the model's value."""

    light_yield: LightYield | None
    photoelectron: Photoelectron | None
    input: dict[str, Any]

    @property
    def names(self) -> dict[str, str]:
        return {ours: str(theirs) for ours, theirs in self.input["names"].items() if theirs is not None}

    def applied(self, model: Model, sources: Sequence[Source]) -> Model:
        card = model.card
        given = {key: value for key, value in self.input.items() if value is not None or key == "detector"}
        settings = card.input.model_dump() | given | {"names": card.input.names | self.names}
        if self.light_yield:  # it then replaces the input's energy
            settings["names"].pop("energy", None)
        changes: dict[str, Any] = {"input": Input.parse(settings, "anais.input")}
        changes["light_yield"] = self.light_yield or card.light_yield
        changes["photoelectron"] = self.photoelectron or card.photoelectron
        if self.photoelectron == "measure":
            records = (chunk for source in sources for chunk in read_events(source, changes["input"]))
            changes["photoelectron"] = measure_photoelectrons(
                measure(chunk, changes["input"], card.pulses)
                for chunk in _shown(records, "calibrating")
                if "detector" in chunk
            )
        return replace(model, card=card.model_copy(update=changes))


def judged(model: Model, source: Source, ignore_energy: bool) -> Iterator[Columns]:
    for records in read_events(source, model.card.input):
        if ignore_energy:
            records.pop("energy", None)
        with naming_file(source):
            events = model.judge(measure(records, model.card.input, model.card.pulses))
        yield events


def scored(forest: Forest, source: Source, names: Mapping[str, str]) -> Iterator[Columns]:
    """TMVA gives -999 for a NaN input. Here the status says so, and the score is null."""
    if unknown := [name for name in names if name not in forest.inputs]:
        raise UserError(f"anais.input.names.{unknown[0]}: the forest's variables are {', '.join(forest.inputs)}")
    for events in read_inputs(source, forest.inputs, names):
        score = forest.score(events)
        yield Columns(score=score, status=np.where(np.isnan(score), Status.NOT_FINITE, Status.OK))


def as_tables(source: Source, chunks: Iterable[Columns], schema: pa.Schema) -> Iterator[pa.Table]:
    """A value that is not known is null."""
    start = 0
    for events in chunks:
        size = len(events.status)
        columns = events | {"entry": np.arange(start, start + size)}
        if "detector" in events:
            columns["detector"] = np.ma.masked_less(events.detector, 0)
        arrays = {name: pa.array(columns[name], from_pandas=True) for name in schema.names if name in columns}
        arrays |= {"source": pa.repeat(str(source), size), "status": pa.array(NAMES).take(events.status)}
        yield pa.table([arrays.get(name, pa.nulls(size)) for name in schema.names], schema.names).cast(schema)
        start += size


def _shown(chunks: Iterable[Columns], description: str) -> Iterator[Columns]:
    with progress(description) as bar:
        for chunk in chunks:
            bar.update(len(chunk.status))
            yield chunk
