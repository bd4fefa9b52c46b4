"""One trained stage, and how a model folder stores it: `<stage>.json`, `<stage>.safetensors` and `<stage>.seen.npy`."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.torch
import torch

from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import atomic, write_json
from gvdnn.events.table import Array, Events
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.models import Network
from gvdnn.pipeline.card import FORMAT_VERSION, Card
from gvdnn.pipeline.folder import find_model, read_cards
from gvdnn.pipeline.kinds import NOISE_FILTER, STAGE_KINDS, StageKind, in_cascade_order
from gvdnn.pipeline.scores import score
from gvdnn.samples.seen import Seen


def build_network(stage: str, architecture: Architecture) -> Network:
    return STAGE_KINDS[stage].network(architecture)


def weights_hash(network: Network) -> str:
    """Hash the tensors, and not their file, whose bytes may change with the library."""
    digest = hashlib.sha256()
    for name, tensor in sorted(network.state_dict().items()):
        digest.update(name.encode() + tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def lowest_hit_logit(architecture: Architecture, noise_filter: Card) -> float:
    """Return the logit from which a stage behind the noise filter sees a hit."""
    if architecture.doubtful_hits is None:
        return noise_filter.threshold.logit
    return min(architecture.doubtful_hits, noise_filter.threshold.logit)


@dataclass(frozen=True)
class Stage:
    card: Card
    network: Network
    seen: Array | None  # the sorted keys of the events that shaped its weights or threshold; scoring needs none

    @property
    def kind(self) -> StageKind:
        return STAGE_KINDS[self.card.stage]

    @property
    def identity(self) -> str:
        """A hash of what a later stage depends on: these weights, cut at this threshold."""
        return hashlib.sha256(f"{self.card.weights_sha256} {self.card.threshold.logit!r}".encode()).hexdigest()

    def score(self, events: Events) -> Array:
        """Return (events or hits, outputs) scores for prepared events, none of them empty."""
        return score(self.network, events).reshape(-1, len(self.kind.outputs))

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        weights = {name: tensor.cpu() for name, tensor in self.network.state_dict().items()}
        with atomic(folder / f"{self.card.stage}.safetensors") as partial:
            partial.write_bytes(safetensors.torch.save(weights))
        if self.seen is not None:
            with atomic(folder / f"{self.card.stage}.seen.npy") as partial, partial.open("wb") as file:
                np.save(file, self.seen)
        fields = self.card.model_dump(mode="json") | {"format_version": FORMAT_VERSION}
        write_json(folder / f"{self.card.stage}.json", fields)

    @classmethod
    def load(cls, folder: Path, card: Card) -> Self:
        card_path, weights_path = folder / f"{card.stage}.json", folder / f"{card.stage}.safetensors"
        with naming_file(card_path), torch.random.fork_rng(devices=[]):  # the caller's random numbers are left alone
            network = build_network(card.stage, card.architecture)
        with naming_file(weights_path):
            weights = safetensors.torch.load_file(weights_path)
            if {k: v.shape for k, v in weights.items()} != {k: v.shape for k, v in network.state_dict().items()}:
                raise UserError(f"the weights have another shape than the architecture in {card_path.name}")
            network.load_state_dict(weights)
            if weights_hash(network) != card.weights_sha256:
                raise UserError(f"these are not the weights that {card_path.name} describes")
        with naming_file(seen_path := folder / f"{card.stage}.seen.npy"):
            seen = np.load(seen_path, mmap_mode="r") if seen_path.exists() else None
        return cls(card, network.eval(), seen)


def load_stages(name: Path) -> dict[str, Stage]:
    """Load the stages of a model in the cascade's order, and check that they belong together."""
    cards, folder = read_cards(name), find_model(name)
    loaded = {name: Stage.load(folder, card) for name, card in cards.items()}
    stages = {name: loaded[name] for name in in_cascade_order(loaded)}
    noise_filter = stages.get(NOISE_FILTER)
    for stage in stages.values():
        if stage.kind.filtered and (not noise_filter or noise_filter.identity != stage.card.upstream_sha256):
            raise UserError(f"{folder}: {stage.card.stage} was trained behind another noise_filter than the one here")
    return stages


def stages_before_filter(stages: Mapping[str, Stage]) -> list[Stage]:
    """Return the stages that can stop an event by its raw hits."""
    return [stage for stage in stages.values() if stage.kind.stops_as and not stage.kind.filtered]


def seen_by(stages: Collection[Stage]) -> Seen:
    """Return the events that have shaped any of these stages."""
    trained_on = [stage.card.trained_on for stage in stages]
    seeds = {seed for provenance in trained_on for seed in provenance.seen_seeds}
    every_form = all(provenance.every_key or provenance.simulated for provenance in trained_on)
    return Seen([stage.seen for stage in stages], seeds, every_form)
