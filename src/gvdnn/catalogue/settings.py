"""The settings of `gvdnn.candidates`. `conf/candidates.yaml` says what each one means."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from gvdnn.core.settings import Settings

MAX_SHEETS = 100

Tense = Literal["test", "current", "archival"]


class Cataloguing(Settings):
    input: str | Annotated[list[str], Field(min_length=1)]
    model: Path | None
    threshold: float | None
    detector: str | None
    allow_mixed_models: bool
    allow_incomplete: bool
    rates_hz: dict[str, PositiveFloat | None]
    coincidence_ns: int = Field(ge=0, le=10**9)
    max_gap_s: float = Field(gt=0, le=1e9)
    spot_radius: float = Field(gt=0, le=20)
    sheets: Annotated[int, Field(ge=0, le=MAX_SHEETS)] | Annotated[list[str], Field(max_length=MAX_SHEETS)]
    alerts: Tense | Literal["none"]
