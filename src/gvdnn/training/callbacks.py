"""The schedule of domain adaptation, and the progress bar."""

from typing import Any

from lightning import Callback, LightningModule, Trainer

from gvdnn.core.console import progress
from gvdnn.networks.adversary import DomainClassifier


class LambdaSchedule(Callback):
    """Raise the gradient reversal's lambda linearly, from 0 at the first step to `max_lambda` at the last."""

    def __init__(self, adversary: DomainClassifier, max_lambda: float) -> None:
        self.adversary, self.max_lambda = adversary, max_lambda

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self.adversary.strength = self.max_lambda * trainer.global_step / max(trainer.max_steps - 1, 1)


class Progress(Callback):
    def __init__(self, description: str) -> None:
        self.description = description

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar = progress(self.description, trainer.max_steps, unit="steps", initial=trainer.global_step)

    def on_train_batch_end(self, *_: Any) -> None:
        self.bar.update()

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar.set_postfix_str(f"validation loss {trainer.callback_metrics['val/loss']:.4f}", refresh=False)

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()

    def on_exception(self, *_: Any) -> None:
        if hasattr(self, "bar"):
            self.bar.close()
