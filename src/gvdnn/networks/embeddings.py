"""From hits to tokens."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gvdnn.core.registry import Registry
from gvdnn.networks import geometry
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.ragged import Ragged, gather, nonzero

# In simulated Baikal-GVD events, a hit's log-odds of being signal are close to slope * (rank - even). A screen
# learns what to add to that, and so prunes and filters from its first step.
FIRST_GUESS_SLOPE, FIRST_GUESS_EVEN = 1.8, 6.5
RAMP = 0.05  # of rank, over which the last of the best hits fades out
NO_RANK = -1e4


class Tokens(NamedTuple):
    """The hits that attention is to see. Most are noise, and leaving them out is what makes the encoder fast."""

    values: Tensor  # (attended, width)
    hit_index: Tensor  # (attended,) which hits they are, in rising order and at least one of each event
    weight: Tensor  # (attended,) in (0, 1]; it falls to 0 towards the cut, so that rounding cannot flip a score
    screened: Tensor | None  # (hits, 2) a screen's first guess at every hit's scores

    @classmethod
    def of_all(cls, values: Tensor) -> Self:
        """Let attention see every hit. `values` is (hits, width)."""
        return cls(values, torch.arange(values.shape[0], device=values.device), torch.ones_like(values[:, 0]), None)


class Pairs(NamedTuple):
    """What every layer knows of two hits' geometry."""

    values: Tensor  # (events, length, length, pair width), which attention averages as it does the tokens
    bias: Tensor  # (events, heads, length, length), which is added to attention


class Embedding(nn.Module):
    """The first part of an encoder. It works in float32, also under mixed precision."""

    pair_width = 0  # of what `relate` gives

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.settings: Any = architecture.embedding

    @abstractmethod
    def forward(self, events: Ragged) -> Tokens: ...

    def relate(self, hits: Tensor) -> Pairs | None:
        """Describe all pairs of hits in one padded piece, of shape (5, events, length), if this embedding does that."""
        return None


EMBEDDINGS = Registry[type[Embedding]]("embedding")
HIT_FEATURES = Registry[Callable[[Ragged], Tensor]]("hit feature")  # each gives one number for every hit


@EMBEDDINGS.register("linear")
class LinearEmbedding(Embedding):
    mean: Tensor
    spread: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        settings = self.settings
        self.linear = nn.Linear(5, architecture.width)
        self.register_buffer("mean", torch.tensor(settings.mean), persistent=False)
        self.register_buffer("spread", torch.tensor(settings.spread), persistent=False)

    def forward(self, events: Ragged) -> Tokens:
        hits = events.hits
        if self.settings.max_charge:
            hits = torch.cat([hits[:1].clamp(max=self.settings.max_charge), hits[1:]])
        values = self.linear((hits.T - self.mean) / self.spread)
        if self.settings.time_order:
            place = torch.arange(hits.shape[1], device=hits.device) - events.offsets[events.rows()]
            dimension = torch.arange(values.shape[1], device=hits.device)
            frequency = 10_000 ** (-2 * (dimension // 2) / values.shape[1])
            values = values + (place[:, None] * frequency + dimension % 2 * math.pi / 2).sin()
        return Tokens.of_all(values)


@EMBEDDINGS.register("lightcone")
class LightconeEmbedding(Embedding):
    """It sees no absolute time, so false hits far from the event, which shift its centred times, change nothing."""

    scale: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        settings, width, heads = self.settings, architecture.width, architecture.heads
        self.pair_width = settings.pair_width
        n_features = geometry.N_COINCIDENCE_FEATURES + geometry.N_ANCHOR_FEATURES + 4
        self.hit = nn.Sequential(nn.Linear(n_features, width), nn.GELU(), nn.Linear(width, width))
        if settings.screen is not None:
            self.screen = nn.Sequential(nn.Linear(n_features, width), nn.ReLU(), nn.Linear(width, 2))
        self.pair = nn.Linear(geometry.N_PAIR_FEATURES, settings.pair_width)
        self.pair_bias = nn.Parameter(0.1 * torch.randn(heads, settings.pair_width))
        self.register_buffer("scale", torch.tensor([[40.0], [40.0], [150.0]]), persistent=False)  # m

    def forward(self, events: Ragged) -> Tokens:
        hits, rows = events.hits, events.rows()
        coincident = torch.cat([geometry.coincidences(run) for run in events.runs(2 * geometry.NEIGHBOURS)], dim=2)
        rank = geometry.prominence(hits[0], coincident)
        anchor, top, cut = events.reduce(partial(self._survey, hits[1:].T.contiguous(), rank)).split([4, 1, 1], dim=1)
        weight = ((rank - cut[:, 0].index_select(0, rows)) / RAMP).clamp(0, 1)
        if self.settings.screen is None:
            index = nonzero(weight)
            features = self._features(hits[:, index], coincident[..., index], anchor[rows[index]])
            return Tokens(self.hit(features), index, weight[index], None)

        features = self._features(hits, coincident, anchor.index_select(0, rows))
        screened = self.screen(features) + pad(FIRST_GUESS_SLOPE * (rank[:, None] - FIRST_GUESS_EVEN), (0, 1))
        margin = screened[:, 0].detach() - self.settings.screen
        leading = rank - top[:, 0].index_select(0, rows) + 1  # an event's best hit always passes
        weight = weight * margin.maximum(leading).clamp(0, 1)
        index = nonzero(weight)
        return Tokens(self.hit(features[index]), index, weight[index], screened)

    def _survey(self, places: Tensor, ranks: Tensor, index: Tensor, mask: Tensor) -> Tensor:
        """(events, 6): the anchor's t, x, y, z, the highest rank, and the rank that the best hits exceed."""
        rank, n_best = ranks.take(index).where(mask, NO_RANK), self.settings.best_hits
        anchor = (rank.softmax(1)[:, None] @ gather(places, index))[:, 0]
        top = rank.amax(1, keepdim=True)
        runner_up = pad(rank, (0, n_best), value=NO_RANK).topk(n_best + 1, sorted=False).values.amin(1, keepdim=True)
        return torch.cat([anchor, top, runner_up.minimum(top - RAMP)], dim=1)  # or equal hits would all be left out

    def _features(self, hits: Tensor, coincident: Tensor, anchor: Tensor) -> Tensor:
        charge = (hits[:1].clamp(max=100) + 0.1).log()
        offset = geometry.from_anchor(hits[1:] - anchor.T)
        return torch.cat([coincident.flatten(0, 1), offset, charge, hits[2:] / self.scale]).T

    def relate(self, hits: Tensor) -> Pairs:
        features = geometry.pair_features(hits)
        values = self.pair(features.flatten(1).T).relu_()
        bias = (self.pair_bias @ values.T).unflatten(1, features.shape[1:]).transpose(0, 1)
        return Pairs(values.unflatten(0, features.shape[1:]), bias)


EMBEDDINGS.seal()
