"""The settings of `gvdnn.calibrate`. `conf/calibrate.yaml` says what each one means."""

from pathlib import Path
from typing import Self

from gvdnn.core.config import Config, refuse_unused
from gvdnn.core.tracking import Tracking
from gvdnn.samples.classes import CLASSES, EAS
from gvdnn.samples.settings import Sampling


class Calibrating(Sampling):
    model: Path | None
    device: str
    allow_unfamiliar: bool
    logger: Tracking

    @classmethod
    def of(cls, config: Config) -> Self:
        """Parse a config, and refuse the settings that would have no effect."""
        settings = cls.parse(config)
        others = [f"data.{key}" for name in CLASSES if name != EAS for key in (name, f"events.{name}")]
        refuse_unused(config, "calibrate", others, "on a comparison with air showers alone")
        if not settings.data.simulated:
            refuse_unused(config, "calibrate", ["seed", "simulation"], "on events from files")
        if not settings.model:
            refuse_unused(config, "calibrate", ["device", "allow_unfamiliar"], "with model=null")
        return settings
