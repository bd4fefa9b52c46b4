"""A trained filter: its folder, and what it makes of new events."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from gvdnn.anais.forests.forest import Forest
from gvdnn.anais.inputs.reading import Input
from gvdnn.anais.status import Status, end
from gvdnn.anais.training.physics import Grid
from gvdnn.anais.training.populations import RMS, after_veto, quiet, single_hit
from gvdnn.anais.waveforms.calibration import Charges, LightYield, count_photoelectrons, energy_of
from gvdnn.anais.waveforms.pulses import PulseSettings
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import write_json
from gvdnn.core.settings import Settings
from gvdnn.events.table import Columns

FORMAT = 1
CARD, FOREST, NATIVE = "anais.json", "forest.json", "xgboost.json"


class Card(Settings):
    format: int
    classifier: str
    simulated: bool
    input: Input
    pulses: PulseSettings
    photoelectron: Charges  # an empty dict if the model was trained on feature tables
    light_yield: LightYield | None  # None if energies came from a column
    muon_veto: NonNegativeFloat
    baseline_rms: float | None  # mV; None if the background had no such columns
    bins: list[float] = Field(min_length=2)
    thresholds: dict[int, list[float]] = Field(min_length=1)  # by module and bin
    training: dict[str, Any]  # for people: sources, metrics and versions

    @model_validator(mode="after")
    def _thresholds_fit(self) -> Self:
        if any(len(row) != len(self.bins) - 1 for row in self.thresholds.values()):
            raise ValueError("each module needs one threshold per energy bin")
        return self


@dataclass(frozen=True)
class Model:
    card: Card
    forest: Forest

    @classmethod
    def load(cls, folder: Path) -> Self:
        with naming_file(folder / CARD):
            stored = json.loads((folder / CARD).read_bytes())
            if stored.get("format") != FORMAT:
                raise UserError(f"has format {stored.get('format')}, and this version of gvdnn reads {FORMAT}")
            card = Card.parse(stored)
        with naming_file(folder / FOREST):
            return cls(card, Forest.parse(json.loads((folder / FOREST).read_bytes())))

    def save(self, folder: Path, native: bytes | None) -> None:
        """The card comes last: a folder that has one is whole."""
        folder.mkdir()
        (folder / FOREST).write_text(self.forest.model_dump_json(), "utf-8")
        if native:
            (folder / NATIVE).write_bytes(native)
        write_json(folder / CARD, self.card.model_dump(mode="json"))

    def judge(self, events: Columns) -> Columns:
        """Add `energy`, `score` and `accepted` to measured events, and settle `status`."""
        card = self.card
        events = self._calibrated(events)
        modules = sorted(card.thresholds)
        grid = Grid(np.array(modules), np.array(card.bins))
        known = np.isin(events.detector, modules) & ~np.isnan(events.energy)
        status = end(events.status, ~known, Status.UNKNOWN_DETECTOR)
        score = np.where(status == Status.OK, self.forest.score(events), np.nan)
        passes = grid.passes(events, score, np.array([card.thresholds[module] for module in modules]))
        for where, reason in (
            (~single_hit(events), Status.MULTIPLE_HIT),
            (~after_veto(events, card.muon_veto), Status.AFTER_MUON),
            (~quiet(events, card.baseline_rms), Status.NOISY_BASELINE),
            (grid.cells(events) < 0, Status.OUTSIDE_ENERGY),
            (~passes, Status.REJECTED),
            (passes, Status.ACCEPTED),
        ):
            status = end(status, where, reason)
        return Columns(events | {"status": status, "score": score, "accepted": status == Status.ACCEPTED})

    def _calibrated(self, events: Columns) -> Columns:
        card = self.card
        card.input.require(events, vetoes=True)
        if "area0" in events:
            if not card.photoelectron:
                raise UserError(
                    "holds waveforms, but the model was trained on feature tables; "
                    "if those have gvdnn's definitions, set anais.photoelectron=measure"
                )
            events = count_photoelectrons(events, card.photoelectron)
        if missing := [name for name in self.forest.inputs if name not in events]:
            raise UserError(f"no column {', '.join(missing)}; a model trained with stage.features=paper needs none")
        if card.baseline_rms is not None and not events.keys() >= RMS:
            raise UserError("no column rms0 or rms1, which the model's cut on electrical noise needs")
        if "energy" in events:
            return events
        if card.light_yield is None or "nphe" not in events:
            raise UserError("no column energy; set input.names.energy, or give nphe and anais.light_yield")
        return Columns(events | {"energy": energy_of(events, card.light_yield)})
