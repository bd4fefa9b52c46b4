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
from gvdnn.core.tracking import Tracking
from gvdnn.events.calibration import NONE
from gvdnn.events.distortions import Distortions
from gvdnn.samples.classes import EAS, SIGNALS
from gvdnn.samples.settings import ClassName, Data, Files, Sampling

Suppression = Annotated[float, Field(gt=1, le=1e12)]
ONE_OR_MORE = BeforeValidator(lambda given: given if isinstance(given, list) else [given])


class EvaluationData(Data):
    known: Files


class Exposure(Settings):
    live_days: PositiveFloat | None
    rates_hz: dict[ClassName, NonNegativeFloat | None]

    @property
    def given(self) -> dict[str, float]:
        """The rates that the user has set."""
        return {name: rate for name, rate in self.rates_hz.items() if rate is not None}

    @property
    def is_set(self) -> bool:
        return bool(self.live_days or self.given)


class Sizes(Settings):
    hits: PositiveInt
    fits: PositiveInt
    probe: PositiveInt


class Systematics(Settings):
    scan: Annotated[list[str], ONE_OR_MORE]
    strengths: dict[str, Annotated[list[float], Field(min_length=1)]]
    suppression: Suppression
    events: dict[ClassName, NonNegativeInt]

    @property
    def scanned(self) -> dict[str, list[float]]:
        return {name: sorted(self.strengths[name]) for name in (self.strengths if self.scan == ["all"] else self.scan)}

    @model_validator(mode="after")
    def _can_be_scanned(self) -> Self:
        if self.scan != ["all"] and (unknown := set(self.scan) - self.strengths.keys()):
            raise ValueError(f"scan={min(unknown)} is not `all` or one of {', '.join(self.strengths)}")
        if others := self.events.keys() - {EAS, *SIGNALS}:
            raise ValueError(f"events.{min(others)} has no effect: only EAS and neutrinos are followed")
        for name, points in self.scanned.items():
            for point in points:
                Distortions.only(**{name: point})
        return self


class Evaluation(Sampling):
    model: Annotated[list[Path], ONE_OR_MORE, Field(min_length=1)]
    calibration: Path | None
    systematics: Systematics
    device: str
    allow_unfamiliar: bool
    logger: Tracking
    data: EvaluationData
    suppressions: list[Suppression] = Field(min_length=1)
    recalls: list[Annotated[float, Field(gt=0, lt=1)]]
    run_suppression: Suppression
    neutrino_weights: bool
    exposure: Exposure
    extra_backgrounds: dict[ClassName, NonNegativeFloat]
    pseudo_neutrinos: NonNegativeInt
    sizes: Sizes
    candidates: NonNegativeInt
    sheets: NonNegativeInt
    umap: bool

    @property
    def calibration_file(self) -> Path | None:
        """The file that `calibration` names. There is none for `none`, or for null, which is each model's own."""
        return None if str(self.calibration) == NONE else self.calibration
