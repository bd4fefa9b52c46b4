"""Training the last stage's veto, and setting its cut so that under one flash in a thousand passes."""

from torch import Tensor

from gvdnn.events.table import Events
from gvdnn.networks.gate import OPEN
from gvdnn.networks.losses import focal_loss
from gvdnn.networks.models import Network
from gvdnn.networks.veto import Veto
from gvdnn.pipeline.scores import in_batches
from gvdnn.training.assessment import most_within
from gvdnn.training.batches import Batch

MAX_PASSING = 0.001  # of the flashes that trigger


def veto_loss(veto: Veto, latent: Tensor, batch: Batch) -> Tensor:
    return focal_loss(veto(latent), batch.neutrino, batch.weight * (batch.neutrino | batch.flash))


def cut_for(network: Network, veto: Veto, passing: Events, n_triggers: int) -> float:
    """Return the lowest cut at which validation flashes show that under `MAX_PASSING` pass, or else one that stops all.

    `passing` holds those of the `n_triggers` that are candidates without the veto.
    """
    if len(passing) <= (n_allowed := max(most_within(MAX_PASSING, n_triggers), 0)):
        return OPEN
    logits = veto(veto.cut.new_tensor(in_batches(network, passing, "latent"))).detach()
    return float(logits.sort(descending=True).values[n_allowed])
