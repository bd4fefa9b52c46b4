"""The optimiser and its schedule."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Muon, Optimizer

from gvdnn.training.settings import OptimizerSettings

SMALLEST_MATRIX = 16  # a narrower one is an input or output layer, which orthogonal steps do not suit


class BatchedMuon(Muon):
    """Torch's Muon, with Nesterov momentum and steps of AdamW's size, in calls that serve all matrices at once.

    It works in float32. Torch's takes bfloat16, which most CPUs have to emulate.
    """

    def __init__(self, matrices: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__([{"params": matrices}], lr, weight_decay, adjust_lr_fn="match_rms_adamw")

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        matrices = [matrix for matrix in group["params"] if matrix.grad is not None]
        if not matrices:
            return
        for matrix in matrices:
            if not self.state[matrix]:
                self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
        gradients = [matrix.grad for matrix in matrices]
        momenta = [self.state[matrix]["momentum_buffer"] for matrix in matrices]
        torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
        updates = _orthogonalised(torch._foreach_lerp(gradients, momenta, group["momentum"]), group)
        torch._foreach_mul_(updates, [-0.2 * group["lr"] * math.sqrt(max(matrix.shape)) for matrix in matrices])
        torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(matrices, updates)


def _orthogonalised(matrices: Sequence[Tensor], group: dict[str, Any]) -> list[Tensor]:
    """Run Newton-Schulz iterations on all matrices as one stack. Padding them with zeros changes no result."""
    shapes, flat = tuple(matrix.shape for matrix in matrices), torch.cat([matrix.flatten() for matrix in matrices])
    stack_shape, places = _stacking(shapes, flat.device)
    stack = flat.new_zeros(stack_shape.numel()).index_copy_(0, places, flat).view(stack_shape)
    stack /= torch.linalg.vector_norm(stack, dim=(1, 2), keepdim=True).clamp(min=group["eps"])
    a, b, c = group["ns_coefficients"]
    for _ in range(group["ns_steps"]):
        gram = torch.bmm(stack, stack.mT)
        stack = torch.baddbmm(stack, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), stack, beta=a)
    parts = stack.flatten().index_select(0, places).split([shape.numel() for shape in shapes])
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]


@cache
def _stacking(shapes: tuple[torch.Size, ...], device: torch.device) -> tuple[torch.Size, Tensor]:
    """Return the shape of a stack that holds these matrices, the tall ones on their side, and their places in it."""
    size = len(shapes), max(map(min, shapes)), max(map(max, shapes))
    numbers = torch.arange(math.prod(size)).view(size)
    places = [
        (layer if rows <= columns else layer.T)[:rows, :columns].flatten()
        for layer, (rows, columns) in zip(numbers, shapes, strict=True)
    ]
    return numbers.shape, torch.cat(places).to(device)


class MuonAndAdamW(Optimizer):
    """Muon for the hidden matrices and AdamW for the rest, as one optimiser, which is what Lightning steps."""

    def __init__(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        def is_hidden(parameter: nn.Parameter) -> bool:
            return parameter.ndim == 2 and min(parameter.shape) >= SMALLEST_MATRIX

        self.parts = (
            BatchedMuon(list(filter(is_hidden, parameters)), lr, weight_decay),
            AdamW([p for p in parameters if not is_hidden(p)], lr, weight_decay=weight_decay, fused=True),
        )
        super().__init__([part.param_groups[0] for part in self.parts], {})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for part, group in zip(self.parts, self.param_groups, strict=True):
            part.param_groups, part.state = [group], self.state  # loading a checkpoint replaces both
            part.step()
        return loss


def build_optimizer(module: nn.Module, settings: OptimizerSettings, fused: bool) -> Optimizer:
    if settings.kind == "muon":
        return MuonAndAdamW(list(module.parameters()), settings.lr, settings.weight_decay)
    return AdamW(module.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=fused)


def build_schedule(optimizer: Optimizer, settings: OptimizerSettings, steps: int) -> torch.optim.lr_scheduler.LambdaLR:
    def rate(step: int) -> float:
        rise = (step + 1) / (settings.warmup * steps + 1)
        return min(1.0, rise, 2 * (1 - step / steps) if settings.decay else 1.0)

    return torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
