"""A model's card, `anais.json`, and the settings that may replace its own."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from gvdnn.anais.inputs.settings import Input
from gvdnn.anais.modules import must_be
from gvdnn.anais.selection.grid import Grid, span_of
from gvdnn.anais.selection.reference import Reference
from gvdnn.anais.waveforms.calibration import Charges, LightYield, Pair
from gvdnn.anais.waveforms.gains import Periods
from gvdnn.anais.waveforms.pulses import PulseSettings
from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings

FORMAT = 2


class Card(Settings):
    format: int
    classifier: str
    simulated: bool
    input: Input
    pulses: PulseSettings
    photoelectron: Charges  # an empty dict if the model was trained on feature tables
    by_period: bool  # the charges are measured on the input, and `photoelectron` only stands in for too few events
    periods: Periods
    light_yield: LightYield | None  # None if energies came from a column
    muon_veto: NonNegativeFloat
    baseline_rms: float | None  # mV; None if the background had no such columns
    reference: Reference
    bins: list[float] = Field(min_length=2)
    thresholds: dict[int, list[float]] = Field(min_length=1)  # by module and bin
    efficiencies: dict[int, list[float]]  # likewise
    mass: dict[int, PositiveFloat] | None  # kg
    training: dict[str, Any]  # for people: sources, metrics and versions

    @model_validator(mode="after")
    def _thresholds_fit(self) -> Self:
        if any(len(row) != len(self.bins) - 1 for row in self.thresholds.values()):
            raise ValueError("each module needs one threshold per energy bin")
        return self

    @classmethod
    def read(cls, stored: dict[str, Any]) -> Self:
        if stored.get("format") not in (1, FORMAT):
            raise UserError(f"has format {stored.get('format')}, and this version of gvdnn reads 1 and {FORMAT}")
        return cls.parse(_from_format_1(stored) if stored["format"] == 1 else stored)

    @property
    def grid(self) -> Grid:
        return Grid(np.array(sorted(self.thresholds)), np.array(self.bins))


def _from_format_1(card: dict[str, Any]) -> dict[str, Any]:
    """Fill in what release 0.1.0 did without recording it. It stored only the efficiency of all modules together."""
    shares = card["training"]["metrics"]["efficiency"]
    efficiencies = [shares[span_of(energy)]["value"] or 0.0 for energy in pairwise(card["bins"])]
    measured = card["photoelectron"] if isinstance(card["photoelectron"], dict) else {}
    return card | {
        "input": card["input"] | {"keep": [], "module_prefix": None, "modules": None, "coincidence": 1e-6},
        "pulses": card["pulses"] | {"trigger": "first"},
        "by_period": False,
        "periods": {"days": 14, "min_pulses": 100},
        "reference": dict.fromkeys(Reference.model_fields) | {"photoelectron": measured},
        "efficiencies": dict.fromkeys(card["thresholds"], efficiencies),
        "mass": None,
    }


class Overrides(Settings):
    """`conf/anais/predict.yaml`. None keeps the model's value."""

    light_yield: LightYield | None
    photoelectron: Annotated[
        Literal["measure", "model"] | Pair | None, must_be("measure, model, or two charges in mV ns like [38,41]")
    ]
    periods: dict[str, PositiveInt | None]
    muon_veto: NonNegativeFloat | None
    input: dict[str, Any]

    @property
    def names(self) -> dict[str, str]:
        return {ours: str(theirs) for ours, theirs in self.input["names"].items() if theirs is not None}

    @property
    def keep(self) -> list[str]:
        keep = self.input["keep"] or []
        if not isinstance(keep, list):
            raise UserError("anais.input.keep must be a list of columns, like [a,b]")
        return list(map(str, keep))

    def input_from(self, trained: Input) -> Input:
        given = {key: value for key, value in self.input.items() if value is not None or key == "detector"}
        given |= {key: None for key in ("modules", "module_prefix") if given.get(key) is False}
        settings = trained.model_dump() | given | {"names": trained.names | self.names}
        if self.light_yield:  # it then replaces the input's energy
            settings["names"]["energy"] = ""
        return Input.parse(settings, "anais.input")

    def periods_from(self, trained: Periods) -> Periods:
        given = {key: value for key, value in self.periods.items() if value is not None}
        return Periods.parse(trained.model_dump() | given, "anais.periods")

    def applied(self, card: Card) -> Card:
        settings = self.input_from(card.input)
        by_period = card.by_period if self.photoelectron is None else self.photoelectron == "measure"
        if any(self.periods.values()) and not by_period:
            raise UserError("anais.periods has no effect with fixed charges; set anais.photoelectron=measure")
        changes: dict[str, Any] = {
            "input": settings,
            "by_period": by_period,
            "periods": self.periods_from(card.periods),
            "light_yield": self.light_yield or card.light_yield,
            "muon_veto": card.muon_veto if self.muon_veto is None else self.muon_veto,
        }
        if isinstance(self.photoelectron, tuple):
            changes["photoelectron"] = self.photoelectron
        elif self.photoelectron == "measure":  # the model's charges then do not stand in for a module with few pulses
            changes["photoelectron"] = {}
        if settings.samples != card.input.samples:  # the first crossing is no trigger for records of any length
            changes["pulses"] = card.pulses.model_copy(update={"trigger": "pulse"})
            changes["reference"] = card.reference.for_other_records()
        return card.model_copy(update=changes)
