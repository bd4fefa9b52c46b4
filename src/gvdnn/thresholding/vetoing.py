"""Setting the cut of the last stage's veto, so that under one flash in a thousand passes."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from gvdnn.events.table import Array, Events
from gvdnn.networks.gate import OPEN
from gvdnn.networks.models import EventClassifier, Network
from gvdnn.networks.veto import Veto
from gvdnn.pipeline.scores import in_batches
from gvdnn.pipeline.stage import Stage, weights_hash
from gvdnn.samples.classes import FLASH
from gvdnn.statistics.placement import most_within

MAX_PASSING = 0.001  # of the flashes that trigger
HEADROOM = 2  # a cut that is right at the limit could never be shown to keep it, by a count on other flashes


def veto_of(network: Network) -> Veto | None:
    return network.veto if isinstance(network, EventClassifier) else None


def has_learnt_veto(stage: Stage) -> bool:
    """A veto that has never seen a flash would stop neutrinos at random, so its cut stays open."""
    return stage.card.architecture.veto and FLASH in stage.card.trained_on.settings["mixture"]


def veto_cut_of(stage: Stage) -> float:
    veto = veto_of(stage.network)
    return veto.cut.item() if veto else OPEN


def veto_logits(network: Network, events: Events) -> Array:
    """Return the veto's logit for events with the hits that the network sees. Without a veto, they are NaN."""
    if not (len(events) and (veto := veto_of(network))):
        return np.full(len(events), np.nan, np.float32)
    return np.asarray(veto(veto.cut.new_tensor(in_batches(network, events, "latent"))).detach().cpu())


def are_enough(n_flashes: int) -> bool:
    """Tell whether so many flashes can show that under `MAX_PASSING` pass."""
    return most_within(MAX_PASSING, n_flashes) >= 0


def cut_for(logits: Array, n_flashes: int) -> float:
    """Return a cut at which the flashes show that well under `MAX_PASSING` pass, or else one that stops all.

    `logits` are the veto's, for those of the `n_flashes` that are candidates without it.
    """
    n_allowed = max(min(most_within(MAX_PASSING, n_flashes), int(n_flashes * MAX_PASSING / HEADROOM)), 0)
    return float(np.sort(logits)[::-1][n_allowed]) if len(logits) > n_allowed else OPEN


def with_veto_cut(stage: Stage, cut: float) -> Stage:
    """Return a copy of the stage with another cut, which is among its weights. One without a veto stays as it is."""
    if not (veto := veto_of(network := deepcopy(stage.network))):
        return stage
    veto.cut.fill_(cut)
    return replace(stage, network=network, card=stage.card.model_copy(update={"weights_sha256": weights_hash(network)}))
