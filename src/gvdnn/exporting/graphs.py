"""A stage as a function of one event's raw hits: the preparation step, and then the network.

A graph takes `hits`, (hits, 5) float64 as q, t, x, y, z in any order. It gives NaN where `predict` gives no score.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from gvdnn.events.prepare import MAX_CHARGE
from gvdnn.networks.ragged import Ragged, nonzero
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.pipeline.stage import Stage, lowest_hit_logit


class Graph(nn.Module):
    """A stage behind the noise filter also takes that filter's logits, and applies its threshold."""

    def __init__(self, stages: Mapping[str, Stage], name: str) -> None:
        super().__init__()
        stage = stages[name]
        self.network, self.min_hits, self.per_hit = stage.network, stage.card.min_hits, stage.kind.per_hit
        self.inputs, self.outputs = ["hits"], stage.kind.outputs
        if stage.kind.filtered:
            self.inputs.append(stages[NOISE_FILTER].kind.outputs[0])
            self.hit_threshold = stages[NOISE_FILTER].card.threshold.logit
            self.lowest_hit_logit = lowest_hit_logit(stage.card.architecture, stages[NOISE_FILTER].card)

    def forward(self, hits: Tensor, hit_logit: Tensor | None = None) -> tuple[Tensor, ...]:
        scores, index = self.scores(hits, hit_logit)
        scores = scores.reshape(-1, len(self.outputs))
        if self.per_hit:  # back into the given order
            scores = scores.new_full((hits.shape[0] + 1, len(self.outputs)), torch.nan).index_put((index,), scores)[:-1]
        return tuple(scores[:, number] for number in range(len(self.outputs)))

    def scores(self, hits: Tensor, hit_logit: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the network's scores for the hits that it sees, and their places in time order.

        No network takes an empty event, so one more hit is added at the end. It is used if no other is.
        """
        q, t, x, y, z = torch.cat([hits, hits.new_full((1, 5), torch.nan)]).unbind(1)
        usable = torch.stack([t, x, y, z]).float().isfinite().all(0)
        t = t - t.where(usable, torch.inf).min()
        t = t - t.where(usable, 0).sum() / usable.sum()
        q = q.where(q > 0, 0).clamp(max=MAX_CHARGE)
        kept = counted = usable
        if hit_logit is not None:
            hit_logit = torch.cat([hit_logit, hit_logit.new_zeros(1)])
            kept, counted = usable & (hit_logit >= self.lowest_hit_logit), usable & (hit_logit >= self.hit_threshold)
        index = nonzero(torch.cat([kept[:-1], ~kept.any(0, keepdim=True)]))
        for column in (q.float(), y.float(), x.float(), z.float(), t):  # ONNX's sort is stable
            index = index[column[index].argsort()]
        prepared = torch.stack([q, t, x, y, z])[:, index].where(kept.any(), 0).float()
        event = Ragged.one(prepared)._replace(hit_logit=None if hit_logit is None else hit_logit[index])
        scores: Tensor = self.network(event).scores
        if gate := self.network.gate:
            scores = gate.blend(gate(event), scores)
        return scores.where(counted.sum() >= self.min_hits, torch.nan), index
