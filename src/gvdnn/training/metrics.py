"""What validation follows while an event stage trains."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from gvdnn.statistics.thresholds import passes, threshold_at_recall


class BackgroundAtRecall(Metric):
    """The share of background that passes where `recall` of the signal does.

    It ranks raw logits. torchmetrics' own ROC applies a sigmoid, which saturates before our working points.
    """

    higher_is_better = False
    logits: list[Tensor]
    labels: list[Tensor]

    def __init__(self, recall: float) -> None:
        super().__init__()
        self.recall = recall
        self.add_state("logits", [], dist_reduce_fx="cat")
        self.add_state("labels", [], dist_reduce_fx="cat")

    def update(self, logits: Tensor, labels: Tensor) -> None:
        self.logits.append(logits)
        self.labels.append(labels)

    def compute(self) -> Tensor:
        logits, labels = (dim_zero_cat(state).cpu().numpy() for state in (self.logits, self.labels))
        if labels.all() or not labels.any():
            return torch.tensor(torch.nan)
        threshold = threshold_at_recall(logits[labels], np.ones(labels.sum()), self.recall)
        return torch.tensor(passes(logits[~labels], threshold).mean(), dtype=torch.float32)
