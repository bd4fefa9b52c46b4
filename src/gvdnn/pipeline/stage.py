"""One trained stage, and how a model folder stores it: `<stage>.json`, `<stage>.safetensors` and `<stage>.seen.npy`."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.torch
import torch

from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import atomic, write_json
from gvdnn.events.table import Array
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.models import EventClassifier, HitClassifier, Network
from gvdnn.pipeline.card import FORMAT_VERSION, STAGES, Card, StageName

PRETRAINED = Path(__file__).parents[1] / "pretrained"


def build_network(stage: StageName, architecture: Architecture) -> Network:
    return HitClassifier(architecture) if stage == "noise_filter" else EventClassifier(architecture)


def weights_hash(network: Network) -> str:
    """Of the tensors and not of their file, whose bytes may change with the library."""
    digest = hashlib.sha256()
    for name, tensor in sorted(network.state_dict().items()):
        digest.update(name.encode() + tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Stage:
    card: Card
    network: Network
    seen: Array | None  # the sorted keys of the events that shaped its weights or threshold; scoring needs none

    @property
    def identity(self) -> str:
        """What a later stage depends on: these weights, cut at this threshold."""
        return hashlib.sha256(f"{self.card.weights_sha256} {self.card.threshold.logit!r}".encode()).hexdigest()

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        weights = {name: tensor.cpu() for name, tensor in self.network.state_dict().items()}
        with atomic(folder / f"{self.card.stage}.safetensors") as partial:
            partial.write_bytes(safetensors.torch.save(weights))
        if self.seen is not None:
            with atomic(folder / f"{self.card.stage}.seen.npy") as partial, partial.open("wb") as file:
                np.save(file, self.seen)
        write_json(folder / f"{self.card.stage}.json", self.card.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path, name: StageName) -> Self:
        card_path, weights_path = folder / f"{name}.json", folder / f"{name}.safetensors"
        with naming_file(card_path):
            fields = json.loads(card_path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise UserError(f"has format version {fields['format_version']}, which needs a newer gvdnn")
            card = Card.parse(fields)
            if card.stage != name:
                raise UserError(f"is the card of {card.stage}")
        with torch.random.fork_rng(devices=[]):  # loading a model leaves the caller's random numbers alone
            network = build_network(name, card.architecture)
        with naming_file(weights_path):
            weights = safetensors.torch.load_file(weights_path)
            if {k: v.shape for k, v in weights.items()} != {k: v.shape for k, v in network.state_dict().items()}:
                raise UserError(f"the weights have another shape than the architecture in {card_path.name}")
            network.load_state_dict(weights)
            if weights_hash(network) != card.weights_sha256:
                raise UserError(f"these are not the weights that {card_path.name} describes")
        with naming_file(seen_path := folder / f"{name}.seen.npy"):
            seen = np.load(seen_path, mmap_mode="r") if seen_path.exists() else None
        return cls(card, network.eval(), seen)


def find_model(name: Path) -> Path:
    """A folder of the user's, or else, for `pretrained`, the model that ships with the package."""
    return PRETRAINED if str(name) == PRETRAINED.name and not name.exists() else name.expanduser()


def load_stages(folder: Path) -> dict[StageName, Stage]:
    """The stages of a model folder, checked to belong together. A training run's output stands for its model."""
    if not (folder := find_model(folder)).is_dir():
        raise UserError(f"{folder}: no such model folder")
    if (folder / "model").is_dir():
        folder = folder / "model"
    present = [name for name in STAGES if any(folder.glob(f"{name}.*"))]
    stages = {name: Stage.load(folder, name) for name in present}
    if not stages:
        raise UserError(f"{folder}: holds no model, that is, no card such as {STAGES[0]}.json")
    if len(detectors := {stage.card.detector.name for stage in stages.values()}) > 1:
        raise UserError(f"{folder}: its stages are for different detectors: {', '.join(sorted(detectors))}")
    if last := stages.get("nu_selection"):
        upstream = stages.get("noise_filter")
        if not upstream or upstream.identity != last.card.upstream_sha256:
            raise UserError(f"{folder}: nu_selection was trained behind another noise_filter than the one here")
    return stages
