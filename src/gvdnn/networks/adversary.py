"""The domain classifier, behind a gradient reversal."""

from collections.abc import Sequence

from torch import Tensor, nn

from gvdnn.networks.models import perceptron


def reverse_gradient(value: Tensor, strength: float) -> Tensor:
    """`value` itself going forward. Going back, the gradient is multiplied by -`strength`."""
    return value.detach().lerp(value, -strength)


class DomainClassifier(nn.Module):
    """It learns to tell measured events from simulated ones, and pushes the encoder to make that impossible."""

    def __init__(self, width: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.head = perceptron((width, *hidden, 1), nn.ReLU)
        self.strength = 0.0  # the paper's lambda

    def forward(self, latent: Tensor) -> Tensor:
        """(events,) logits for "measured"."""
        logits: Tensor = self.head(reverse_gradient(latent, self.strength))
        return logits.squeeze(1)
