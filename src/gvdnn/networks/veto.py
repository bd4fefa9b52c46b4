"""A second head for the last stage, which stops flashes however much they look like neutrinos beside air showers."""

from typing import TypeVar

import torch
from torch import Tensor, nn

from gvdnn.events.table import Array
from gvdnn.networks.gate import OPEN, RAMP

PENALTY = 30.0  # off the logit of a vetoed event, which puts it below any useful threshold
Scores = TypeVar("Scores", Tensor, Array)


class Veto(nn.Module):
    cut: Tensor  # of its logit, set on flashes together with the threshold

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1))
        self.register_buffer("cut", torch.tensor(OPEN))

    def forward(self, latent: Tensor) -> Tensor:
        """Return (events,) logits, which are high for a neutrino and low for a flash."""
        logits: Tensor = self.head(latent)
        return logits[:, 0]


def lowered(scores: Scores, margins: Scores) -> Scores:
    """Lower the scores of the events whose veto logit exceeds the cut by a margin of 0 or less.

    There is no step, so rounding cannot flip a score.
    """
    vetoed: Scores = (1 - margins / RAMP).clip(0, 1)
    return scores - PENALTY * vetoed
