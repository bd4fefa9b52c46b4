"""The settings of `gvdnn.predict`. `conf/predict.yaml` says what each one means."""

from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt, model_validator

from gvdnn.core.settings import Settings
from gvdnn.io.settings import Reading


class LoopSettings(Settings):
    """The keys of `conf/predict.yaml` that hold for every model."""

    root: bool
    task_size: PositiveInt
    dask: str | None
    workers: PositiveInt | None

    @classmethod
    def of(cls, config: dict[str, Any]) -> Self:
        return cls.parse({key: config[key] for key in cls.model_fields})

    @model_validator(mode="after")
    def _workers_are_local(self) -> Self:
        if self.workers and self.dask != "local":
            raise ValueError("workers= goes with dask=local")
        return self


class Scoring(Reading, LoopSettings):
    model: Path
    input: str | list[str]
    cascade: bool
    hits: bool
    allow_unfamiliar: bool
    device: str
    anais: Any  # for ANAIS models alone
