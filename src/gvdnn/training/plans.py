"""Which stages a job trains, and how."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any, Self

from gvdnn.core import ranks
from gvdnn.core.console import say
from gvdnn.core.errors import UserError
from gvdnn.pipeline.kinds import NOISE_FILTER, RECONSTRUCTION, STAGE_KINDS, StageKind, in_cascade_order
from gvdnn.samples.classes import EXTRA_BACKGROUNDS
from gvdnn.training.settings import Recipe, StageSettings, Training
from gvdnn.training.stages import MODULES
from gvdnn.training.stages.base import StageModule


@dataclass(frozen=True)
class Plan:
    name: str
    settings: StageSettings
    recipe: Recipe
    steps: int  # of the optimiser

    @property
    def kind(self) -> StageKind:
        return STAGE_KINDS[self.name]

    def restricted_to(self, samples: Container[str]) -> Self:
        """Return the plan without the extra backgrounds that are not among `samples`."""

        def restricted(mixture: dict[str, float]) -> dict[str, float]:
            return {name: share for name, share in mixture.items() if name in samples or name not in EXTRA_BACKGROUNDS}

        values = self.settings.model_dump()
        values["mixture"], values["da"]["mixture"] = (
            restricted(self.settings.mixture),
            restricted(self.settings.da.mixture),
        )
        return replace(self, settings=self.settings.parse(values, f"stages.{self.name}"))

    def new_module(self) -> StageModule[Any]:
        return MODULES[self.name](self.settings, self.recipe, self.steps)


def plan_of(training: Training, name: str, on_gpu: bool = False) -> Plan:
    """Check one stage's settings. A top-level lambda takes the place of its own."""
    module_type, trainer = MODULES[name], training.trainer
    if not training.stages.get(name) or name not in training.encoder:
        raise UserError(f"the stage {name} needs the blocks stages.{name} and encoder.{name}")
    settings, recipe = module_type.settings_type.parse(training.stages[name], f"stages.{name}"), training.encoder[name]
    if training.da.max_lambda is not None:
        adaptation = settings.da.model_copy(update={"max_lambda": training.da.max_lambda})
        settings = settings.model_copy(update={"da": adaptation})
    if settings.mining and settings.mining.inclined and not training.data.simulated:
        raise UserError(f"stages.{name}.mining.inclined draws from the simulator, so it does not go with your files")
    if on_gpu:
        recipe = recipe.for_gpu()
    module_type.check(settings, recipe)
    events_per_step = ranks.count() * trainer.accumulate_grad_batches * recipe.batch_size
    return Plan(name, settings, recipe, trainer.max_steps or -(-settings.events // events_per_step))


def plans_of(training: Training, on_gpu: bool = False) -> list[Plan]:
    """Return the stages to train, in order. The settings of the others are checked too."""
    configured = in_cascade_order({*training.stages, *training.encoder} - {"anais"})
    if training.stage != RECONSTRUCTION and not (
        training.stages.get(RECONSTRUCTION) and RECONSTRUCTION in training.encoder
    ):
        configured = [name for name in configured if name != RECONSTRUCTION]  # a model can do without directions
    plans = {name: plan_of(training, name, on_gpu) for name in configured}
    if training.stage == "all":
        return list(plans.values())
    plan = plans[training.stage]
    if plan.kind.filtered and not training.upstream:
        say(f"{plan.name} needs a noise filter and no upstream= model is given, so {NOISE_FILTER} is trained first.")
        return [plans[NOISE_FILTER], plan]
    return [plan]
