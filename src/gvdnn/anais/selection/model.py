"""A trained filter: its folder, and what it makes of measured events."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Self

import numpy as np

from gvdnn.anais.forests.forest import Forest
from gvdnn.anais.inputs.units import check_energy
from gvdnn.anais.selection.card import Card
from gvdnn.anais.selection.cuts import RMS, after_veto, quiet, single_hit
from gvdnn.anais.selection.keys import is_among, keys_of
from gvdnn.anais.status import Status, mark
from gvdnn.anais.waveforms.calibration import count_photoelectrons, energy_of, fixed_charges
from gvdnn.anais.waveforms.gains import Gains, joined, of_modules_only
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import write_json
from gvdnn.events.table import Array, Columns

CARD, FOREST, SEEN, NATIVE = "anais.json", "forest.json", "seen.npy", "xgboost.json"


@dataclass(frozen=True)
class Model:
    card: Card
    forest: Forest
    seen: Array | None  # the sorted keys of the events that trained it or set a threshold; format 1 has none

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Load a model folder, or that of the training run in `folder`."""
        folder = folder.expanduser()
        folder = folder / "model" if (folder / "model" / CARD).exists() else folder
        with naming_file(folder / CARD):
            card = Card.read(json.loads((folder / CARD).read_bytes()))
        with naming_file(folder / FOREST):
            forest = Forest.parse(json.loads((folder / FOREST).read_bytes()))
        with naming_file(folder / SEEN):
            return cls(card, forest, np.load(folder / SEEN) if card.format > 1 else None)

    def save(self, folder: Path, native: bytes | None) -> None:
        """Write the folder. The card comes last, so that a folder that has one is whole."""
        folder.mkdir()
        (folder / FOREST).write_text(self.forest.model_dump_json(), "utf-8")
        if self.seen is not None:
            np.save(folder / SEEN, self.seen)
        if native:
            (folder / NATIVE).write_bytes(native)
        write_json(folder / CARD, self.card.model_dump(mode="json"))

    @cached_property
    def identity(self) -> str:
        return sha256((self.card.model_dump_json() + self.forest.model_dump_json()).encode()).hexdigest()

    def check(self, events: Columns, allow_unfamiliar: bool) -> None:
        """Refuse measured events that lack a column that the model needs, or that are unlike its training."""
        card = self.card
        card.input.require_detector(events)
        card.input.require_vetoes(events, card.muon_veto)
        has_waveforms = "area0" in events
        if has_waveforms and not (card.photoelectron or card.by_period):
            raise UserError(
                "holds waveforms, but the model was trained on feature tables; "
                "if those have gvdnn's definitions, set anais.photoelectron=measure"
            )
        if not has_waveforms and (missing := [name for name in self.forest.inputs if name not in events]):
            raise UserError(f"no column {', '.join(missing)}; a model trained with stage.features=paper needs none")
        if card.baseline_rms is not None and not events.keys() >= RMS:
            raise UserError("no column rms0 or rms1, which the model's cut on electrical noise needs")
        card.input.require_energy(events)
        if "energy" not in events and (card.light_yield is None or not (has_waveforms or "nphe" in events)):
            raise UserError("no column energy; set input.names.energy, or give nphe and anais.light_yield")
        if not allow_unfamiliar:
            if mismatches := card.reference.mismatches(events):
                raise UserError(
                    f"is unlike the model's training events: {'; '.join(mismatches)}. "
                    "allow_unfamiliar=true scores it all the same"
                )
            check_energy(events)

    def calibrate(self, sums: Iterable[Array]) -> Gains | None:
        """Return the charges by period from the input's `daily_sums`, or None if it has no waveforms of ours."""
        total = of_modules_only(joined(sums), self.card.grid.modules)
        return Gains.measure(total, self.card.periods, self.card.photoelectron) if len(total) else None

    def judge(self, events: Columns, gains: Gains | None) -> Columns:
        """Add `energy`, `score` and the flags to events that have passed `check`, and settle `status`."""
        card, grid = self.card, self.card.grid
        if "area0" in events:
            charges = gains.charges(events) if gains else fixed_charges(events, card.photoelectron)
            events = count_photoelectrons(events, charges)
        if "energy" not in events and card.light_yield:
            events = Columns(events | {"energy": energy_of(events, card.light_yield)})
        known = np.isin(events.detector, grid.modules) & ~np.isnan(events.energy)
        status = mark(events.status, ~known, Status.UNKNOWN_DETECTOR)
        score, cells = np.where(status == Status.OK, self.forest.score(events), np.nan), grid.cells(events)
        status = mark(status, ~single_hit(events), Status.MULTIPLE_HIT)
        passes = score >= np.append([card.thresholds[module] for module in grid.modules], np.nan)[cells]
        is_late, is_quiet = after_veto(events, card.muon_veto), quiet(events, card.baseline_rms)
        for where, reason in (
            (~is_late, Status.AFTER_MUON),
            (~is_quiet, Status.NOISY_BASELINE),
            (cells < 0, Status.OUTSIDE_ENERGY),
            (~passes, Status.REJECTED),
            (passes, Status.ACCEPTED),
        ):
            status = mark(status, where, reason)
        found = {"score": score, "accepted": status == Status.ACCEPTED, "passes": passes & is_late & is_quiet}
        if self.seen is not None:
            found["seen"] = is_among(keys_of(events), self.seen)
        return Columns(events | found | {"status": status})
