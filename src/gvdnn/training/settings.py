"""The settings of `gvdnn.train`. `conf/` says what each one means."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from gvdnn.core.settings import Settings
from gvdnn.core.tracking import Tracking
from gvdnn.events.selection import Selection
from gvdnn.io.reading import Reading
from gvdnn.networks.architecture import Architecture, LightconeInput
from gvdnn.pipeline.card import StageName
from gvdnn.samples.settings import ClassName, Data
from gvdnn.simulation.settings import Simulation

Fraction = Annotated[float, Field(gt=0, lt=1)]
SelectionName = Annotated[str, AfterValidator(lambda name: str(Selection.named(name)))]


def _without_zeros(mixture: dict[ClassName, float]) -> dict[ClassName, float]:
    if not any(mixture.values()):
        raise ValueError("at least one class needs a share above 0")
    return {name: share for name, share in mixture.items() if share}


Mixture = Annotated[dict[ClassName, NonNegativeFloat], AfterValidator(_without_zeros)]


class Augmentation(Settings):
    sigma: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]
    rotate: bool


class Adaptation(Settings):
    max_lambda: NonNegativeFloat
    weight: NonNegativeFloat
    mixture: Mixture


class StageSettings(Settings):
    events: PositiveInt
    mixture: Mixture
    weighted: bool
    augmentation: Augmentation
    da: Adaptation
    selection: SelectionName


class EventStageSettings(StageSettings):
    focal_gamma: NonNegativeFloat
    min_true_hits: NonNegativeInt

    @model_validator(mode="after")
    def _has_both_sides(self) -> Self:
        if "eas" not in self.mixture or len(self.mixture) < 2:
            raise ValueError("the mixture needs eas and a class of neutrinos")
        return self


class EasSuppressionSettings(EventStageSettings):
    recall: Fraction


class NoiseFilterSettings(StageSettings):
    t_res_weight: NonNegativeFloat
    t_res_knee: PositiveFloat
    threshold: Fraction


class NuSelectionSettings(EventStageSettings):
    min_hits: PositiveInt
    suppression: float = Field(gt=1)

    @model_validator(mode="after")
    def _candidates_are_scored(self) -> Self:
        if Selection.named(self.selection).hits < self.min_hits:
            raise ValueError(f"the selection {self.selection} asks for fewer hits than min_hits={self.min_hits}")
        return self


class Stages(Settings):
    eas_suppression: EasSuppressionSettings
    noise_filter: NoiseFilterSettings
    nu_selection: NuSelectionSettings
    anais: Any  # checked when it is the stage that runs


class OptimizerSettings(Settings):
    kind: Literal["adamw", "muon"]
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    warmup: float = Field(ge=0, lt=1)
    decay: bool
    max_gradient_norm: PositiveFloat | None


class SideTasks(Settings):
    """Weights of what an event stage learns besides its label."""

    direction: NonNegativeFloat
    hits: NonNegativeFloat


class Recipe(Settings):
    """One stage's block of an encoder file."""

    architecture: Architecture
    optimizer: OptimizerSettings
    batch_size: int = Field(ge=4)
    faint_share: float = Field(gt=0, le=1)
    side_tasks: SideTasks | None
    domain_batch_size: PositiveInt
    domain_classifier: tuple[PositiveInt, ...]


class SharedAdaptation(Settings):
    max_lambda: NonNegativeFloat | None
    min_clustered_hits: NonNegativeInt


class TrainerSettings(Settings):
    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    devices: PositiveInt
    precision: Literal["32-true", "bf16-mixed"]
    max_steps: PositiveInt | None
    validations: PositiveInt
    validation_events: PositiveInt
    checkpoint_every: PositiveInt
    log_every_n_steps: PositiveInt


class Start(Settings):
    model: Path | None
    stage: StageName | None
    freeze: bool


class Training(Reading):
    stage: Literal["eas_suppression", "noise_filter", "nu_selection", "all", "anais"]
    upstream: Path | None
    calibration: Path | None
    init: Start
    seed: int = Field(ge=0, lt=2**32)
    cache: Path
    data: Data
    simulation: Simulation
    stages: Stages
    encoder: dict[StageName, Recipe]
    da: SharedAdaptation
    trainer: TrainerSettings
    logger: Tracking

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.encoder["noise_filter"].architecture.pooling == "attention":
            raise ValueError("encoder.noise_filter cannot have attention pooling: its task would not train that")
        if not self.init.model and (self.init.stage or self.init.freeze):
            raise ValueError("init.stage and init.freeze need init.model")
        for name, recipe in self.encoder.items():
            embedding, of_hits = recipe.architecture.embedding, name == "noise_filter"
            # A screen learns from the labels of hits, and scores those that attention leaves out.
            if isinstance(embedding, LightconeInput) and (embedding.screen is not None) != of_hits:
                raise ValueError(f"encoder.{name} {'needs a' if of_hits else 'cannot have a'} screen")
            if recipe.side_tasks and of_hits:
                raise ValueError(f"encoder.{name} cannot have side_tasks")
        if self.upstream and self.stage != "nu_selection":
            raise ValueError("upstream= goes with stage=nu_selection only")
        return self

    def of_stage(self, name: StageName) -> StageSettings:
        """A stage's settings, with the top-level lambda in place of its own where one is given."""
        settings: StageSettings = getattr(self.stages, name)
        if self.da.max_lambda is None:
            return settings
        return settings.model_copy(update={"da": settings.da.model_copy(update={"max_lambda": self.da.max_lambda})})

    def steps(self, name: StageName, n_ranks: int = 1) -> int:
        return self.trainer.max_steps or -(-self.of_stage(name).events // (n_ranks * self.encoder[name].batch_size))
