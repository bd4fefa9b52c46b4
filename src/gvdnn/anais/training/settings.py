"""`conf/stages/anais.yaml`, typed."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from gvdnn.anais.forests.adaboost import AdaBoost
from gvdnn.anais.forests.xgb import XGBoost
from gvdnn.anais.inputs.reading import Input
from gvdnn.anais.simulation.simulator import Run, Simulator
from gvdnn.anais.training.old_cuts import OldCuts
from gvdnn.anais.training.physics import Physics
from gvdnn.anais.training.populations import PopulationSettings
from gvdnn.anais.waveforms.calibration import LightYield, Photoelectron
from gvdnn.anais.waveforms.pulses import PulseSettings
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
