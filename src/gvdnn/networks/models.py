"""The two kinds of network: one scores events, the other hits."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gvdnn.networks.architecture import Architecture
from gvdnn.networks.embeddings import Tokens
from gvdnn.networks.encoder import ACTIVATIONS, Encoded, Encoder
from gvdnn.networks.gate import Gate
from gvdnn.networks.ragged import Ragged
from gvdnn.networks.veto import Veto, lowered

T_RES_SCALE = 26.2  # ns, the spread by which the paper standardises residuals


def perceptron(widths: Sequence[int], activation: type[nn.Module]) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


class Output(NamedTuple):
    latent: Tensor  # (events, width), which domain adaptation looks at
    scores: Tensor  # (events or hits, outputs), the logit first; a single output may be (events or hits,)
    tokens: Tokens


class Network(nn.Module):
    """An encoder and a head. The head works in float32 under autocast too: far tails need the digits."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.encoder = Encoder(architecture)
        self.gate = Gate(architecture.gate) if architecture.gate else None  # scoring asks it first; `forward` does not

    def forward(self, events: Ragged) -> Output:
        encoded = self.encoder(events)
        with torch.autocast(encoded.latent.device.type, enabled=False):
            return Output(encoded.latent, self.scores(encoded), encoded.tokens)

    @abstractmethod
    def scores(self, encoded: Encoded) -> Tensor: ...


class EventClassifier(Network):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        widths = (architecture.width, *architecture.head, 1)
        self.head = nn.Sequential(nn.LayerNorm(widths[0]), perceptron(widths, ACTIVATIONS[architecture.activation]))
        self.veto = Veto(architecture.width) if architecture.veto else None

    def scores(self, encoded: Encoded) -> Tensor:
        logits: Tensor = self.head(encoded.latent)[:, 0]
        if not self.veto or self.training:
            return logits
        return lowered(logits, self.veto(encoded.latent).detach() - self.veto.cut)


class HitClassifier(Network):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.classes = nn.Linear(architecture.width, 2)  # noise, signal
        self.t_res = perceptron((architecture.width, *architecture.head, 1), nn.GELU)

    def scores(self, encoded: Encoded) -> Tensor:
        tokens, index, weight, screened, _ = encoded.tokens
        # The sigmoid of the two logits' difference is their softmax.
        raw = torch.cat([self.classes(tokens).diff(dim=1), self.t_res(tokens)], dim=1)
        if screened is not None:  # attention corrects the screen's guess, on the hits that reach it
            raw = screened.index_add(0, index, weight[:, None] * raw)
        return torch.stack([raw[:, 0], T_RES_SCALE * nn.functional.softplus(raw[:, 1])], dim=1)
