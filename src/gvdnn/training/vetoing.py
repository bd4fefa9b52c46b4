"""Training the last stage's veto, and setting its cut so that under one flash in a thousand passes."""

import numpy as np
from torch import Tensor

from gvdnn.events.keys import Split
from gvdnn.networks.losses import focal_loss
from gvdnn.networks.models import Network
from gvdnn.networks.veto import Veto
from gvdnn.pipeline.scores import in_batches
from gvdnn.training.assessment import most_within
from gvdnn.training.batches import Batch
from gvdnn.training.splits import Splits

MAX_PASSING = 0.001  # of the flashes that trigger
COUNTED_FROM = 0.0  # the stage's logit from which a flash could become a candidate; thresholds lie above it


def veto_loss(veto: Veto, latent: Tensor, batch: Batch) -> Tensor:
    return focal_loss(veto(latent), batch.neutrino, batch.weight * (batch.neutrino | batch.flash))


def set_veto(network: Network, veto: Veto, flashes: Splits) -> None:
    """Set the lowest cut at which validation flashes show that under `MAX_PASSING` pass, or else stop them all."""
    events = flashes.events[Split.VALIDATION]
    if not len(events):
        return
    logits = veto(veto.cut.new_tensor(in_batches(network, events, "latent"))).detach().cpu().numpy()
    ranked = np.sort(logits[in_batches(network, events, "scores") >= COUNTED_FROM])[::-1]
    n_allowed = max(most_within(MAX_PASSING, len(flashes.triggers[Split.VALIDATION])), 0)
    if len(ranked) > n_allowed:
        veto.cut.fill_(float(ranked[n_allowed]))
