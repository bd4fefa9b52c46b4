"""From hits to tokens. Both embeddings work in float32 under autocast too: bfloat16 steps by 16 ns."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gvdnn.networks import geometry
from gvdnn.networks.architecture import LightconeInput, LinearInput

IGNORED = -1e4  # as a log-weight. It is finite, so that attention over nothing but padding gives no NaN.
PAIRS_AT_ONCE = 1 << 20  # bounds the memory that one very long event takes


class Tokens(NamedTuple):
    values: Tensor  # (events, length, width)
    log_weight: Tensor  # (events, length): 0 for a hit that counts in full, IGNORED for padding
    pair_bias: Tensor | None  # (events, heads, length, length)


def _log_weight(weight: Tensor) -> Tensor:
    return weight.log().clamp(min=IGNORED)


class LinearEmbedding(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, settings: LinearInput, width: int) -> None:
        super().__init__()
        self.settings = settings
        self.linear = nn.Linear(5, width)
        self.register_buffer("mean", torch.tensor(settings.mean), persistent=False)
        self.register_buffer("spread", torch.tensor(settings.spread), persistent=False)

    def forward(self, hits: Tensor, mask: Tensor) -> Tokens:
        if self.settings.max_charge:
            hits = torch.cat([hits[..., :1].clamp(max=self.settings.max_charge), hits[..., 1:]], dim=-1)
        values = self.linear((hits - self.mean) / self.spread)
        if self.settings.time_order:
            _, length, width = values.shape
            dimension = torch.arange(width, device=hits.device)
            frequency = 10_000 ** (-2 * (dimension // 2) / width)
            phase = torch.arange(length, device=hits.device)[:, None] * frequency + dimension % 2 * math.pi / 2
            values = values + phase.sin()
        return Tokens(values, _log_weight(mask.float()), None)


class LightconeEmbedding(nn.Module):
    """It sees no absolute time, so false hits far from the event, which shift its centred times, change nothing."""

    scale: Tensor

    def __init__(self, settings: LightconeInput, width: int, heads: int) -> None:
        super().__init__()
        self.best_hits = settings.best_hits
        n_features = geometry.N_COINCIDENCE_FEATURES + 6 + 4
        self.hit = nn.Sequential(nn.Linear(n_features, width), nn.GELU(), nn.Linear(width, width))
        self.pair_in = nn.Linear(geometry.N_PAIR_FEATURES, settings.pair_width)
        self.pair_out = nn.Linear(settings.pair_width, heads, bias=False)
        self.register_buffer("scale", torch.tensor([40.0, 40.0, 150.0]), persistent=False)  # m

    def forward(self, hits: Tensor, mask: Tensor) -> Tokens:
        coincident = geometry.coincidences(hits, mask)
        rank = geometry.prominence(hits, mask, coincident)
        neighbourhood, weight = coincident.flatten(1, 2).mT, mask.float()
        if self.best_hits and mask.shape[1] > self.best_hits:
            ranked, order = rank.sort(dim=1, descending=True, stable=True)
            best = order[:, : self.best_hits]
            hits, neighbourhood = (v.take_along_dim(best[..., None], dim=1) for v in (hits, neighbourhood))
            rank, runner_up = ranked[:, : self.best_hits], ranked[:, self.best_hits, None]
            # A hit fades out as the first one left out draws level, so a swap between the two changes nothing.
            weight = ((rank - runner_up) / 0.05).clamp(1e-9, 1) * weight.gather(1, best)
        charge = (hits[..., :1].clamp(max=100) + 0.1).log()
        features = [neighbourhood, geometry.from_anchor(hits, rank), charge, hits[..., 2:] / self.scale]
        rows = hits.split(max(1, PAIRS_AT_ONCE // hits.shape[1]), dim=1)
        biases = [self._pair_bias(queries, hits) for queries in rows]
        bias = torch.cat(biases, dim=2) if len(biases) > 1 else biases[0]
        return Tokens(self.hit(torch.cat(features, dim=-1)), _log_weight(weight), bias)

    def _pair_bias(self, queries: Tensor, keys: Tensor) -> Tensor:
        """A two-layer perceptron, with the pairs in the last dimension: that is the layout attention needs."""
        features = geometry.pair_features(queries, keys)
        first, second = (layer.weight.expand(len(keys), -1, -1) for layer in (self.pair_in, self.pair_out))
        hidden = torch.baddbmm(self.pair_in.bias[:, None], first, features.flatten(2)).relu_()
        return second.bmm(hidden).unflatten(2, features.shape[2:])
