"""The two kinds of network: one scores events, the other hits."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gvdnn.networks.architecture import Architecture
from gvdnn.networks.encoder import ACTIVATIONS, Encoder
from gvdnn.networks.ragged import Piece, Ragged

T_RES_SCALE = 26.2  # ns, the spread by which the paper standardises residuals


def perceptron(widths: Sequence[int], activation: type[nn.Module]) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


class Output(NamedTuple):
    latent: Tensor  # (events, width), which domain adaptation looks at
    scores: Tensor  # (events,) logits, or (hits, 2): the logit, and |t_res| in ns


class Network(nn.Module):
    """An encoder and a head. The head works in float32 under autocast too: far tails need the digits."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = Encoder(architecture)

    def forward(self, events: Ragged) -> Output:
        latent = events.hits.new_empty(len(events.offsets) - 1, self.architecture.width)
        scores = self.blank_scores(events)
        for piece in events.pieces(self.architecture.best_hits):
            tokens, pooled = self.encoder(piece.hits, piece.mask)
            latent[piece.events] = pooled
            with torch.autocast(pooled.device.type, enabled=False):
                self.fill_scores(scores, piece, tokens, pooled)
        return Output(latent, scores)

    def blank_scores(self, events: Ragged) -> Tensor:
        raise NotImplementedError

    def fill_scores(self, scores: Tensor, piece: Piece, tokens: Tensor, pooled: Tensor) -> None:
        raise NotImplementedError


class EventClassifier(Network):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        widths = (architecture.width, *architecture.head, 1)
        self.head = nn.Sequential(nn.LayerNorm(widths[0]), perceptron(widths, ACTIVATIONS[architecture.activation]))

    def blank_scores(self, events: Ragged) -> Tensor:
        return events.hits.new_empty(len(events.offsets) - 1)

    def fill_scores(self, scores: Tensor, piece: Piece, tokens: Tensor, pooled: Tensor) -> None:
        scores[piece.events] = self.head(pooled)[:, 0]


class HitClassifier(Network):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.classes = nn.Linear(architecture.width, 2)  # noise, signal
        self.t_res = perceptron((architecture.width, *architecture.head, 1), nn.GELU)

    def blank_scores(self, events: Ragged) -> Tensor:
        return events.hits.new_empty(len(events.hits), 2)

    def fill_scores(self, scores: Tensor, piece: Piece, tokens: Tensor, pooled: Tensor) -> None:
        logit = self.classes(tokens).diff(dim=-1)  # its sigmoid is the pair's softmax
        t_res = T_RES_SCALE * nn.functional.softplus(self.t_res(tokens))
        scores[piece.index[piece.mask]] = torch.cat([logit, t_res], dim=-1)[piece.mask]
