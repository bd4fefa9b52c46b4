"""`conf/modulation.yaml`, typed."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from gvdnn.anais.modulation.fit import Background
from gvdnn.anais.modules import ByModule
from gvdnn.core.settings import Settings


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
