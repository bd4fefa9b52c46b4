"""A loss, a hit feature, an embedding and a stage of one's own. docs/extending.md has the commands that use them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from gvdnn import extend


@extend.LOSSES.register("smoothed")
def smoothed(logits: Tensor, labels: Tensor, weights: Tensor, doubt: float = 0.01) -> Tensor:
    """Return the cross-entropy with labels that are wrong with the probability `doubt`."""
    return binary_cross_entropy_with_logits(logits, doubt + (1 - 2 * doubt) * labels, weights)


@extend.HIT_FEATURES.register("radius")
def radius(events: extend.Ragged) -> Tensor:
    """Return each hit's distance from the cluster's axis, in units of 60 m."""
    _, _, x, y, _ = events.hits
    return (x * x + y * y).sqrt() / 60


@extend.EMBEDDINGS.register("log_charge")
class LogCharge(extend.Embedding):
    """It keeps the whole range of charges and the number of hits, which an estimate of the energy needs."""

    def __init__(self, architecture: extend.Architecture) -> None:
        super().__init__(architecture)
        self.linear = nn.Linear(5, architecture.width)

    def forward(self, events: extend.Ragged) -> extend.Tokens:
        charge, places = events.hits[:1], events.hits[2:]
        n_hits = events.upload(events.offsets.diff())[None, events.rows()]  # of each hit's event
        features = torch.cat([charge.log1p(), (n_hits / 15).log(), places / self.settings.length])
        return extend.Tokens.of_all(self.linear(features.T))


# What the stage takes and gives. `predict`, `Pipeline` and `export` follow from this alone.
extend.STAGE_KINDS["energy"] = extend.StageKind(
    label="energy estimate", network=extend.EventClassifier, outputs=("log10_muon_energy",), filtered=True
)


class Energy(extend.StageModule[extend.StageSettings]):
    """It learns the logarithm of the muon's energy in GeV at the cluster, from the hits that the noise filter keeps."""

    name = "energy"

    def task_losses(self, output: extend.Output, batch: extend.Batch) -> dict[str, Tensor]:
        truth = batch.truth["muon_energy"].clamp(min=1).log10()
        return {"energy": (batch.weight * (output.scores[: len(truth)] - truth).abs()).mean()}

    def assess(self, samples: extend.Samples) -> extend.Assessment:
        def errors(split: extend.Split) -> np.ndarray:
            chunks = self.scored_chunks(samples, split)
            errors = [scores - np.log10(events.rows.muon_energy.clip(1)) for events, scores in chunks]
            return np.abs(np.concatenate(errors))

        test = errors(extend.Split.TEST)
        error = float(test.mean())
        measured = extend.Measurement("error", "mean error", f"{error:.2f} dex", f"{len(test):,}", {"value": error})
        return extend.Assessment(extend.NO_THRESHOLD, [measured], loss=float(errors(extend.Split.VALIDATION).mean()))
