"""`conf/stages/anais.yaml`, typed."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from gvdnn.anais.adaboost import AdaBoost
from gvdnn.anais.calibration import LightYield, Photoelectron
from gvdnn.anais.inputs import Input
from gvdnn.anais.old_cuts import OldCuts
from gvdnn.anais.physics import Physics
from gvdnn.anais.populations import PopulationSettings
from gvdnn.anais.pulses import PulseSettings
from gvdnn.anais.simulator import Run, Simulator
from gvdnn.anais.xgb import XGBoost
from gvdnn.core.settings import Settings


class Stage(Settings):
    classifier: Literal["xgboost", "adaboost"]
    features: Literal["all", "paper"]
    live_days: PositiveFloat | None
    light_yield: LightYield
    photoelectron: Photoelectron
    simulated_events: dict[Run, PositiveInt]
    simulator: Simulator
    input: Input
    pulses: PulseSettings
    populations: PopulationSettings
    xgboost: XGBoost
    adaboost: AdaBoost
    muon_veto: NonNegativeFloat
    old_cuts: OldCuts
    physics: Physics

    @model_validator(mode="after")
    def _training_range_is_binned(self) -> Self:
        if not set(self.populations.neutron_energy) <= set(self.physics.bins):
            raise ValueError("both ends of populations.neutron_energy must be among physics.bins")
        return self
