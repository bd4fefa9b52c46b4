"""The three stages as LightningModules on one base."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from scipy.stats import mannwhitneyu
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torchmetrics import MeanMetric, MetricCollection, SumMetric
from torchmetrics.classification import BinaryPrecision, BinaryRecall

from gvdnn.core.errors import UserError
from gvdnn.events.table import Array, Events
from gvdnn.networks.adversary import DomainClassifier
from gvdnn.networks.losses import focal_loss, t_res_loss
from gvdnn.networks.models import Output, perceptron
from gvdnn.networks.ragged import Ragged
from gvdnn.pipeline.card import StageName
from gvdnn.pipeline.stage import build_network
from gvdnn.training import assessment
from gvdnn.training.assessment import Assessment
from gvdnn.training.batches import FAINT_BELOW, Batch
from gvdnn.training.metrics import BackgroundAtRecall
from gvdnn.training.optimizers import build_optimizer, build_schedule
from gvdnn.training.samples import Samples
from gvdnn.training.settings import (
    EasSuppressionSettings,
    EventStageSettings,
    NoiseFilterSettings,
    NuSelectionSettings,
    Recipe,
    StageSettings,
)

S = TypeVar("S", bound=StageSettings)
E = TypeVar("E", bound=EventStageSettings)


class StageModule(LightningModule, Generic[S]):
    """A network learning its task on labelled events, while a domain classifier works against its encoder."""

    name: ClassVar[StageName]

    def __init__(self, settings: S, recipe: Recipe, steps: int) -> None:
        super().__init__()
        self.settings, self.recipe, self.steps = settings, recipe, steps
        self.network = build_network(self.name, recipe.architecture)
        self.adversary = DomainClassifier(recipe.architecture.width, recipe.domain_classifier)
        self.metrics = self.new_metrics().clone(prefix="val/")
        self.totals = MetricCollection(
            {"loss": MeanMetric(), "events": SumMetric()}, prefix="val/", compute_groups=False
        )

    @abstractmethod
    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        """The terms of the loss on the labelled events, each already weighted."""

    @abstractmethod
    def new_metrics(self) -> MetricCollection: ...

    @abstractmethod
    def update_metrics(self, scores: Tensor, batch: Batch) -> None: ...

    @abstractmethod
    def assess(self, samples: Samples) -> Assessment:
        """Set the trained stage's threshold, and measure it there."""

    def training_step(self, batch: Batch, step: int) -> Tensor:
        output = self.network(batch.events)
        terms, extras = self.task_losses(output, batch), {}
        if len(batch.measured):
            logits = self.adversary(output.latent[-len(batch.measured) :])
            terms["domain"] = self.settings.da.weight * binary_cross_entropy_with_logits(logits, batch.measured.float())
            extras = {
                "domain_accuracy": ((logits >= 0) == batch.measured).float().mean(),
                "lambda": self.adversary.strength,
            }
        loss = torch.stack(list(terms.values())).sum()
        self._refuse_nan(loss)
        logged = {"loss": loss} | {f"{name}_loss": term for name, term in terms.items()} | extras
        self.log_dict({f"train/{name}": value for name, value in logged.items()}, batch_size=len(batch.neutrino))
        return loss

    def validation_step(self, batch: Batch, step: int) -> None:
        output = self.network(batch.events)
        loss = torch.stack(list(self.task_losses(output, batch).values())).sum()
        self._refuse_nan(loss)
        self.totals["loss"].update(loss, len(batch.neutrino))
        self.totals["events"].update(len(batch.neutrino))
        self.log_dict(self.totals, batch_size=len(batch.neutrino))
        self.update_metrics(output.scores, batch)
        self.log_dict(self.metrics, batch_size=len(batch.neutrino))

    @torch.inference_mode()
    def judge_domains(self, events: Events, measured: Array) -> dict[str, float] | None:
        """How well the domain classifier tells the two apart. Near 0.5 proves little: it may merely be blind."""
        if measured.all() or not measured.any():
            return None
        logits = self.adversary(self.network(Ragged.of(events).to(self.device)).latent).cpu().numpy()
        n_pairs = measured.sum() * (~measured).sum()
        return {
            "accuracy": float(np.mean(logits[measured] >= 0) + np.mean(logits[~measured] < 0)) / 2,
            "auc": float(mannwhitneyu(logits[measured], logits[~measured]).statistic / n_pairs),
            "n_events": len(events),
        }

    def _refuse_nan(self, loss: Tensor) -> None:
        if not math.isfinite(loss.item()):
            raise UserError(
                f"{self.name}: the loss turned {loss.item()} at step {self.global_step}, so this stage is not saved; "
                f"lower encoder.{self.name}.optimizer.lr, or check that times are in ns"
            )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = build_optimizer(self, self.recipe.optimizer)
        schedule = build_schedule(optimizer, self.recipe.optimizer, self.steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class EventModule(StageModule[E]):
    """A label is one bit, and most are easy. Side tasks, whose heads are not kept, get more out of each event."""

    def __init__(self, settings: E, recipe: Recipe, steps: int) -> None:
        super().__init__(settings, recipe, steps)
        if recipe.side_tasks:
            width = recipe.architecture.width
            self.direction, self.hits = perceptron((width, width, 1), nn.GELU), nn.Linear(width, 1)

    def labels(self, batch: Batch) -> Tensor:
        return batch.neutrino & (batch.n_true_hits >= self.settings.min_true_hits)

    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        logits, latent = output.scores[: len(batch.neutrino)], output.latent[: len(batch.neutrino)]
        terms = {"focal": focal_loss(logits, self.labels(batch), batch.weight, self.settings.focal_gamma)}
        if weights := self.recipe.side_tasks:
            has_direction = batch.cos_zenith.isfinite() & (batch.n_true_hits >= FAINT_BELOW)
            error = (self.direction(latent)[:, 0] - batch.cos_zenith.nan_to_num()).abs()
            terms["direction"] = weights.direction * (error * has_direction * batch.weight).mean()
            index = output.tokens.hit_index[output.tokens.hit_index < len(batch.signal)]
            hit_logits, signal = self.hits(output.tokens.values[: len(index)])[:, 0], batch.signal[index].float()
            terms["hits"] = weights.hits * binary_cross_entropy_with_logits(hit_logits, signal, batch.hit_weight[index])
        return terms

    def new_metrics(self) -> MetricCollection:
        return MetricCollection({"eas_passing_at_90_recall": BackgroundAtRecall(0.9)})

    def update_metrics(self, scores: Tensor, batch: Batch) -> None:
        clear = self.labels(batch) == batch.neutrino  # faint neutrinos are neither signal nor air showers
        self.metrics.update(scores[clear], batch.neutrino[clear])


class EasSuppression(EventModule[EasSuppressionSettings]):
    name = "eas_suppression"

    def assess(self, samples: Samples) -> Assessment:
        return assessment.of_eas_suppression(self.network, samples, self.settings)


class NuSelection(EventModule[NuSelectionSettings]):
    name = "nu_selection"

    def assess(self, samples: Samples) -> Assessment:
        return assessment.of_nu_selection(self.network, samples, self.settings)


class NoiseFilter(StageModule[NoiseFilterSettings]):
    name = "noise_filter"

    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        logit, t_res = output.scores[: len(batch.signal)].unbind(1)
        signal, timed = batch.signal.float(), batch.signal & batch.t_res.isfinite()
        weight = batch.hit_weight
        timing = t_res_loss(t_res[timed], batch.t_res[timed], self.settings.t_res_knee, weight[timed])
        terms = {
            "class": binary_cross_entropy_with_logits(logit, signal, weight),
            "t_res": self.settings.t_res_weight * timing,
        }
        if (screened := output.tokens.screened) is not None:
            terms["screen"] = binary_cross_entropy_with_logits(screened[: len(signal), 0], signal, weight)
        return terms

    def new_metrics(self) -> MetricCollection:
        return MetricCollection(
            {"hit_precision": BinaryPrecision(), "hit_recall": BinaryRecall()}, compute_groups=False
        )

    def update_metrics(self, scores: Tensor, batch: Batch) -> None:
        self.metrics.update(scores[:, 0] >= 0, batch.signal)

    def assess(self, samples: Samples) -> Assessment:
        return assessment.of_noise_filter(self.network, samples, self.settings)


MODULES: dict[StageName, type[StageModule[Any]]] = {
    "eas_suppression": EasSuppression,
    "noise_filter": NoiseFilter,
    "nu_selection": NuSelection,
}
