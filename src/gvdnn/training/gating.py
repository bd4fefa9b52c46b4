"""Training the first stage's gate, and setting its cut so that it costs next to no neutrinos."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from gvdnn.events.keys import Split
from gvdnn.events.table import Array, Events
from gvdnn.networks.gate import RAMP, Gate
from gvdnn.networks.models import Network
from gvdnn.networks.ragged import Ragged
from gvdnn.pipeline.scores import in_batches
from gvdnn.samples.classes import EAS, SIGNALS
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.placement import most_within
from gvdnn.statistics.thresholds import passes
from gvdnn.training.assessment import Measurement
from gvdnn.training.batches import Batch, augment
from gvdnn.training.settings import Augmentation
from gvdnn.training.splits import Samples

MAX_LOSS = 0.002  # of the neutrinos that the stage would keep without its gate
SMEAR = 30.0  # ns; measured times spread about so much more than those of Monte Carlo
MAX_EVENTS = 50_000  # of each class, to set the cut and to measure it
WANTED_FROM = -1.0  # the encoder's logit from which a neutrino should go on; thresholds lie above it
NEUTRINO_WEIGHT = 3.0  # in the gate's loss, against 1 for the background
LOSS_WEIGHT = 0.05  # the gate shares no weights with the encoder, but it shares the limit on the gradient's norm


def gate_loss(gate: Gate, scores: Tensor, batch: Batch, training: bool) -> Tensor:
    """Return the gate's loss on the labelled events, whose `scores` from the encoder tell which neutrinos matter."""
    events = _smeared(batch.events) if training else batch.events
    logits = gate(events)[: len(scores)].clamp(max=30)  # very bright events are certain to go on
    wanted = batch.neutrino & (scores >= WANTED_FROM)
    losses = torch.where(batch.neutrino, NEUTRINO_WEIGHT * wanted * softplus(-logits), softplus(logits))
    return LOSS_WEIGHT * (batch.weight * losses).mean()


def _smeared(events: Ragged) -> Ragged:
    """Smear each event's times by up to `SMEAR`. The numbers depend on the batch alone, as resuming needs."""
    hits, counts = events.hits.clone(), events.offsets.diff()
    random = torch.Generator().manual_seed(hits.shape[1])
    sigma = SMEAR * torch.rand(len(counts), generator=random)
    hits[1].add_(events.upload(sigma.repeat_interleave(counts) * torch.randn(hits.shape[1], generator=random)))
    return events._replace(hits=hits)


def set_cut(network: Network, gate: Gate, samples: Samples, threshold: float) -> None:
    """Set the highest cut at which validation events show that the loss stays under `MAX_LOSS`.

    That must hold in each class of neutrinos, with plain and with smeared times. With too few, the gate stays open.
    """
    smearing, cuts, n_kept = Augmentation(sigma=(0, SMEAR, 0, 0, 0), rotate=False), [], 0
    for events in _neutrinos(samples, Split.VALIDATION):
        for variant in (augment(events, smearing, np.random.default_rng(0)), events):
            logits = np.sort(_of_the_kept(network, gate, variant, threshold))
            cuts += logits[max(most_within(MAX_LOSS, len(logits)), 0) :][:1].tolist()
        n_kept += len(logits)
    if most_within(MAX_LOSS, n_kept) >= 0:
        gate.cut.fill_(min(cuts) - RAMP)


def gate_measurements(network: Network, gate: Gate, samples: Samples, threshold: float) -> Iterator[Measurement]:
    if len(eas := samples[EAS].events[Split.TEST].cut(0, MAX_EVENTS)):
        going_on = Proportion.weighted(in_batches(gate, eas) > gate.cut.item(), eas.rows.weight)
        yield Measurement.of("gate_eas_going_on", "EAS triggers that go on past the gate", going_on)
    kept = [_of_the_kept(network, gate, events, threshold) for events in _neutrinos(samples, Split.TEST)]
    logits = np.concatenate([[], *kept])
    lost = Proportion.of(int(np.sum(logits < gate.cut.item() + RAMP)), len(logits))
    yield Measurement.of("gate_neutrinos_lost", "neutrinos that only the gate stops", lost)


def _neutrinos(samples: Samples, split: Split) -> Iterator[Events]:
    return filter(len, (samples[name].events[split].cut(0, MAX_EVENTS) for name in SIGNALS if name in samples))


def _of_the_kept(network: Network, gate: Gate, events: Events, threshold: float) -> Array:
    """Return the gate's logits of those events that the encoder alone would let pass."""
    return np.asarray(in_batches(gate, events)[passes(in_batches(network, events, "scores"), threshold)])
