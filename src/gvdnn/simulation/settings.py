"""What the simulator sends through the detector. `conf/simulation/default.yaml` gives each field's unit and meaning."""

from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from gvdnn.core.settings import Settings, Share
from gvdnn.events.detector import Ordered, Spectrum
from gvdnn.events.distortions import Distortions
from gvdnn.events.sky import DATES, SECOND

Zenith = Annotated[float, Field(ge=0, le=180)]
Downward = Annotated[float, Field(ge=90, le=180)]
Energy = Annotated[float, Field(ge=1, le=1e11)]
BeamWidth = Annotated[float, Field(ge=0.1, le=360)]
SpectralIndex = Annotated[float, Field(ge=0, le=10)]


class AirShowers(Settings):
    zenith: Annotated[tuple[Downward, Downward], Ordered]
    energy: Annotated[tuple[Energy, Energy], Ordered]
    flux: PositiveFloat
    nuclei: list[tuple[PositiveInt, PositiveFloat, SpectralIndex]] = Field(min_length=1, max_length=30)
    knee: PositiveFloat
    knee_steepening: SpectralIndex
    yield_cutoff: PositiveFloat
    max_muons: int = Field(ge=2, le=700)  # e to a larger mean overflows
    separation: float = Field(ge=0, le=1000)
    horizon: bool
    horizon_boost: Spectrum


class Neutrinos(Settings):
    zenith: Annotated[tuple[Zenith, Zenith], Ordered]
    energy: Annotated[tuple[Energy, Energy], Ordered]
    flux: PositiveFloat
    spectral_index: SpectralIndex
    mesons: list[tuple[PositiveFloat, NonNegativeFloat]] = Field(max_length=30)
    cascade_share: Annotated[tuple[Share, Share], Ordered]


class Muons(Settings):
    ionisation: PositiveFloat
    radiation: float = Field(gt=0, le=0.01)
    straggling: float = Field(ge=0.01, le=1)
    min_shower: PositiveFloat
    showers: Spectrum
    shower_light: NonNegativeFloat

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.showers[-1][0] > 1 or self.showers[0][1] > 1e4:
            raise ValueError("showers can take at most all of a muon's energy, and number at most 10,000 per km")
        return self


class Noise(Settings):
    scale: float = Field(ge=0.01, le=10)
    spread: float = Field(ge=0, le=0.5)


class Flashes(Settings):
    energy: Annotated[tuple[Energy, Energy], Ordered]
    margin: float = Field(ge=0, le=1000)
    module_share: Share
    beam_share: Share
    beam_width: Annotated[tuple[BeamWidth, BeamWidth], Ordered]
    per_day: PositiveFloat


class PseudoData(Settings):
    noise_share: Share
    nu_atm_share: Share
    nu_cosm_share: Share
    detector_seed: NonNegativeInt
    distortions: Distortions

    @model_validator(mode="after")
    def _within_one(self) -> Self:
        if self.noise_share + self.nu_atm_share + self.nu_cosm_share > 1 + 1e-9:
            raise ValueError("the shares of noise and neutrinos add up to more than 1")
        return self

    def shares(self) -> dict[str, float]:
        named = {"noise": self.noise_share, "nu_atm": self.nu_atm_share, "nu_cosm": self.nu_cosm_share}
        return {name: share for name, share in (named | {"eas": 1 - sum(named.values())}).items() if share > 1e-12}


class PointSource(Settings):
    ra: float | None = Field(ge=0, le=360)
    dec: float | None = Field(ge=-90, le=90)
    share: Share

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if len({self.ra is None, self.dec is None, not self.share}) > 1:
            raise ValueError("a source needs all of ra, dec and share")
        return self


class Observation(Settings):
    start: datetime
    hours_apart: float = Field(gt=0, le=10_000)
    cluster: NonNegativeInt
    first_run: NonNegativeInt
    source: PointSource

    @field_validator("start")
    @classmethod
    def _in_utc(cls, start: datetime) -> datetime:
        start = start.replace(tzinfo=start.tzinfo or UTC)
        if not DATES[0] <= start.timestamp() * SECOND < DATES[1]:
            raise ValueError("must be a date from 1980 to 2099, such as 2020-06-01")
        return start


class Size(Settings):
    events: PositiveInt
    seed: NonNegativeInt


class Simulation(Settings):
    eas: AirShowers
    nu_atm: Neutrinos
    nu_cosm: Neutrinos
    noise: Noise
    flash: Flashes
    muons: Muons
    negligible: float = Field(ge=0, le=0.1)
    exp: PseudoData
