"""What the stages share: a network that learns its task, while a domain classifier works against its encoder."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchmetrics import MeanMetric, MetricCollection, SumMetric

from gvdnn.core.console import progress
from gvdnn.core.errors import UserError
from gvdnn.core.registry import Registry
from gvdnn.events.keys import Split
from gvdnn.events.selection import Selection
from gvdnn.events.table import Array, Events
from gvdnn.io.part import CHUNK_EVENTS
from gvdnn.networks.adversary import DomainClassifier
from gvdnn.networks.architecture import LightconeInput
from gvdnn.networks.embeddings import EMBEDDINGS, HIT_FEATURES
from gvdnn.networks.losses import LOSSES
from gvdnn.networks.models import Output
from gvdnn.networks.ragged import Ragged
from gvdnn.pipeline.kinds import STAGE_KINDS
from gvdnn.pipeline.scores import score
from gvdnn.pipeline.stage import Stage, build_network
from gvdnn.samples.classes import EXTRA_BACKGROUNDS
from gvdnn.training.assessment import Assessment, counted_weights
from gvdnn.training.batches import Batch
from gvdnn.training.optimizers import build_optimizer, build_schedule
from gvdnn.training.settings import Recipe, StageSettings
from gvdnn.training.splits import Samples

S = TypeVar("S", bound=StageSettings)

MODULES = Registry[type["StageModule[Any]"]]("stage module")


class ClassifierSettings(StageSettings):
    """The settings of a stage that classifies, by a loss that is chosen by name."""

    loss: str
    loss_options: dict[str, Any]

    @property
    def options(self) -> dict[str, Any]:
        return self.loss_options

    def loss_of(self, logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        return LOSSES[self.loss](logits, labels, weights, **self.options)


class StageModule(LightningModule, Generic[S]):
    """A subclass that sets `name` is registered as the module that trains the stage of that name."""

    name: ClassVar[str]
    settings_type: ClassVar[type[StageSettings]] = StageSettings
    trains_gate: ClassVar[bool] = False
    trains_veto: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            MODULES[cls.name] = cls

    def __init__(self, settings: S | dict[str, Any], recipe: Recipe | dict[str, Any], steps: int) -> None:
        super().__init__()
        self.settings = cast(S, self.settings_type.parse(settings, f"stages.{self.name}"))
        self.recipe, self.steps = Recipe.parse(recipe, f"encoder.{self.name}"), steps
        # Plain values, so that a checkpoint loads with `weights_only` and names no class.
        plain = {"settings": self.settings.model_dump(mode="json"), "recipe": self.recipe.model_dump(mode="json")}
        self.save_hyperparameters(plain | {"steps": steps}, logger=False)
        self.earlier: Mapping[str, Stage] = {}  # the model that it joins, which the job gives it
        self.network = build_network(self.name, self.recipe.architecture)
        self.adversary = DomainClassifier(self.recipe.architecture.width, self.recipe.domain_classifier)
        self.metrics = self.new_metrics().clone(prefix="val/")
        self.totals = MetricCollection(
            {"loss": MeanMetric(), "events": SumMetric()}, prefix="val/", compute_groups=False
        )

    @classmethod
    def check(cls, settings: S, recipe: Recipe) -> None:
        """Refuse settings that cannot work, before any event is read."""
        kind, architecture, key = STAGE_KINDS[cls.name], recipe.architecture, f"encoder.{cls.name}"
        _ = EMBEDDINGS[architecture.embedding.kind], [HIT_FEATURES[name] for name in architecture.hit_features]
        if kind.per_hit and architecture.pooling == "attention":
            raise UserError(f"{key} cannot have attention pooling: its task would not train that")
        # A screen learns from the labels of hits, and scores those that attention leaves out.
        embedding = architecture.embedding
        if isinstance(embedding, LightconeInput) and (embedding.screen is not None) != kind.per_hit:
            raise UserError(f"{key} {'needs a' if kind.per_hit else 'cannot have a'} screen")
        if recipe.side_tasks and kind.per_hit:
            raise UserError(f"{key} cannot have side_tasks")
        if architecture.gate and not cls.trains_gate:
            raise UserError(f"{key} cannot have a gate")
        if architecture.veto and not cls.trains_veto:
            raise UserError(f"{key} cannot have a veto")
        if not kind.filtered and (architecture.doubtful_hits is not None or settings.mining):
            raise UserError(f"{cls.name} sees all hits of all events, so it can have neither doubtful_hits nor mining")
        if settings.min_hits > 1 and not kind.filtered:
            raise UserError(f"stages.{cls.name}.min_hits has no effect on a stage that sees all hits")
        if isinstance(settings, ClassifierSettings):
            try:
                inspect.signature(LOSSES[settings.loss]).bind("logits", "labels", "weights", **settings.options)
            except TypeError as error:
                raise UserError(
                    f"stages.{cls.name}.loss_options do not suit the loss {settings.loss}: {error}"
                ) from None

    @classmethod
    def obstacle(cls, settings: S, samples: Samples) -> str | None:
        """Return why the stage cannot learn from these samples, if that is so."""
        return None

    @abstractmethod
    def task_losses(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        """Return the terms of the loss on the labelled events, each already weighted."""

    @abstractmethod
    def assess(self, samples: Samples) -> Assessment:
        """Set the trained stage's threshold, and measure it there."""

    def new_metrics(self) -> MetricCollection:
        """Return what validation follows besides the loss."""
        return MetricCollection({})

    def update_metrics(self, scores: Tensor, batch: Batch) -> None:
        """Add a validation batch to `self.metrics`."""

    def scored_chunks(self, samples: Samples, split: Split) -> Iterator[tuple[Events, Array]]:
        """Yield the events that pass the stage's selection, with their scores.

        The selection counts the true signal hits or, behind the noise filter, those that it keeps. The events are
        weighted so that the classes' triggers are in the stage's mixture, and the column `sample` names their class.
        An extra background need not have true signal hits, so before the noise filter all of its events count.
        """
        mixture, selection = self.settings.mixture, Selection.named(self.settings.selection)
        filtered, total = STAGE_KINDS[self.name].filtered, sum(len(samples[name].events[split]) for name in mixture)
        with progress(f"scoring {split.name.lower()} events", total, leave=False, delay=1) as bar:
            for name, share in mixture.items():
                events, unselected = samples[name].events[split], name in EXTRA_BACKGROUNDS and not filtered
                scale = share / (counted_weights(samples[name].triggers[split], name).sum() or 1)
                for whole in events.chunks(CHUNK_EVENTS) if len(events) else [events]:
                    chunk = whole.take(
                        selection.passes(whole, whole.hits.kept if filtered else whole.hits.signal) | unselected
                    )
                    weight = scale * counted_weights(chunk, name)
                    yield chunk.with_rows(weight=weight, sample=np.full(len(chunk), name)), score(self.network, chunk)
                    bar.update(len(whole))

    def forward(self, events: Ragged) -> Output:
        output: Output = self.network(events)
        return output

    def training_step(self, batch: Batch, step: int) -> dict[str, Any]:
        output = self(batch.events)
        terms, domain_logits = self.task_losses(output, batch), None
        if len(batch.measured):
            domain_logits = self.adversary(output.latent[-len(batch.measured) :])
            domain_loss = binary_cross_entropy_with_logits(domain_logits, batch.measured.float())
            terms["domain"] = self.settings.da.weight * domain_loss
        return {"loss": _total(terms), "terms": terms, "domain_logits": domain_logits}

    @torch.no_grad()
    def on_train_batch_end(self, outputs: Any, batch: Batch, number: int) -> None:
        """Read the losses only at the steps that are logged, since a GPU is waited for. A NaN stays until then."""
        trainer: Any = self.trainer
        is_logged = self.global_step % trainer.log_every_n_steps == 0 or trainer.should_stop
        if not is_logged and "train/loss" in trainer.callback_metrics:  # a callback may look for it at any time
            return
        figures = {"loss": _total(outputs["terms"])} | {f"{name}_loss": term for name, term in outputs["terms"].items()}
        if len(batch.measured):
            figures["domain_accuracy"] = ((outputs["domain_logits"] >= 0) == batch.measured).float().mean()
        values = dict(zip(figures, torch.stack(list(figures.values())).cpu(), strict=True))
        if len(batch.measured):
            values["lambda"] = torch.tensor(self.adversary.strength)
        self._require_finite(values["loss"])
        self.log_dict({f"train/{name}": value for name, value in values.items()}, batch_size=len(batch.neutrino))

    def validation_step(self, batch: Batch, step: int) -> None:
        output, size = self(batch.events), len(batch.neutrino)
        self._require_finite(loss := _total(self.task_losses(output, batch)))
        self.totals["loss"].update(loss, size)
        self.totals["events"].update(size)
        self.update_metrics(output.scores, batch)
        for name, metric in (*self.totals.items(), *self.metrics.items()):
            self.log(name, metric, prog_bar=name == "val/loss", batch_size=size)

    def _require_finite(self, loss: Tensor) -> None:
        if not math.isfinite(loss.item()):
            raise UserError(
                f"{self.name}: the loss turned {loss.item()} by step {self.global_step}, so this stage is not saved; "
                f"lower encoder.{self.name}.optimizer.lr, or check that times are in ns"
            )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # Under mixed precision, Lightning cannot clip the gradients of a fused optimiser.
        optimizer = build_optimizer(self, self.recipe.optimizer, fused=self.trainer.precision == "32-true")
        schedule = build_schedule(optimizer, self.recipe.optimizer, self.steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def _total(terms: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(terms.values())).sum()
