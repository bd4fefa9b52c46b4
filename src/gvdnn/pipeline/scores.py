"""Running a network over events, on all the cores that torch may use."""

from typing import Literal

import numpy as np
import torch

from gvdnn.core.devices import naming_device
from gvdnn.core.errors import UserError
from gvdnn.core.threads import in_threads
from gvdnn.events.table import Array, Events
from gvdnn.networks.models import HitClassifier, Network
from gvdnn.networks.ragged import Ragged

MAX_THREADS = 8  # each holds the GIL for a part of its time; Dask's processes go further


def score(network: Network, events: Events) -> Array:
    """Return the network's float32 scores for prepared events, none of them empty."""
    if not len(events):
        return np.zeros((0, 2) if isinstance(network, HitClassifier) else 0, np.float32)
    scores = in_batches(network, events, "scores")
    if not np.isfinite(scores).all():  # NaN would pass for "rejected"
        source = f"{events.rows.source[0]}: " if "source" in events.rows else ""
        raise UserError(f"{source}the network's scores overflow; times must be in ns")
    return scores


def in_batches(network: Network, events: Events, output: Literal["scores", "latent"]) -> Array:
    """On a CPU each core takes whole batches: the networks' steps are too small to be shared out one by one."""
    device = next(network.parameters()).device
    with naming_device(device):
        batches, threads = list(Ragged.of(events).to(device).runs(partners=1)), torch.get_num_threads()

    def run(batch: Ragged) -> Array:
        with torch.inference_mode(), naming_device(device):
            return np.asarray(getattr(network(batch), output).cpu())

    def run_on_one_core(batch: Ragged) -> Array:
        torch.set_num_threads(1)
        return run(batch)

    if device.type != "cpu" or threads == 1 or len(batches) == 1:
        return np.concatenate([run(batch) for batch in batches])
    try:
        return np.concatenate(list(in_threads(run_on_one_core, batches, min(threads, MAX_THREADS))))
    finally:
        torch.set_num_threads(threads)  # threads that start later take the last number that was set
