"""The models that a job builds on: an upstream one for its hits, and one to start its weights from."""

from typing import Any

from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import first_difference
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.models import Network
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.kinds import NOISE_FILTER, in_cascade_order
from gvdnn.pipeline.stage import Stage, load_stages
from gvdnn.training.plans import Plan
from gvdnn.training.settings import Training

# What a stage may choose for itself around an encoder that it takes from another stage.
OWN_CHOICES: dict[str, Any] = {
    "gate": True,
    "pooling": True,
    "head": True,
    "embedding": {"best_hits", "screen", "max_charge"},
}


def upstream_stages(training: Training, first: Plan) -> dict[str, Stage]:
    """Return the upstream model's stages before the first that is trained. They are copied into the new model."""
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
    return stages


def starting_stages(training: Training, plans: list[Plan]) -> dict[str, Stage]:
    """Return, for each stage to train, the one that it starts from. That may be of another detector."""
    if not (folder := training.init.model):
        return {}
    stages, starts = load_stages(folder), {}
    with naming_file(folder):
        for plan in plans:
            if not (start := stages.get(wanted := training.init.stage or plan.name)):
                raise UserError(f"has no {wanted} to start from; it has {', '.join(stages)}")
            _refuse_other_shape(start, plan.name, plan.recipe.architecture)
            if training.init.freeze == "all" and not (plan.recipe.architecture.gate and wanted == plan.name):
                raise UserError(
                    f"init.freeze=all leaves nothing of {plan.name} to train: it adds a gate to a first stage"
                )
            starts[plan.name] = start
    return starts


def start_from(network: Network, name: str, start: Stage, freeze: bool | str) -> None:
    """The same stage gives all its weights but its gate's, which are quickly learnt, and another one its encoder."""
    if start.card.stage == name:
        weights = {key: tensor for key, tensor in start.network.state_dict().items() if not key.startswith("gate.")}
        network.load_state_dict(weights, strict=False)
    else:
        network.encoder.load_state_dict(start.network.encoder.state_dict(), strict=False)  # but for `OWN_CHOICES`
    network.requires_grad_(freeze != "all")
    network.encoder.requires_grad_(not freeze)
    if network.gate:
        network.gate.requires_grad_(True)


def _refuse_other_shape(start: Stage, name: str, wanted: Architecture) -> None:
    free: dict[str, Any] = {"gate": True} if start.card.stage == name else OWN_CHOICES
    if change := first_difference(start.card.architecture.model_dump(exclude=free), wanted.model_dump(exclude=free)):
        raise UserError(f"its {start.card.stage} has another shape than encoder.{name}: {change}")
