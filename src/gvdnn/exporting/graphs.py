"""A stage as a function of one event's raw hits: the preparation step, and then the network.

A graph takes `hits`, (hits, 5) float64 as q, t, x, y, z in any order. It gives NaN where `predict` gives no score.
"""

import torch
from torch import Tensor, nn

from gvdnn.events.prepare import MAX_CHARGE
from gvdnn.networks.ragged import Ragged, nonzero
from gvdnn.pipeline.card import StageName
from gvdnn.pipeline.stage import Stage


class Graph(nn.Module):
    inputs: tuple[str, ...] = ("hits",)
    outputs: tuple[str, ...]

    def __init__(self, stages: dict[StageName, Stage], name: StageName) -> None:
        super().__init__()
        self.network, self.min_hits = stages[name].network, stages[name].card.min_hits

    def scores(self, hits: Tensor, wanted: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The network's scores for the wanted hits, and the hits' places in time order.

        No network takes an empty event, so one more hit is added at the end. It is used if no other is.
        """
        q, t, x, y, z = torch.cat([hits, hits.new_full((1, 5), torch.nan)]).unbind(1)
        usable = torch.stack([t, x, y, z]).float().isfinite().all(0)
        t = t - t.where(usable, torch.inf).min()
        t = t - t.where(usable, 0).sum() / usable.sum()
        q = q.where(q > 0, 0).clamp(max=MAX_CHARGE)
        kept = usable if wanted is None else usable & torch.cat([wanted, wanted.new_zeros(1)])
        n_kept, index = kept.sum(), nonzero(torch.cat([kept[:-1], ~kept.any(0, keepdim=True)]))
        for column in (q.float(), y.float(), x.float(), z.float(), t):  # ONNX's sort is stable
            index = index[column[index].argsort()]
        prepared = torch.stack([q, t, x, y, z])[:, index].where(n_kept > 0, 0).float()
        scores: Tensor = self.network(Ragged.one(prepared)).scores
        return scores.where(n_kept >= self.min_hits, torch.nan), index


class EasSuppression(Graph):
    outputs = ("eas_logit",)

    def forward(self, hits: Tensor) -> Tensor:
        return self.scores(hits)[0]


class NoiseFilter(Graph):
    outputs = ("hit_logit", "hit_t_res")

    def forward(self, hits: Tensor) -> tuple[Tensor, Tensor]:
        scores, index = self.scores(hits)
        in_given_order = scores.new_full((hits.shape[0] + 1, 2), torch.nan).index_put((index,), scores)
        return in_given_order[:-1, 0], in_given_order[:-1, 1]


class NuSelection(Graph):
    inputs, outputs = ("hits", "hit_logit"), ("nu_logit",)

    def __init__(self, stages: dict[StageName, Stage], name: StageName) -> None:
        super().__init__(stages, name)
        self.hit_threshold = stages["noise_filter"].card.threshold.logit

    def forward(self, hits: Tensor, hit_logit: Tensor) -> Tensor:
        return self.scores(hits, hit_logit >= self.hit_threshold)[0]


GRAPHS = {"eas_suppression": EasSuppression, "noise_filter": NoiseFilter, "nu_selection": NuSelection}
