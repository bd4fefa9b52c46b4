"""Running a network over events, on all the cores that torch may use."""

from typing import Literal

import numpy as np
import torch

from gvdnn.core.devices import naming_device
from gvdnn.core.errors import UserError
from gvdnn.core.threads import in_threads
from gvdnn.events.table import FEATURES, Array, Columns, Events
from gvdnn.networks.gate import Gate
from gvdnn.networks.models import HitClassifier, Network
from gvdnn.networks.ragged import Ragged

MAX_THREADS = 8  # each holds the GIL for a part of its time; Dask's processes go further


def score(network: Network, events: Events) -> Array:
    """Return the network's float32 scores for prepared events, none of them empty. Its gate, if any, goes first."""
    if not len(events):
        return np.zeros((0, 2) if isinstance(network, HitClassifier) else 0, np.float32)
    scores = _through_gate(network, network.gate, events) if network.gate else in_batches(network, events, "scores")
    if not np.isfinite(scores).all():  # NaN would pass for "rejected"
        source = f"{events.rows.source[0]}: " if "source" in events.rows else ""
        raise UserError(f"{source}the network's scores overflow; times must be in ns")
    return scores


def _through_gate(network: Network, gate: Gate, events: Events) -> Array:
    logits = torch.from_numpy(in_batches(gate, events)).to(gate.cut.device)
    going_on, scores = gate.lets_through(logits).cpu().numpy(), np.zeros(len(events), np.float32)
    if going_on.any():
        bare = Events(events.offsets, events.hits.only(*FEATURES), Columns())
        scores[going_on] = in_batches(network, bare if going_on.all() else bare.take(going_on), "scores")
    return np.asarray(gate.blend(logits, torch.from_numpy(scores).to(logits.device)).cpu())


def in_batches(network: Network | Gate, events: Events, output: Literal["scores", "latent"] | None = None) -> Array:
    """Return one field of a network's output, or a gate's logits.

    On a CPU each core takes whole batches: the networks' steps are too small to be shared out one by one.
    """
    device = next(network.parameters()).device
    with naming_device(device):
        batches, threads = list(Ragged.of(events).to(device).runs(partners=1)), torch.get_num_threads()

    def run(batch: Ragged) -> Array:
        with torch.inference_mode(), naming_device(device):
            result = network(batch)
            return np.asarray((getattr(result, output) if output else result).cpu())

    def run_on_one_core(batch: Ragged) -> Array:
        torch.set_num_threads(1)
        return run(batch)

    if device.type != "cpu" or threads == 1 or len(batches) == 1:
        return np.concatenate([run(batch) for batch in batches])
    try:
        return np.concatenate(list(in_threads(run_on_one_core, batches, min(threads, MAX_THREADS))))
    finally:
        torch.set_num_threads(threads)  # threads that start later take the last number that was set
