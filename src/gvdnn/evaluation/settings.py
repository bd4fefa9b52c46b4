"""The settings of `gvdnn.evaluate`. `conf/evaluate.yaml` says what each one means."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from gvdnn.core.settings import Settings
from gvdnn.events.distortions import Distortions
from gvdnn.io.reading import Reading
from gvdnn.samples.settings import ClassName, Data, Files
from gvdnn.simulation.settings import Simulation

Suppression = Annotated[float, Field(gt=1, le=1e12)]


class EvaluationData(Data):
    known: Files


class Exposure(Settings):
    live_days: PositiveFloat | None
    rates_hz: dict[ClassName, NonNegativeFloat | None]

    @property
    def triggers(self) -> dict[str, float]:
        """The expected number, for each class that has a rate."""
        seconds = 86_400 * (self.live_days or 0)
        return {name: rate * seconds for name, rate in self.rates_hz.items() if rate is not None}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.live_days or self.triggers) and not (self.live_days and {"eas"} < self.triggers.keys()):
            raise ValueError("expected numbers need live_days, rates_hz.eas and the rate of a class of neutrinos")
        return self


class Sizes(Settings):
    hits: PositiveInt
    fits: PositiveInt
    probe: PositiveInt


class Systematics(Settings):
    scan: Annotated[list[str], BeforeValidator(lambda names: names if isinstance(names, list) else [names])]
    strengths: dict[str, list[float]]
    suppression: Suppression
    events: dict[ClassName, NonNegativeInt]

    @property
    def scanned(self) -> dict[str, list[float]]:
        return {name: sorted(self.strengths[name]) for name in (self.strengths if self.scan == ["all"] else self.scan)}

    @model_validator(mode="after")
    def _can_be_scanned(self) -> Self:
        if self.scan != ["all"] and (unknown := set(self.scan) - self.strengths.keys()):
            raise ValueError(f"scan={min(unknown)} is not `all` or one of {', '.join(self.strengths)}")
        for name, points in self.scanned.items():
            for point in points:
                Distortions.only(**{name: point})
        return self


class Evaluation(Reading):
    model: Annotated[list[Path], BeforeValidator(lambda m: m if isinstance(m, list) else [m]), Field(min_length=1)]
    calibration: Path | None
    systematics: Systematics
    seed: int = Field(ge=0, lt=2**32)
    cache: Path
    device: str
    data: EvaluationData
    simulation: Simulation
    suppressions: list[Suppression] = Field(min_length=1)
    recalls: list[Annotated[float, Field(gt=0, lt=1)]]
    run_suppression: Suppression
    neutrino_weights: bool
    exposure: Exposure
    pseudo_neutrinos: NonNegativeInt
    sizes: Sizes
    candidates: NonNegativeInt
    sheets: NonNegativeInt
    umap: bool
