"""What the stages that tell neutrinos from background have in common."""

from typing import Any, Self, TypeVar

import torch
from matplotlib.figure import Figure
from pydantic import NonNegativeFloat, NonNegativeInt, model_validator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torchmetrics import MetricCollection

from gvdnn.core.errors import UserError
from gvdnn.events.keys import Split
from gvdnn.events.table import Columns
from gvdnn.networks.models import Output, perceptron
from gvdnn.samples.classes import EAS, SIGNALS
from gvdnn.training.assessment import title_of
from gvdnn.training.batches import FAINT_BELOW, Batch
from gvdnn.training.metrics import BackgroundAtRecall
from gvdnn.training.plots import logit_histogram, working_points
from gvdnn.training.settings import Recipe
from gvdnn.training.splits import Samples
from gvdnn.training.stages.base import ClassifierSettings, StageModule


class EventSettings(ClassifierSettings):
    focal_gamma: NonNegativeFloat
    min_true_hits: NonNegativeInt

    @property
    def options(self) -> dict[str, Any]:
        return {"gamma": self.focal_gamma} | self.loss_options if self.loss == "focal" else self.loss_options

    @model_validator(mode="after")
    def _has_both_sides(self) -> Self:
        if EAS not in self.mixture or not self.mixture.keys() & SIGNALS:
            raise ValueError(f"the mixture needs {EAS} and a class of neutrinos")
        return self


E = TypeVar("E", bound=EventSettings)


class EventModule(StageModule[E]):
    """A label is one bit, and most are easy. Side tasks, whose heads are not kept, get more out of each event."""

    def __init__(self, settings: E | dict[str, Any], recipe: Recipe | dict[str, Any], steps: int) -> None:
        super().__init__(settings, recipe, steps)
        if self.recipe.side_tasks:
            width = self.recipe.architecture.width
            self.direction, self.hits = perceptron((width, width, 1), nn.GELU), nn.Linear(width, 1)

    def labels(self, batch: Batch) -> Tensor:
        return batch.neutrino & (batch.n_true_hits >= self.settings.min_true_hits)

    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        logits, latent = output.scores[: len(batch.neutrino)], output.latent[: len(batch.neutrino)]
        weight = batch.weight * ~batch.flash if self.recipe.architecture.veto else batch.weight  # it learns those
        terms = {self.settings.loss: self.settings.loss_of(logits, self.labels(batch), weight)}
        if weights := self.recipe.side_tasks:
            cos_zenith = torch.deg2rad(batch.truth["zenith"]).cos()
            has_direction = cos_zenith.isfinite() & (batch.n_true_hits >= FAINT_BELOW)
            error = (self.direction(latent).squeeze(1) - cos_zenith.nan_to_num()).abs()
            terms["direction"] = weights.direction * (error * has_direction * batch.weight).mean()
            tokens = output.tokens
            assert tokens.events
            index = tokens.hit_index[: int(tokens.events.offsets[len(logits)])]  # those of the labelled events
            hit_logits, signal = self.hits(tokens.values[: len(index)]).squeeze(1), batch.signal[index].float()
            terms["hits"] = weights.hits * binary_cross_entropy_with_logits(hit_logits, signal, batch.hit_weight[index])
        return terms

    def new_metrics(self) -> MetricCollection:
        return MetricCollection({"eas_passing_at_90_recall": BackgroundAtRecall(0.9)})

    def update_metrics(self, scores: Tensor, batch: Batch) -> None:
        clear = self.labels(batch) | batch.eas  # faint neutrinos are neither signal nor air showers
        self.metrics.update(scores[clear], batch.neutrino[clear])

    def scored_rows(self, samples: Samples, split: Split) -> Columns:
        """Return the rows of the selected events, with their `logit`."""
        chunks = self.scored_chunks(samples, split)
        return Columns.concatenate([events.with_rows(logit=logits).rows for events, logits in chunks])

    def require(self, rows: Columns, what: str) -> None:
        if not len(rows.logit):
            raise UserError(
                f"no validation {what} passes {self.settings.selection}, so {self.name} can set no threshold; "
                "give more events or more training steps"
            )

    def figure(self, rows: Columns, cut: float, samples: Samples) -> Figure:
        eas, neutrinos = (logit_histogram(rows.logit[which], rows.weight[which]) for which in (rows.eas, rows.neutrino))
        return working_points(title_of(samples, self.settings), {"EAS": eas, "neutrinos": neutrinos}, cut)
