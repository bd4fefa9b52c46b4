"""`conf/stages/anais.yaml`, typed."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from gvdnn.anais.forests.adaboost import AdaBoost
from gvdnn.anais.forests.xgb import XGBoost
from gvdnn.anais.inputs.settings import Input
from gvdnn.anais.modules import ByModule, must_be
from gvdnn.anais.simulation.simulator import Run, Simulator
from gvdnn.anais.training.baselines import Baseline, OldCuts
from gvdnn.anais.training.physics import Physics
from gvdnn.anais.training.populations import PopulationSettings
from gvdnn.anais.waveforms.calibration import LightYield, Pair
from gvdnn.anais.waveforms.gains import Periods
from gvdnn.anais.waveforms.pulses import PulseSettings
from gvdnn.core.config import compose
from gvdnn.core.settings import Settings

Efficiency = Annotated[float, Field(gt=0, le=1)]


class Stage(Settings):
    classifier: Literal["xgboost", "adaboost"]
    features: Literal["all", "paper"]
    live_days: ByModule | None
    blank_module: NonNegativeInt | None
    light_yield: LightYield
    photoelectron: Annotated[Literal["measure"] | Pair, must_be("measure, or two charges in mV ns like [38,41]")]
    periods: Periods
    simulated_events: dict[Run, PositiveInt]
    simulator: Simulator
    input: Input
    pulses: PulseSettings
    populations: PopulationSettings
    xgboost: XGBoost
    adaboost: AdaBoost
    muon_veto: NonNegativeFloat
    efficiency: Annotated[
        Efficiency | Annotated[list[tuple[float, Efficiency]], Field(min_length=1)] | None,
        must_be("a fraction, or points like [[1,0.5],[2,0.95]] of keV and fraction"),
    ]
    old_cuts: OldCuts
    baseline: Baseline
    physics: Physics

    @classmethod
    def default(cls) -> Self:
        return cls.parse(compose("train", [])["stages"]["anais"])

    @model_validator(mode="after")
    def _training_range_is_binned(self) -> Self:
        if not set(self.populations.neutron_energy) <= set(self.physics.bins):
            raise ValueError("both ends of populations.neutron_energy must be among physics.bins")
        return self
