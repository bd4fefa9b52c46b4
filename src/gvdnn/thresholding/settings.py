"""The settings of `gvdnn.threshold`. `conf/threshold.yaml` says what each one means."""

from itertools import count
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat

from gvdnn.core.config import Config, refuse_unused
from gvdnn.core.errors import UserError
from gvdnn.io.settings import Reading
from gvdnn.pipeline.folder import read_cards
from gvdnn.samples.classes import CLASSES, EAS, MEASURED
from gvdnn.samples.settings import ClassName, Data
from gvdnn.scoring.settings import LoopSettings
from gvdnn.simulation.settings import Simulation

FIRST_SEED = 2  # training and evaluation have 0 and 1


class Thresholding(Reading, LoopSettings):
    model: Path
    suppression: float | None = Field(gt=1, le=1e12)
    calibration: Path | None
    data: Data
    per_eas: dict[ClassName, NonNegativeFloat]
    seed: int = Field(ge=0)
    simulation: Simulation
    allow_unfamiliar: bool
    device: str
    root: Literal[False] = False

    @classmethod
    def of(cls, config: Config) -> Self:
        """Fill in what the config leaves to the model, and refuse the settings that would have no effect."""
        trained_on = [card.trained_on for card in read_cards(Path(str(config["model"]))).values()]
        data = config["data"] | {"events": {name: n for name, n in config["data"]["events"].items() if n is not None}}
        if data["simulated"] is None:
            if any(own.files or not own.simulated for own in trained_on):
                raise UserError(
                    "the model was trained on files; name Monte Carlo with data.eas=, or set data=simulated"
                )
            data["simulated"] = True
        fresh = next(seed for seed in count(FIRST_SEED) if not any(seed in own.seen_seeds for own in trained_on))
        settings = cls.parse(config | {"data": data, "seed": fresh if config["seed"] is None else config["seed"]})
        settings._refuse_idle(config)
        return settings

    @property
    def to_simulate(self) -> dict[str, int]:
        """The number of triggers of each class that the simulator is to make."""
        sizes = {name: size for name, size in self.data.events.items() if self.data.simulated or name != EAS}
        defaults = {name: round(ratio * sizes.get(EAS, 0)) for name, ratio in self.per_eas.items()}
        return {name: size for name, size in (defaults | sizes).items() if size}

    @property
    def classes(self) -> list[str]:
        return [name for name in CLASSES if self.data.files(name) or name in self.to_simulate]

    def _refuse_idle(self, config: Config) -> None:
        if self.data.files(MEASURED) or self.data.events.get(MEASURED):
            raise UserError(f"data.{MEASURED} has no effect: a threshold is set and measured on Monte Carlo")
        if not self.data.simulated:
            idle = [f"data.events.{name}" for name in CLASSES if name == EAS or self.data.files(name)]
            refuse_unused(config, "threshold", [*idle, "per_eas"], "with files, which are read whole")
        else:
            refuse_unused(config, "threshold", ["exclude"], "on simulated events")
        if not self.to_simulate:
            refuse_unused(config, "threshold", ["seed", "simulation"], "on events from files")
        if self.suppression and EAS not in self.classes:
            raise UserError(f"setting a threshold needs data.{EAS}; suppression=null measures the model's own")
        if not self.classes:
            raise UserError("there are no events to measure on; give data.eas, data.nu_atm or another class")
