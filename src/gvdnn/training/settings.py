"""The settings of `gvdnn.train`. `conf/` says what each one means, and a stage's own stand in its file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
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
from gvdnn.networks.architecture import Architecture
from gvdnn.samples.settings import ClassName, Sampling
from gvdnn.training.distorting import RandomDistortions

Probability = Annotated[float, Field(gt=0, lt=1)]
SelectionName = Annotated[str, AfterValidator(lambda name: str(Selection.named(name)))]

_BY_STEPS = "a stage is one epoch of steps, over which its rate and lambda are scheduled; set trainer.max_steps"
_OWN_PROCESSES = "gvdnn starts its processes itself, which a sweep needs; set trainer.devices, or use torchrun"
_BEST_WEIGHTS = "validation and its checkpoints choose the weights that are kept; set trainer.validations"
REFUSED_ARGUMENTS = {  # of Lightning's Trainer, each with its reason
    **dict.fromkeys(("max_epochs", "min_epochs", "limit_train_batches", "overfit_batches", "fast_dev_run"), _BY_STEPS),
    **dict.fromkeys(("strategy", "num_nodes", "plugins", "use_distributed_sampler"), _OWN_PROCESSES),
    **dict.fromkeys(("enable_checkpointing", "barebones", "check_val_every_n_epoch"), _BEST_WEIGHTS),
    "callbacks": "callbacks are a group of their own, as in +callbacks.<name>._target_=<its class>",
    "logger": "loggers are a group of their own, as in +logger.<name>._target_=<its class>",
}


def _without_zeros(mixture: dict[str, float]) -> dict[str, float]:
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


class Mining(Settings):
    events: NonNegativeInt
    inclined: NonNegativeInt
    noise: NonNegativeInt | None
    share: PositiveFloat


class StageSettings(Settings):
    """What every stage has under `stages.<name>`."""

    events: PositiveInt
    mixture: Mixture
    weighted: bool
    augmentation: Augmentation
    da: Adaptation
    selection: SelectionName
    min_hits: PositiveInt = 1  # only a stage behind the noise filter can ask for more
    mining: Mining | None = None  # and only such a stage can mine


class OptimizerSettings(Settings):
    kind: Literal["adamw", "muon"]
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    warmup: float = Field(ge=0, lt=1)
    decay: bool
    max_gradient_norm: PositiveFloat | None


class SideTasks(Settings):
    """The weights of what an event stage learns besides its label."""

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
    gpu_batch_factor: PositiveInt = Field(1, exclude=True)  # a card holds the sizes and the rate that were used

    def for_gpu(self) -> Self:
        """Return the recipe with larger batches. They take fewer steps, so the rate rises as their root."""
        factor = self.gpu_batch_factor
        sizes = {"batch_size": factor * self.batch_size, "domain_batch_size": factor * self.domain_batch_size}
        optimizer = self.optimizer.model_copy(update={"lr": factor**0.5 * self.optimizer.lr})
        return self.model_copy(update=sizes | {"optimizer": optimizer, "gpu_batch_factor": 1})


class SharedAdaptation(Settings):
    max_lambda: NonNegativeFloat | None
    min_clustered_hits: NonNegativeInt


class TrainerSettings(Settings):
    """Any key that is not a field here is an argument of Lightning's Trainer."""

    model_config = ConfigDict(extra="allow")

    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    devices: PositiveInt
    precision: Literal["32-true", "32", 32, "bf16-mixed", "16-mixed"]  # the geometry needs float32 inputs
    max_steps: PositiveInt | None
    validations: PositiveInt
    validation_events: PositiveInt
    checkpoint_every: PositiveInt
    log_every_n_steps: PositiveInt
    accumulate_grad_batches: PositiveInt = 1

    @model_validator(mode="after")
    def _keeps_our_promises(self) -> Self:
        if refused := [name for name in self.model_extra or {} if name in REFUSED_ARGUMENTS]:
            raise ValueError(f"{refused[0]} cannot be set, because {REFUSED_ARGUMENTS[refused[0]]}")
        if getattr(self, "limit_val_batches", 1) == 0:
            raise ValueError(f"limit_val_batches cannot be 0, because {_BEST_WEIGHTS}")
        return self


class Start(Settings):
    model: Path | None
    stage: str | None
    freeze: bool | Literal["all"]


class Training(Sampling):
    stage: str
    upstream: Path | None
    calibration: Path | None
    distort: RandomDistortions
    init: Start
    rank_by: Literal["loss", "agreement"]
    stages: dict[str, dict[str, Any] | None]  # each is checked by its stage
    encoder: dict[str, Recipe]
    da: SharedAdaptation
    trainer: TrainerSettings
    callbacks: dict[str, dict[str, Any] | None]
    logger: Tracking

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.stage not in ("all", *self.stages):
            raise ValueError(f"stage={self.stage}: not one of {', '.join(self.stages)} or all")
        if not self.init.model and (self.init.stage or self.init.freeze):
            raise ValueError("init.stage and init.freeze need init.model")
        if self.upstream and self.stage == "all":
            raise ValueError("upstream= gives the stages before one that is trained, so it does not go with stage=all")
        if lacking := [name for name, block in self.callbacks.items() if block and "_target_" not in block]:
            raise ValueError(f"callbacks.{lacking[0]} needs a _target_, which names its class")
        return self
