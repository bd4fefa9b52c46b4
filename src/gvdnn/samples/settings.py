"""The settings of every command that draws samples. `conf/sampling.yaml` and `conf/data/` say what they mean."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, model_validator

from gvdnn.core.settings import Settings
from gvdnn.io.settings import Reading
from gvdnn.samples.cache import Cache
from gvdnn.samples.classes import CLASSES, MEASURED
from gvdnn.simulation.settings import Simulation

Files = str | list[str] | None


def _is_class(name: str) -> str:
    if name not in CLASSES:
        raise ValueError(f"must be one of the classes {', '.join(CLASSES)}")
    return name


ClassName = Annotated[str, AfterValidator(_is_class)]


class Data(Settings):
    """Besides its fields, it has one key for the files of each class, and one for those of the measured events."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Files] = Field(init=False)

    simulated: bool
    events: dict[str, NonNegativeInt]
    extra_backgrounds: bool = False  # only training has this key

    def files(self, name: str) -> list[str]:
        given = getattr(self, name, None) or []
        return [given] if isinstance(given, str) else given

    def has(self, name: str) -> bool:
        """Tell whether events of this sample are asked for, and can be had."""
        return bool(self.events.get(name) and (self.simulated or self.files(name)))

    @model_validator(mode="after")
    def _names_samples(self) -> Self:
        given = [name for name in self.__pydantic_extra__ if self.files(name)]
        if unknown := [name for name in (*self.events, *given) if name not in (*CLASSES, MEASURED)]:
            raise ValueError(f"{unknown[0]} is not one of the samples {', '.join(CLASSES)} and {MEASURED}")
        if self.simulated and given:
            raise ValueError(f"data.{given[0]} names files, so it does not go with data=simulated")
        return self


class Sampling(Reading):
    seed: int = Field(ge=0, lt=2**32)
    cache: Path | None
    cache_gb: PositiveFloat
    data: Data
    simulation: Simulation

    def open_cache(self) -> Cache:
        return Cache(self.cache, self.cache_gb)
