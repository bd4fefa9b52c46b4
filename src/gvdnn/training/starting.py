"""The models that a run builds on: an upstream one for its hits, and one to start its weights from."""

from typing import Any

from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import first_difference
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.models import Network
from gvdnn.pipeline.card import StageName
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.stage import Stage, load_stages
from gvdnn.training.settings import Training

# What a stage may choose for itself around an encoder that it takes from another stage.
OWN_CHOICES: dict[str, Any] = {"pooling": True, "head": True, "embedding": {"best_hits", "screen", "max_charge"}}


def upstream_stages(training: Training) -> dict[StageName, Stage]:
    """The earlier stages of the upstream model. They are copied, so that the new model is whole."""
    if not training.upstream:
        return {}
    stages = load_stages(training.upstream)
    stages.pop("nu_selection", None)
    if "noise_filter" not in stages:
        raise UserError(f"{training.upstream}: the upstream model has no noise_filter")
    with naming_file(training.upstream):
        Pipeline(stages).refuse_other(training.reader().known_detector())
    return stages


def starting_stages(training: Training, names: list[StageName]) -> dict[StageName, Stage]:
    """For each stage to train, the one that it starts from. It may be of another detector: that is fine-tuning."""
    if not (folder := training.init.model):
        return {}
    stages, starts = load_stages(folder), {}
    with naming_file(folder):
        for name in names:
            if not (start := stages.get(training.init.stage or name)):
                raise UserError(f"has no {training.init.stage or name} to start from; it has {', '.join(stages)}")
            _refuse_other_shape(start, name, training.encoder[name].architecture)
            starts[name] = start
    return starts


def start_from(network: Network, name: StageName, start: Stage) -> None:
    """The same stage gives all its weights, and another one its encoder."""
    if start.card.stage == name:
        network.load_state_dict(start.network.state_dict())
    else:
        network.encoder.load_state_dict(start.network.encoder.state_dict(), strict=False)  # but for `OWN_CHOICES`


def _refuse_other_shape(start: Stage, name: StageName, wanted: Architecture) -> None:
    free = None if start.card.stage == name else OWN_CHOICES
    if change := first_difference(start.card.architecture.model_dump(exclude=free), wanted.model_dump(exclude=free)):
        raise UserError(f"its {start.card.stage} has another shape than encoder.{name}: {change}")
