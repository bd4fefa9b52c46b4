"""The noise filter: it tells Cherenkov light from noise hit by hit, and estimates each hit's |t_res|."""

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from scipy.special import logit as logit_of
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchmetrics import MetricCollection
from torchmetrics.classification import BinaryPrecision, BinaryRecall

from gvdnn.events.keys import Split
from gvdnn.events.table import Array, Columns, Events
from gvdnn.networks.losses import t_res_loss
from gvdnn.networks.models import Output
from gvdnn.pipeline.card import Threshold
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.thresholds import passes
from gvdnn.training.assessment import Assessment, Measurement, title_of
from gvdnn.training.batches import Batch
from gvdnn.training.plots import logit_histogram, working_points
from gvdnn.training.settings import Probability
from gvdnn.training.splits import Samples
from gvdnn.training.stages.base import ClassifierSettings, StageModule


class NoiseFilterSettings(ClassifierSettings):
    t_res_weight: NonNegativeFloat
    t_res_knee: PositiveFloat
    threshold: Probability


class NoiseFilter(StageModule[NoiseFilterSettings]):
    name = "noise_filter"
    settings_type = NoiseFilterSettings

    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        logit, t_res = output.scores[: len(batch.signal)].unbind(1)
        weight = batch.hit_weight
        timing = t_res_loss(t_res, batch.t_res.where(batch.signal, torch.nan), self.settings.t_res_knee, weight)
        terms = {
            "class": self.settings.loss_of(logit, batch.signal, weight),
            "t_res": self.settings.t_res_weight * timing,
        }
        if (screened := output.tokens.screened) is not None:
            terms["screen"] = binary_cross_entropy_with_logits(screened[: len(logit), 0], batch.signal.float(), weight)
        return terms

    def new_metrics(self) -> MetricCollection:
        return MetricCollection(
            {"hit_precision": BinaryPrecision(), "hit_recall": BinaryRecall()}, compute_groups=False
        )

    def update_metrics(self, scores: Tensor, batch: Batch) -> None:
        self.metrics.update(scores[:, 0] >= 0, batch.signal)

    def assess(self, samples: Samples) -> Assessment:
        settings, validation = self.settings, self.scored_chunks(samples, Split.VALIDATION)
        rows = Columns.concatenate([_hit_counts(events, scores, 0.5) for events, scores in validation])
        wrong = Proportion.weighted(rows.true + rows.called - 2 * rows.right, rows.weight, rows.hits).value

        counts: dict[float, list[Columns]] = {probability: [] for probability in sorted({0.5, settings.threshold})}
        timings, noise, light = [], [], []
        for events, scores in self.scored_chunks(samples, Split.TEST):
            signal, t_res, weight = events.hits.signal, events.hits.t_res, events.per_hit(events.rows.weight)
            for probability, parts in counts.items():
                parts.append(_hit_counts(events, scores, probability))
            timings.append(Columns(true=np.abs(t_res), guess=scores[:, 1]).take(signal & np.isfinite(t_res)))
            noise.append(logit_histogram(scores[~signal, 0], weight[~signal]))
            light.append(logit_histogram(scores[signal, 0], weight[signal]))

        measurements = []
        for probability, parts in counts.items():
            rows = Columns.concatenate(parts)
            for name, trials in (("precision", rows.called), ("recall", rows.true)):
                share = Proportion.weighted(rows.right, rows.weight, trials)
                label = f"hit {name} at {probability}, after {settings.selection}"
                measurements.append(Measurement.of(f"hit_{name}_at_{probability}", label, share))
        if len((timing := Columns.concatenate(timings)).true):
            measurements.append(_t_res_error(timing))
        cut, how = _logit(settings.threshold), f"It is a signal probability of {settings.threshold}, fixed beforehand"
        spectra = {"noise": sum(noise[1:], noise[0]), "signal": sum(light[1:], light[0])}
        return Assessment(
            Threshold(logit=cut, how=how, reaches_target=True),
            measurements,
            loss=1.0 if wrong is None else wrong,
            figure=working_points(title_of(samples, settings), spectra, cut),
        )


def _logit(probability: float) -> float:
    return float(np.float32(logit_of(probability)))


def _hit_counts(events: Events, scores: Array, probability: float) -> Columns:
    """Count each event's hits: all, the true signal, those called signal, and those that are both."""
    true, called = events.hits.signal, passes(scores[:, 0], _logit(probability))
    counts = {"true": events.count(true), "called": events.count(called), "right": events.count(true & called)}
    return Columns(counts, weight=events.rows.weight, hits=events.n_hits)


def _t_res_error(timing: Columns) -> Measurement:
    error, constant = (
        float(np.median(np.abs(guess - timing.true))) for guess in (timing.guess, np.median(timing.true))
    )
    text, total = f"{error:.2f} ns; a constant gives {constant:.2f} ns", len(timing.true)
    numbers = {"value": error, "constant": constant, "total": total}
    return Measurement("t_res_error_ns", "median error of |t_res|", text, f"{total:,}", numbers)
