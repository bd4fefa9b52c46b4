"""The paper's losses."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from gvdnn.core.registry import Registry
from gvdnn.networks.models import T_RES_SCALE

# Each takes logits, boolean labels and weights, all of one shape, and then its own options by name. It gives a mean.
LOSSES = Registry[Callable[..., Tensor]]("loss")


@LOSSES.register("cross_entropy")
def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, labels.float(), weights)


@LOSSES.register("focal")
def focal_loss(logits: Tensor, labels: Tensor, weights: Tensor, gamma: float = 2.0) -> Tensor:
    """Cross-entropy, with each event weighted by (1 - the probability of its true class) ** gamma."""
    margin = torch.where(labels, logits, -logits)
    return -(weights * torch.exp(gamma * logsigmoid(-margin)) * logsigmoid(margin)).mean()


LOSSES.seal()


def t_res_loss(predicted: Tensor, t_res: Tensor, knee: float, weights: Tensor | float = 1.0) -> Tensor:
    """The mean error in |t_res|, which grows linearly up to `knee` (ns) and logarithmically beyond. 0 for no hits."""
    error = (predicted - t_res.abs()).abs()
    softened = error.clamp(max=knee) + knee * (error.clamp(min=knee) / knee).log()
    return (weights * softened).sum() / (max(len(error), 1) * T_RES_SCALE)
