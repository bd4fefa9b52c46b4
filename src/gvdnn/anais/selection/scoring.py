"""ANAIS-112's part in the scoring loop: a first pass that measures the waveforms, and a second that judges them.

The calibration of a period needs all its events. The first pass therefore leaves what it has measured in a file for
each task, so that no waveform is read twice.
"""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Self
from zipfile import BadZipFile, ZipFile

import awkward as ak
import numpy as np
import pyarrow as pa

from gvdnn.anais.inputs.kept import PREFIX, as_arrow
from gvdnn.anais.inputs.reading import Reader, Records
from gvdnn.anais.selection.card import Card
from gvdnn.anais.selection.model import Model
from gvdnn.anais.selection.predictions import COLUMNS, Acceptance, FilterSummary, as_table, schema_of, total_of
from gvdnn.anais.status import count_statuses
from gvdnn.anais.waveforms.gains import Gains, daily_sums, joined
from gvdnn.core.console import say
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import atomic
from gvdnn.events.table import Columns
from gvdnn.io.sources import Source
from gvdnn.scoring.scorer import Notes, Scored, Scorer, TableMaker, Task

FIRST_PASS, GAINS, STABILITY = "_first_pass", "_gains.csv", "_stability.html"
BATCH = 16_384  # measured events that are judged together


@dataclass(frozen=True)
class Measuring(TableMaker[Records]):
    """The first pass. A task's notes hold its `daily_sums`, and its rows only count its events."""

    folder: Path  # of the model
    model_identity: str
    card: Card  # with the user's overrides
    reader: Reader
    allow_unfamiliar: bool
    store: Path  # for what has been measured

    @property
    def identity(self) -> str:
        return self.model_identity

    @property
    def settings(self) -> Mapping[str, object]:
        overridden = self.card.model_dump(mode="json", exclude={"training", "thresholds", "efficiencies", "reference"})
        return overridden | {"exclude": self.reader.exclusions.model_dump()}

    @property
    def model(self) -> Model:
        return replace(_load(self.folder, self.identity), card=self.card)

    def parts(self, source: Source) -> Sequence[Records]:
        return [self.reader.part(source)]

    def schema(self) -> pa.Schema:
        return pa.schema({"status": pa.int8()})

    def tables(self, task: Task[Records], notes: Notes) -> Iterator[pa.Table]:
        yield self.schema().empty_table()
        sums = []
        if self.reader.has_waveforms(task.part):
            with atomic(self.stored(task)) as partial, ZipFile(partial, "w") as archive:
                for number, events in enumerate(self.measure(task, set())):
                    sums.append(daily_sums(events))
                    archive.writestr(str(number), _packed(events))
                    yield pa.table({"status": events.status})
        notes["sums"] = joined(sums).tolist()

    def measure(self, task: Task[Records], matched: set[str]) -> Iterator[Columns]:
        for number, events in enumerate(self.reader.events(task.part, task.span, matched)):
            if number == 0:
                with naming_file(task.part.name):
                    self.model.check(events, self.allow_unfamiliar)
            yield events

    def stored(self, task: Task[Records]) -> Path:
        name = sha256(repr((task.part.identity, task.part.stamp(), task.span)).encode()).hexdigest()
        return self.store / f"{name[:32]}.zip"

    def measured(self, task: Task[Records], matched: set[str]) -> Iterator[Columns]:
        """Yield the task's events from the first pass's file. Where that is missing or damaged, measure them again."""
        if not _is_whole(path := self.stored(task)):
            yield from self.measure(task, matched)
            return
        with ZipFile(path) as archive:
            waiting: list[Columns] = []
            for name in archive.namelist():
                waiting.append(_unpacked(archive.read(name)))
                if name == archive.namelist()[-1] or sum(len(events.status) for events in waiting) >= BATCH:
                    yield self.reader.exclusions.apply(Columns.concatenate(waiting), matched)
                    waiting = []


@dataclass(frozen=True)
class Judging(Scorer[Records, FilterSummary]):
    measuring: Measuring
    first_pass: Callable[[Measuring], Scored] | None  # runs it; None if the charges are fixed
    gains: Gains | None = None

    nullable_flags = ("seen",)

    @property
    def identity(self) -> str:
        return self.measuring.identity

    @property
    def settings(self) -> Mapping[str, object]:
        return self.measuring.settings

    @property
    def takes_new_input(self) -> bool:
        return not self.measuring.card.by_period  # new files would change the gains that the old rows were scored with

    def parts(self, source: Source) -> Sequence[Records]:
        return self.measuring.parts(source)

    def schema(self) -> pa.Schema:
        return schema_of(COLUMNS, self.measuring.reader.kept)

    def begin(self, output: Path) -> Self:
        if not self.first_pass:
            return self
        sums = [np.array(notes["sums"]) for notes in self.first_pass(self.measuring).notes]
        return replace(self, first_pass=None, gains=self.measuring.model.calibrate(sums))

    def tables(self, task: Task[Records], notes: Notes) -> Iterator[pa.Table]:
        model, schema, statuses, n_waveforms = self.measuring.model, self.schema(), [], 0
        matched: set[str] = set()
        for measured in self.measuring.measured(task, matched):
            with naming_file(task.part.name):
                events = model.judge(measured, self.gains)
                table = as_table(events, task.part.name, schema)
            statuses.append(count_statuses(events.status))
            n_waveforms += len(table) if "area0" in measured else 0
            yield table
        notes.update(statuses=total_of(statuses), matched=sorted(matched))
        notes.update(n_waveforms=n_waveforms, simulated=task.part.simulated)
        self.measuring.stored(task).unlink(missing_ok=True)

    def faults(self, scored: Scored) -> list[str]:
        return self.measuring.reader.exclusions.unmatched({name for one in scored.notes for name in one["matched"]})

    def summarise(self, scored: Scored) -> FilterSummary:
        card, n_waveforms = self.measuring.card, sum(notes["n_waveforms"] for notes in scored.notes)
        is_simulated = any(notes["simulated"] for notes in scored.notes)
        if self.gains:
            _write_gains(self.gains, scored.output, is_simulated)
        return FilterSummary(
            statuses=total_of(notes["statuses"] for notes in scored.notes),
            failed=dict(scored.failures),
            acceptance=Acceptance(card.bins, card.efficiencies, card.mass),
            simulated=card.simulated or is_simulated,
            fixed_gain_events=round(n_waveforms * (self.gains.unfollowed_share() if self.gains else 1)),
        )

    def show(self, summary: FilterSummary) -> None:
        summary.show()
        if self.gains:
            say(f"{self.gains.describe()} The charges are in {GAINS}.")
        elif summary.fixed_gain_events:
            say("The photoelectron charges are fixed, so a drift of the PMT gain will change the rate.")
        if self.measuring.card.simulated:
            say("The model was trained on simulated events: its thresholds mean nothing for measured ones.")


@lru_cache(maxsize=1)
def _load(folder: Path, identity: str) -> Model:
    model = Model.load(folder)
    if model.identity != identity:
        raise UserError(f"{folder}: the model changed while it was in use")
    return model


def _packed(events: Columns) -> bytes:
    batch = pa.record_batch({name: as_arrow(x) if name.startswith(PREFIX) else x for name, x in events.items()})
    with pa.ipc.new_stream(content := io.BytesIO(), batch.schema) as stream:
        stream.write(batch)
    return content.getvalue()


def _unpacked(content: bytes) -> Columns:
    batch = pa.ipc.open_stream(content).read_next_batch()
    columns = zip(batch.schema.names, batch.columns, strict=True)
    return Columns({name: ak.from_arrow(x) if name.startswith(PREFIX) else x.to_numpy() for name, x in columns})


def _is_whole(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return bool(archive.namelist()) and archive.testzip() is None
    except (OSError, BadZipFile):
        return False


def _write_gains(gains: Gains, output: Path, is_simulated: bool) -> None:
    with atomic(output / GAINS) as partial:
        gains.as_table().to_csv(partial, index=False)
    if gains.has_periods:
        from gvdnn.anais.waveforms.stability import stability_blocks
        from gvdnn.reports.page import Page, Section

        sections = [Section("Gain, baseline and trigger time", stability_blocks(gains))]
        page = Page("Stability of the modules", sections, notices=[gains.describe()], simulated=is_simulated)
        page.write(output / STABILITY)
