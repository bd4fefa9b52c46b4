"""The callbacks that every training has."""

import sys
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint, TQDMProgressBar
from tqdm import tqdm

from gvdnn.core.console import progress
from gvdnn.networks.adversary import DomainClassifier


class LambdaSchedule(Callback):
    """Raise the gradient reversal's lambda linearly, from 0 at the first step to `max_lambda` at the last."""

    def __init__(self, adversary: DomainClassifier, max_lambda: float) -> None:
        self.adversary, self.max_lambda = adversary, max_lambda

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self.adversary.strength = self.max_lambda * trainer.global_step / max(trainer.max_steps - 1, 1)


class BestCheckpoint(ModelCheckpoint):
    """Lightning tells the states of callbacks apart by their class, so users remain free to add a `ModelCheckpoint`."""


class LatestCheckpoint(Checkpoint):
    """Save the state that a killed job goes on from, every so many steps.

    It waits for the last batch of a step, since a checkpoint holds no gradients. It also waits for a validation that is
    due at that step, which Lightning would not make up for on resuming.
    """

    def __init__(self, path: Path, every: int) -> None:
        self.path, self.every, self._is_due = path, every, False

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, number: int
    ) -> None:
        self._is_due = (number + 1) % (self.every * trainer.accumulate_grad_batches) == 0
        if not trainer.val_check_batch or (number + 1) % trainer.val_check_batch:
            self._save_if_due(trainer)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._save_if_due(trainer)

    def _save_if_due(self, trainer: Trainer) -> None:
        if self._is_due and not trainer.should_stop:  # a job that resumed from there would not know to stop
            trainer.save_checkpoint(self.path, weights_only=False)
        self._is_due = False


class StageProgress(TQDMProgressBar):
    """Lightning's bar, named after the stage and without one for each validation. In a log file it redraws rarely."""

    def __init__(self, name: str, steps: int) -> None:
        super().__init__(refresh_rate=5 if sys.stderr.isatty() else max(steps // 10, 100))
        self.name = name

    def init_train_tqdm(self) -> Any:
        done = self.trainer.global_step * self.trainer.accumulate_grad_batches
        return progress(self.name, int(self.total_train_batches), unit="batches", initial=done)

    def init_validation_tqdm(self) -> Any:
        return tqdm(disable=True)

    def on_train_epoch_start(self, *_: Any) -> None:
        """A stage is one epoch, so its bar keeps its name."""

    def get_metrics(self, trainer: Trainer, module: LightningModule) -> dict[str, Any]:
        return dict(trainer.progress_bar_metrics)

    def on_exception(self, *_: Any) -> None:
        if self._train_progress_bar is not None:
            self.train_progress_bar.close()
