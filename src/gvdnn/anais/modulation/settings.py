"""`conf/modulation.yaml`, typed."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from gvdnn.anais.modules import ByModule
from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.table import Array


class Background(Settings):
    """A sum of exponentials and a polynomial, whose coefficients are free and may have either sign."""

    lifetimes: list[PositiveFloat] = Field(max_length=8)  # days
    degree: int | None = Field(ge=0, le=8)

    def terms(self, day: Array) -> Array:
        """Return the value of each term on each day, (days, terms)."""
        elapsed = day - day.min()
        powers = range(0 if self.degree is None else self.degree + 1)
        terms = [np.exp(-elapsed / lifetime) for lifetime in self.lifetimes]
        terms += [(elapsed / max(elapsed.max(), 1)) ** power for power in powers]
        if not terms:
            raise UserError("a background needs lifetimes or a degree")
        return np.column_stack(terms)

    def __str__(self) -> str:
        parts = []
        if self.lifetimes:
            noun = "exponentials" if len(self.lifetimes) > 1 else "an exponential"
            parts.append(f"{noun} of {', '.join(f'{lifetime:g}' for lifetime in self.lifetimes)} days")
        if self.degree is not None:
            parts.append(f"a polynomial of degree {self.degree}" if self.degree else "a constant")
        return " and ".join(parts)


class Claim(Settings):
    energy: tuple[float, float]  # keV
    amplitude: float  # counts/keV/kg/day
    error: NonNegativeFloat


class Modulation(Settings):
    input: str | list[str]
    energy: tuple[float, float]
    blind: bool
    live_times: Path | None
    hits: Literal["single", "multiple"]
    mass: ByModule | None
    bin_days: float = Field(ge=1, le=92)
    allow_fixed_gain: bool
    period: PositiveFloat
    phase: float
    background: Background
    other_backgrounds: list[Background]
    dama: list[Claim]

    @property
    def claim(self) -> Claim | None:
        """DAMA/LIBRA's amplitude in the fit's energy range. It says nothing about multiple hits."""
        return next((claim for claim in self.dama if claim.energy == self.energy and self.hits == "single"), None)
