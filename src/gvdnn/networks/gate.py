"""An early exit for the first stage: a small network that dismisses most air showers at a tenth of the cost."""

import torch
from torch import Tensor, nn

from gvdnn.events.light import GROUP_VELOCITY
from gvdnn.networks.architecture import GateShape
from gvdnn.networks.ragged import Ragged

OPEN = -1e4  # as a cut, it lets every event go on
DISMISSED = -6.0  # the highest score of an event that does not go on; the encoder rarely gives less
RAMP = 0.1  # of the gate's logit, over which its own score gives way to the encoder's
NEAR = 60.0  # m from a bright hit, at which another counts half
N_ANCHORS, N_FEATURES, HEAD_WIDTH = 2, 8, 64


class Gate(nn.Module):
    """It looks at the hits next in time to each of an event's two brightest ones."""

    cut: Tensor  # of its logit, set on validation events after training

    def __init__(self, shape: GateShape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.hit = nn.Sequential(nn.Linear(N_FEATURES, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True))
        self.event = nn.Sequential(
            nn.Linear(N_ANCHORS * width + 1, HEAD_WIDTH),
            nn.ReLU(True),
            nn.Linear(HEAD_WIDTH, HEAD_WIDTH),
            nn.ReLU(True),
            nn.Linear(HEAD_WIDTH, 1),
        )
        self.register_buffer("cut", torch.tensor(OPEN))

    def forward(self, events: Ragged) -> Tensor:
        """Return (events,) logits."""
        hits, middle = events.hits, self.shape.neighbours
        anchors = events.reduce(lambda index, mask: _brightest(hits[0], index, mask))
        wanted = anchors[..., None] + torch.arange(-middle, middle + 1, device=hits.device)  # (events, anchors, window)
        offsets = events.upload(events.offsets)[:, None, None]
        index = wanted.clamp(offsets[:-1], offsets[1:] - 1)
        window = hits.index_select(1, index.flatten()).view(5, *index.shape)
        dt, dx, dy, dz = (window[1:] - window[1:, ..., middle, None]).mul_(2 / NEAR)
        path, square = dt.mul_(GROUP_VELOCITY), (dx * dx).addcmul_(dy, dy).addcmul_(dz, dz)
        near = (1 + square / 4).reciprocal_()
        off_cone, upward = (path.abs() - square.sqrt_()).clamp_(-2, 2), (path * dz).mul_(near).clamp_(-2, 2)
        offset = [(path * near).clamp_(-4, 4), dx * near, dy * near, dz * near]
        features = torch.stack([(window[0] + 0.1).log_().clamp_(max=4), *offset, 2 * near, off_cone, upward])
        tokens = self.hit(features.flatten(1).T).view(-1, index.shape[2], self.shape.width)
        weights = (near.sqrt() * (index == wanted) / 2).view(-1, 1, index.shape[2])
        brightest = window[:, :, 0, middle]
        summary = torch.cat(
            [(weights @ tokens).view(-1, N_ANCHORS * self.shape.width), brightest[4, :, None] / 150], dim=1
        )
        logits: Tensor = self.event(summary)[:, 0].float()
        # Training has too few very bright events to be trusted with them, and a hot channel would mislead the gate.
        return logits.where(brightest[0] < self.shape.max_charge, -OPEN)

    def lets_through(self, logits: Tensor) -> Tensor:
        return logits > self.cut

    def blend(self, logits: Tensor, scores: Tensor) -> Tensor:
        """Return the stage's scores from the gate's logits and the encoder's `scores`, which count only above the cut.

        They join without a step, so that rounding cannot flip an event's score.
        """
        margin = logits - self.cut
        return torch.lerp(DISMISSED + margin.clamp(max=0), scores, (margin / RAMP).clamp(0, 1))


def _brightest(charges: Tensor, index: Tensor, mask: Tensor) -> Tensor:
    """Return (events, 2) indices of hits. Of equal charges the first counts, and a lone hit counts twice."""
    charge = charges[index].where(mask, -1)
    first = charge.argmax(1, keepdim=True)
    second = charge.scatter(1, first, -0.5).argmax(1, keepdim=True)
    return index.gather(1, torch.cat([first, second], dim=1))
