"""A second head for the last stage, which stops flashes however much they look like neutrinos beside air showers."""

import torch
from torch import Tensor, nn

from gvdnn.networks.gate import OPEN, RAMP

PENALTY = 30.0  # off the logit of a vetoed event, which puts it below any useful threshold


class Veto(nn.Module):
    cut: Tensor  # of its logit, set on validation flashes after training

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1))
        self.register_buffer("cut", torch.tensor(OPEN))

    def forward(self, latent: Tensor) -> Tensor:
        """Return (events,) logits, which are high for a neutrino and low for a flash."""
        logits: Tensor = self.head(latent)
        return logits[:, 0]

    def lowered(self, scores: Tensor, latent: Tensor) -> Tensor:
        """Lower the scores of the events at or below the cut. There is no step, so rounding cannot flip a score."""
        return scores - PENALTY * ((self.cut - self.forward(latent).detach()) / RAMP + 1).clamp(0, 1)
