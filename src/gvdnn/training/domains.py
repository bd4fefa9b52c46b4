"""How alike a trained stage finds measured events and Monte Carlo, on validation events."""

from typing import Any

import numpy as np
import torch

from gvdnn.events.keys import Split
from gvdnn.events.selection import Selection
from gvdnn.events.table import Array, Events
from gvdnn.networks.ragged import Ragged
from gvdnn.pipeline.kinds import STAGE_KINDS
from gvdnn.pipeline.scores import score
from gvdnn.samples.classes import EAS, MEASURED
from gvdnn.samples.drawing import sampling_rank
from gvdnn.statistics.comparisons import area_under_curve, kolmogorov_distance
from gvdnn.training.assessment import Measurement
from gvdnn.training.splits import Samples
from gvdnn.training.stages.base import StageModule

COMPARED_EVENTS = 10_000  # of each side, at most


@torch.inference_mode()
def judge_domain_classifier(module: StageModule[Any], events: Events, measured: Array) -> dict[str, float] | None:
    """Measure how well the domain classifier tells the two apart. Near 0.5 proves little: it may merely be blind."""
    if measured.all() or not measured.any():
        return None
    logits = module.adversary(module(Ragged.of(events).to(module.device)).latent).cpu().numpy()
    return {
        "accuracy": float(np.mean(logits[measured] >= 0) + np.mean(logits[~measured] < 0)) / 2,
        "auc": area_under_curve(logits[~measured], logits[measured]).value or 0.0,
        "n_events": len(events),
    }


def disagreement(module: StageModule[Any], samples: Samples) -> Measurement | None:
    """Measure the Kolmogorov distance between the scores of measured events and of EAS, after a cut without labels."""
    kind, sides = STAGE_KINDS[module.name], []
    for name in filter(samples.__contains__, (EAS, MEASURED)):
        events = samples[name].events[Split.VALIDATION]
        if len(events):
            chosen = events.rows.in_domain & (events.rows.weight > 0)
            if kind.filtered:
                chosen &= Selection.named(module.settings.selection).passes(events, np.ones(events.offsets[-1], bool))
            (rows,) = chosen.nonzero()
            events = events.take(np.sort(rows[np.argsort(sampling_rank(events.rows.key[rows]))[:COMPARED_EVENTS]]))
        if len(events):
            weights = events.per_hit(events.rows.weight) if kind.per_hit else events.rows.weight
            sides.append((score(module.network, events).reshape(len(weights), -1)[:, 0], weights, len(events)))
    if len(sides) < 2:
        return None
    (eas, eas_weights, n_eas), (data, data_weights, n_data) = sides
    distance = kolmogorov_distance(eas, data, eas_weights, data_weights)
    label, counts = "Kolmogorov distance, validation data to EAS", f"{n_data:,} and {n_eas:,}"
    return Measurement(
        "disagreement", label, f"{distance:.3f}", counts, {"value": distance, "exp": n_data, "eas": n_eas}
    )
