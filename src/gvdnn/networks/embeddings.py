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
from gvdnn.networks.ragged import Ragged, gather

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
    events: Ragged | None = None  # with only these hits; an embedding that leaves some out takes it from `Ragged.where`

    @classmethod
    def of_all(cls, values: Tensor) -> Self:
        """Let attention see every hit. `values` is (hits, width)."""
        return cls(values, torch.arange(values.shape[0], device=values.device), torch.ones_like(values[:, 0]), None)


class Pairs(NamedTuple):
    """What every layer knows of two hits' geometry."""

    values: Tensor  # (rows * length, length, pair width), which attention averages as it does the tokens
    bias: Tensor  # (heads, rows, length, length), which is added to attention


class Embedding(nn.Module):
    """The first part of an encoder. It works in float32, also under mixed precision."""

    pair_width = 0  # of what `relate` gives

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.settings: Any = architecture.embedding

    @abstractmethod
    def forward(self, events: Ragged) -> Tokens: ...

    def relate(self, hits: Tensor) -> Pairs | None:
        """Describe all pairs of hits in the rows of a piece, (5, rows, length), if this embedding does that."""
        return None


EMBEDDINGS = Registry[type[Embedding]]("embedding")
HIT_FEATURES = Registry[Callable[[Ragged], Tensor]]("hit feature")  # each gives one number for every hit


@EMBEDDINGS.register("linear")
class LinearEmbedding(Embedding):
    mean: Tensor
    spread: Tensor
    frequency: Tensor
    phase: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        settings = self.settings
        self.linear = nn.Linear(5, architecture.width)
        self.register_buffer("mean", torch.tensor(settings.mean), persistent=False)
        self.register_buffer("spread", torch.tensor(settings.spread), persistent=False)
        dimension = torch.arange(architecture.width)
        self.register_buffer("frequency", 10_000 ** (-2 * (dimension // 2) / architecture.width), persistent=False)
        self.register_buffer("phase", dimension % 2 * math.pi / 2, persistent=False)

    def forward(self, events: Ragged) -> Tokens:
        hits = events.hits
        if self.settings.max_charge:
            hits = torch.cat([hits[:1].clamp(max=self.settings.max_charge), hits[1:]])
        values = self.linear((hits.T - self.mean) / self.spread)
        if self.settings.time_order:
            place = torch.arange(hits.shape[1], device=hits.device) - events.upload(events.offsets)[events.rows()]
            values = values + (place[:, None] * self.frequency + self.phase).sin()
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
            self.screen = nn.Sequential(nn.Linear(n_features, width), nn.ReLU(inplace=True), nn.Linear(width, 2))
        self.coincidences, self.pair_features = geometry.Coincidences(), geometry.PairFeatures()
        self.pair = nn.Linear(geometry.N_PAIR_FEATURES, settings.pair_width)
        self.pair_bias = nn.Parameter(0.1 * torch.randn(heads, settings.pair_width))
        self.register_buffer("scale", torch.tensor([[40.0], [40.0], [150.0]]), persistent=False)  # m

    def forward(self, events: Ragged) -> Tokens:
        hits, rows, screen = events.hits, events.rows(), self.settings.screen
        coincident = self.coincidences(events, rows)
        rank = geometry.prominence(hits[0], coincident)
        has_cut = events.may_exceed(self.settings.best_hits)
        survey = events.reduce(partial(self._survey, hits[1:].T.contiguous(), rank, has_cut)).T
        coincident = coincident.flatten(0, 1)
        if screen is None and not has_cut:
            return Tokens.of_all(self.hit(self._features(hits, coincident, survey.index_select(1, rows))))

        if screen is None:
            weight = self._among_best(rank, survey[5].index_select(0, rows))
            attended, index = events.where(weight)
            features = self._features(attended.hits, coincident.index_select(1, index), survey[:, rows[index]])
            return Tokens(self.hit(features), index, weight[index], None, attended)

        survey = survey.index_select(1, rows)
        features = self._features(hits, coincident, survey)
        screened = self.screen(features) + pad(FIRST_GUESS_SLOPE * (rank[:, None] - FIRST_GUESS_EVEN), (0, 1))
        leading = (rank - survey[4]).add_(1)  # an event's best hit always passes
        weight = (screened[:, 0].detach() - screen).maximum(leading).clamp_(0, 1)
        if has_cut:
            weight = weight * self._among_best(rank, survey[5])
        attended, index = events.where(weight)
        return Tokens(self.hit(features.T.index_select(1, index).T), index, weight[index], screened, attended)

    def _survey(self, places: Tensor, ranks: Tensor, has_cut: bool, index: Tensor, mask: Tensor) -> Tensor:
        """Return each event's anchor (t, x, y, z), its highest rank, and with a cut the rank that its best exceed."""
        rank, n_best = gather(ranks, index).where(mask, NO_RANK), self.settings.best_hits
        top = rank.amax(1, keepdim=True)
        columns = [(rank.softmax(1)[:, None] @ gather(places, index))[:, 0], top]
        if has_cut:
            best = pad(rank, (0, n_best), value=NO_RANK).topk(n_best + 1, sorted=False).values
            columns.append(best.amin(1, keepdim=True).minimum(top - RAMP))  # or equal hits would all be left out
        return torch.cat(columns, dim=1)

    @staticmethod
    def _among_best(rank: Tensor, cut: Tensor) -> Tensor:
        return (rank - cut).div_(RAMP).clamp_(0, 1)

    def _features(self, hits: Tensor, coincident: Tensor, survey: Tensor) -> Tensor:
        charge = (hits[:1].clamp(max=100) + 0.1).log_()
        return torch.cat([coincident, geometry.from_anchor(hits[1:] - survey[:4]), charge, hits[2:] / self.scale]).T

    def relate(self, hits: Tensor) -> Pairs:
        _, rows, length = hits.shape
        # With the weights in this layout, their gradient is eight times quicker on a CPU.
        values = torch.addmm(self.pair.bias, self.pair_features(hits).T, self.pair.weight.T.contiguous()).relu_()
        bias = self.pair_bias @ values.T
        return Pairs(values.view(rows * length, length, -1), bias.view(-1, rows, length, length))


EMBEDDINGS.seal()
