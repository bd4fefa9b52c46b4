"""A fresh classifier that tries to tell measured events from Monte Carlo by their latent vectors."""

import numpy as np
import torch
from scipy.special import ndtri
from torch.nn.functional import binary_cross_entropy_with_logits

from gvdnn.events.table import Array
from gvdnn.networks.models import perceptron
from gvdnn.statistics.comparisons import area_under_curve
from gvdnn.statistics.estimates import TAIL, UNLIKELY, Estimate

WIDTHS, STEPS = (32, 16, 1), 200  # the shape is that of the paper's domain classifier
BLIND = 0.55  # an AUC below this is taken for no difference


def probe(simulated: Array, measured: Array, weights: Array) -> Estimate:
    """Return the classifier's AUC. Each event is judged by a fit to the other half of the events."""
    latents = np.concatenate([simulated, measured])
    inputs = torch.tensor((latents - latents.mean(axis=0)) / (latents.std(axis=0) + 1e-6), dtype=torch.float32)
    is_data = torch.arange(len(inputs)) >= len(simulated)
    weight = torch.tensor(np.concatenate([weights / weights.sum(), np.full(len(measured), 1 / len(measured))])).float()
    logits, place = torch.zeros(len(inputs)), torch.arange(len(inputs))

    def loss(network: torch.nn.Module, given: torch.Tensor, labels: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
        return binary_cross_entropy_with_logits(network(given)[:, 0], labels, reduction="none") @ own / own.sum()

    for judged in (place % 2 == 0, place % 2 == 1):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = perceptron((inputs.shape[1], *WIDTHS), torch.nn.ReLU)
        watched = ~judged & (place // 2 % 5 == 0)  # they show when the fit starts to overtrain
        fitting, watching = ((inputs[x], is_data[x].float(), weight[x]) for x in (~judged & ~watched, watched))
        optimizer, best = torch.optim.Adam(network.parameters(), 5e-3), np.inf
        for _ in range(STEPS):
            optimizer.zero_grad()
            loss(network, *fitting).backward()
            optimizer.step()
            with torch.no_grad():
                if (current := loss(network, *watching).item()) < best:
                    best, logits[judged] = current, network(inputs[judged])[:, 0]
    return area_under_curve(logits[~is_data].numpy(), logits[is_data].numpy(), weights)


def tells_apart(auc: Estimate) -> bool:
    """Tell whether an AUC is above `BLIND` by more than chance gives with the probability `UNLIKELY`."""
    assert auc.value is not None
    return bool(auc.value - (auc.value - auc.low) * ndtri(UNLIKELY / 2) / ndtri(TAIL) > BLIND)


def verdict(auc: Estimate, own_auc: float | None) -> str:
    """Put the probe's AUC into words. `own_auc` is that of the domain classifier at the end of training."""
    if not tells_apart(auc):
        return "the probe finds no difference" if (auc.high or 1) < BLIND else "a small difference, if any"
    if own_auc is not None and own_auc < BLIND:
        return "data differs, and the domain classifier is blind to it"
    return "data differs"
