"""The models that a job builds on: an upstream one for its hits, and one to start its weights from."""

from dataclasses import replace
from typing import Any

from gvdnn.core.config import defaults_of
from gvdnn.core.console import say
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import first_difference
from gvdnn.networks.models import Network
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.kinds import NOISE_FILTER, RECONSTRUCTION, in_cascade_order
from gvdnn.pipeline.stage import Stage, load_stages
from gvdnn.training.plans import Plan
from gvdnn.training.settings import Training

# What a stage may choose anew when it starts from the same stage, and when it takes the encoder of another.
ADDITIONS: dict[str, Any] = {"gate": True, "veto": True, "doubtful_hits": True, "embedding": {"best_hits"}}
OWN_CHOICES: dict[str, Any] = ADDITIONS | {
    "pooling": True,
    "head": True,
    "embedding": {"best_hits", "screen", "max_charge"},
}
SIZES = ("width", "layers", "heads", "feed_forward")


def upstream_stages(training: Training, first: Plan) -> dict[str, Stage]:
    """Return the upstream model's stages that are copied into the new one: those that need none that is trained."""
    if not training.upstream:
        return {}
    loaded = load_stages(training.upstream)
    order = in_cascade_order([*loaded, first.name])
    stages = {name: loaded[name] for name in order[: order.index(first.name)]}
    with naming_file(training.upstream):
        if first.kind.filtered and NOISE_FILTER not in stages:
            raise UserError(f"the upstream model has no {NOISE_FILTER}")
        if not stages:
            raise UserError(f"the upstream model has no stage that comes before {first.name}")
        Pipeline(stages).refuse_other(training.reader().known_detector())
    if first.kind.filtered:
        later = [loaded[name] for name in order[order.index(first.name) + 1 :]]
        stages |= {stage.card.stage: stage for stage in later if first.name not in stage.card.trained_on.follows}
    return stages


def starting_stages(training: Training, plans: list[Plan]) -> dict[str, Stage]:
    """Return, for each stage to train, the one that it starts from. That may be of another detector."""
    if not (folder := training.init.model):
        return {}
    stages, starts = load_stages(folder), {}
    with naming_file(folder):
        for plan in plans:
            if not (start := stages.get(wanted := training.init.stage or plan.name)):
                if wanted == RECONSTRUCTION and training.stage == "all" and not training.init.stage:
                    say(f"{folder} has no {wanted}, so that stage starts from random weights.")
                    continue
                raise UserError(f"has no {wanted} to start from; it has {', '.join(stages)}")
            if training.init.freeze == "all" and not (plan.recipe.architecture.gate and wanted == plan.name):
                raise UserError(
                    f"init.freeze=all leaves nothing of {plan.name} to train: it adds a gate to a first stage"
                )
            starts[plan.name] = start
    return starts


def shaped_like(start: Stage, plan: Plan, training: Training) -> Plan:
    """Return the plan with the sizes of the network that it starts from, unless it asks for other than the default."""
    given, own, is_same_stage = start.card.architecture, plan.recipe.architecture, start.card.stage == plan.name
    default = defaults_of("train")["encoder"].get(plan.name, {}).get("architecture", {})
    sizes = {size: getattr(given, size) for size in SIZES if getattr(own, size) == default.get(size)}
    wanted, free = own.model_copy(update=sizes), ADDITIONS if is_same_stage else OWN_CHOICES
    if change := first_difference(given.model_dump(exclude=free), wanted.model_dump(exclude=free)):
        raise UserError(
            f"{training.init.model}: its {start.card.stage} has another shape than encoder.{plan.name}: {change}"
        )
    if wanted != own:
        listed = ", ".join(f"{size}={value}" for size, value in sizes.items() if value != getattr(own, size))
        say(f"{plan.name} takes the sizes of the network that it starts from: {listed}.")
    return replace(plan, recipe=plan.recipe.model_copy(update={"architecture": wanted}))


def start_from(network: Network, name: str, start: Stage, freeze: bool | str) -> None:
    """The same stage gives all its weights but the cuts that are set after training, and another one its encoder."""
    if start.card.stage == name:
        has_same_gate = network.gate and network.gate.shape == start.card.architecture.gate
        anew = ("veto.cut", "gate.cut" if has_same_gate else "gate.")
        weights = {key: tensor for key, tensor in start.network.state_dict().items() if not key.startswith(anew)}
        network.load_state_dict(weights, strict=False)
    else:
        network.encoder.load_state_dict(start.network.encoder.state_dict(), strict=False)  # but for `OWN_CHOICES`
    network.requires_grad_(freeze != "all")
    network.encoder.requires_grad_(not freeze)
    if network.gate:
        network.gate.requires_grad_(True)
