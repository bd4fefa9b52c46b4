"""The paper's losses."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, l1_loss, logsigmoid, softplus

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
    wrongness = logits * (1 - 2 * labels)  # the logit of the other class
    return (weights * (gamma * logsigmoid(wrongness)).exp() * softplus(wrongness)).mean()


LOSSES.seal()


def t_res_loss(predicted: Tensor, t_res: Tensor, knee: float, weights: Tensor | float = 1.0) -> Tensor:
    """Return the mean error in |t_res|, over the hits whose t_res is finite. Without any it is 0.

    It grows linearly up to `knee` (ns), and logarithmically beyond.
    """
    size = t_res.abs()
    known = size < torch.inf
    error = l1_loss(predicted, size.nan_to_num(0, 0), reduction="none")
    softened = error.clamp(max=knee).add((error.clamp(min=knee) / knee).log(), alpha=knee)
    return (softened * (weights * known)).sum() / (known.sum().clamp(min=1) * T_RES_SCALE)
