"""The optimiser and its schedule."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.optim import AdamW, Muon, Optimizer

from gvdnn.training.settings import OptimizerSettings

SMALLEST_MATRIX = 16  # a narrower one is an input or output layer, which orthogonal steps do not suit


class MuonAndAdamW(Optimizer):
    """Muon for the hidden matrices and AdamW for the rest, as one optimiser, which is what Lightning steps."""

    def __init__(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        def is_hidden(parameter: nn.Parameter) -> bool:
            return parameter.ndim == 2 and min(parameter.shape) >= SMALLEST_MATRIX

        self.parts = (
            Muon([{"params": list(filter(is_hidden, parameters))}], lr, weight_decay, adjust_lr_fn="match_rms_adamw"),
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
