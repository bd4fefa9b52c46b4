"""From hits to tokens."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gvdnn.networks import geometry
from gvdnn.networks.architecture import LightconeInput, LinearInput
from gvdnn.networks.ragged import Ragged

PAIRS_AT_ONCE = 1 << 20  # bounds the memory that one very long event takes
# In simulated Baikal-GVD events, a hit's log-odds of being signal are close to slope * (rank - even). A screen
# learns what to add to that, and so prunes and filters from its first step.
FIRST_GUESS_SLOPE, FIRST_GUESS_EVEN = 1.8, 6.5


class Tokens(NamedTuple):
    """The hits that attention is to see. Most are noise, and leaving them out is what makes the encoder fast."""

    values: Tensor  # (attended, width)
    hit_index: Tensor  # (attended,) which hits they are, in rising order and at least one of each event
    weight: Tensor  # (attended,) in (0, 1]; it falls to 0 towards the cut, so that rounding cannot flip a score
    screened: Tensor | None  # (hits, 2) a screen's first guess at every hit's scores


class LinearEmbedding(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, settings: LinearInput, width: int) -> None:
        super().__init__()
        self.settings = settings
        self.linear = nn.Linear(5, width)
        self.register_buffer("mean", torch.tensor(settings.mean), persistent=False)
        self.register_buffer("spread", torch.tensor(settings.spread), persistent=False)

    def forward(self, events: Ragged) -> Tokens:
        hits = events.values
        index = torch.arange(len(hits), device=hits.device)
        if self.settings.max_charge:
            hits = torch.cat([hits[:, :1].clamp(max=self.settings.max_charge), hits[:, 1:]], dim=1)
        values = self.linear((hits - self.mean) / self.spread)
        if self.settings.time_order:
            place = index - events.offsets[:-1].repeat_interleave(events.offsets.diff())
            dimension = torch.arange(values.shape[1], device=hits.device)
            frequency = 10_000 ** (-2 * (dimension // 2) / values.shape[1])
            values = values + (place[:, None] * frequency + dimension % 2 * math.pi / 2).sin()
        return Tokens(values, index, torch.ones_like(hits[:, 0]), None)

    def relate(self, hits: Tensor, tokens: Tensor, log_weight: Tensor) -> tuple[Tensor, None]:
        return tokens, None


class LightconeEmbedding(nn.Module):
    """It sees no absolute time, so false hits far from the event, which shift its centred times, change nothing."""

    scale: Tensor

    def __init__(self, settings: LightconeInput, width: int, heads: int) -> None:
        super().__init__()
        self.settings = settings
        n_features = geometry.N_COINCIDENCE_FEATURES + geometry.N_ANCHOR_FEATURES + 4
        self.hit = nn.Sequential(nn.Linear(n_features, width), nn.GELU(), nn.Linear(width, width))
        if settings.screen is not None:
            self.screen = nn.Sequential(nn.Linear(n_features, width), nn.ReLU(), nn.Linear(width, 2))
        self.pair_in = nn.Linear(geometry.N_PAIR_FEATURES, settings.pair_width)
        self.pair_out = nn.Linear(settings.pair_width, heads, bias=False)
        self.matters = nn.Linear(width, 1, bias=False)
        self.pair_mean = nn.Linear(settings.pair_width, width)
        self.register_buffer("scale", torch.tensor([40.0, 40.0, 150.0]), persistent=False)  # m

    def forward(self, events: Ragged) -> Tokens:
        described = events.map(self._describe, all_pairs=False)
        weight, rank, features, screened = described[:, 0], described[:, 1:2], described[:, 2:], None
        if self.settings.screen is not None:
            screened = self.screen(features) + pad(FIRST_GUESS_SLOPE * (rank - FIRST_GUESS_EVEN), (0, 1))
            logit = screened[:, 0].detach()
            best = torch.segment_reduce(logit, "max", offsets=events.offsets)
            cut = (best - 1).clamp(max=self.settings.screen)  # an event's best hit always passes
            weight = (logit - cut.repeat_interleave(events.offsets.diff())).clamp(0, 1)
        index = (weight != 0).nonzero()[:, 0]
        return Tokens(self.hit(features[index]), index, weight[index], screened)

    def _describe(self, hits: Tensor, mask: Tensor) -> Tensor:
        """(events, length, 2 + features): each hit's weight, which is 0 outside the best, its rank and its features."""
        coincident = geometry.coincidences(hits, mask)
        rank = geometry.prominence(hits, mask, coincident)
        weight = torch.ones_like(rank)
        if (n_best := self.settings.best_hits) and mask.shape[1] > n_best:
            runner_up = rank.topk(n_best + 1, sorted=False).values.amin(1, keepdim=True)
            cut = runner_up.minimum(rank.amax(1, keepdim=True) - 0.05)  # or equal hits would all be left out
            weight = ((rank - cut) / 0.05).clamp(0, 1)
        charge = (hits[..., :1].clamp(max=100) + 0.1).log()
        features = coincident.flatten(1, 2).mT, geometry.from_anchor(hits, rank), charge, hits[..., 2:] / self.scale
        return torch.cat([weight[..., None], rank[..., None], *features], dim=-1)

    def relate(self, hits: Tensor, tokens: Tensor, log_weight: Tensor) -> tuple[Tensor, Tensor]:
        """Use each pair's geometry twice, for one padded piece.

        Attention can only weigh hits by it, so each token first gets its mean geometry to the hits that matter.
        The second result is what every layer adds to its attention: (events, heads, length, length).
        """
        matters = (self.matters(tokens)[..., 0] + log_weight).softmax(1)
        means, biases = [], []
        for queries in hits.split(max(1, PAIRS_AT_ONCE // hits.shape[1]), dim=1):
            features = geometry.pair_features(queries, hits)
            # With the pairs in the last dimension, the perceptron is two wide matrix products.
            hidden = torch.addmm(self.pair_in.bias[:, None], self.pair_in.weight, features.flatten(1)).relu_()
            biases.append((self.pair_out.weight @ hidden).view(-1, *features.shape[1:]).transpose(0, 1))
            means.append((hidden.view(-1, *features.shape[1:]) * matters[:, None]).sum(-1).permute(1, 2, 0))
        return tokens + self.pair_mean(torch.cat(means, dim=1)), torch.cat(biases, dim=2)
