"""Training one stage with Lightning, from its last checkpoint if it has one, and keeping its best weights."""

import inspect
import logging
import os
import signal
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import torch
from hydra.utils import instantiate
from lightning import Callback, Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import callbacks as stock
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.strategies import DDPStrategy

from gvdnn.core import ranks
from gvdnn.core.config import as_user_errors
from gvdnn.core.console import say
from gvdnn.core.devices import naming_device
from gvdnn.core.errors import UserError
from gvdnn.core.tracking import Tracker
from gvdnn.training.callbacks import BestCheckpoint, LambdaSchedule, LatestCheckpoint, StageProgress
from gvdnn.training.datamodule import StageData
from gvdnn.training.settings import Training
from gvdnn.training.stages.base import StageModule

NEEDLESS_WARNINGS = (
    "exists and is not empty",  # the stages share a folder of checkpoints
    "ended before the epoch ended",  # `FromStep` resumes without a state of its own
    "does not have many workers",  # batches are slices of arrays
    "LeafSpec",  # torch's notice to Lightning
)


class Fitted(NamedTuple):
    steps: int  # fewer than planned if a callback stopped the training
    best_step: int


def check_lightning_settings(training: Training) -> None:
    """Refuse, before any event is read, the Trainer arguments and callbacks that cannot work."""
    if unknown := (training.trainer.model_extra or {}).keys() - inspect.signature(Trainer).parameters.keys():
        raise UserError(f"unknown key trainer.{min(unknown)}: Lightning's Trainer has no such argument")
    for name, callback in _instantiated(training.callbacks).items():
        if not isinstance(callback, Callback):
            raise UserError(f"callbacks.{name} is a {type(callback).__name__}, and not a Callback of `lightning`")
        if isinstance(callback, stock.GradientAccumulationScheduler):
            raise UserError(
                f"callbacks.{name} would change the number of batches in a step, on which resuming relies; "
                "set +trainer.accumulate_grad_batches"
            )


def fit(
    module: StageModule[Any], data: StageData, training: Training, device: torch.device, output: Path, tracker: Tracker
) -> Fitted:
    """Leave `module` with the weights of its lowest validation loss."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    settings = training.trainer
    best, latest = (output / "checkpoints" / f"{module.name}{ending}.ckpt" for ending in ("", "-latest"))
    if resumed := latest.exists():
        say(f"{module.name} goes on from step {torch.load(latest, 'cpu', weights_only=True)['global_step']:,}.")
    defaults: dict[str, Any] = {
        "precision": settings.precision,
        "accumulate_grad_batches": settings.accumulate_grad_batches,
        "val_check_interval": max(1, module.steps // settings.validations) * settings.accumulate_grad_batches,
        "log_every_n_steps": min(settings.log_every_n_steps, module.steps),
        "gradient_clip_val": module.recipe.optimizer.max_gradient_norm,
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        "default_root_dir": output,
    }
    arguments = defaults | _instantiated(settings.model_extra or {})
    with warnings.catch_warnings(), naming_device(device):
        warnings.filterwarnings("ignore", f".*({'|'.join(NEEDLESS_WARNINGS)})")
        try:
            trainer = Trainer(
                max_steps=module.steps,
                max_epochs=1,
                use_distributed_sampler=False,
                logger=_loggers(module.name, training, output, tracker),
                callbacks=_callbacks(module, training, best, latest),
                **_layout(device),
                **arguments,
            )
            trainer.fit(module, datamodule=data, ckpt_path=latest if resumed else None, weights_only=True)
        except MisconfigurationException as error:
            raise UserError(f"Lightning refuses these settings: {error}") from None
        except SystemExit:  # Lightning exits with 1 for Ctrl-C, and with 0, as if all were well, for a scheduler's stop
            if trainer.received_sigterm:
                raise SystemExit(128 + signal.SIGTERM) from None
            raise KeyboardInterrupt from None
    trainer.strategy.barrier()
    checkpoint = torch.load(best, "cpu", weights_only=True)
    module.load_state_dict(checkpoint["state_dict"])
    module.to(device).eval()
    if trainer.global_step < module.steps:
        say(f"{module.name} was stopped after {trainer.global_step:,} of {module.steps:,} steps.")
    return Fitted(trainer.global_step, int(checkpoint["global_step"]))


def _instantiated(blocks: dict[str, Any]) -> dict[str, Any]:
    """Make a new object of each block that has a `_target_`. A block that is null is left out."""
    with as_user_errors():
        return dict(instantiate({name: block for name, block in blocks.items() if block is not None}, _convert_="all"))


def _callbacks(module: StageModule[Any], training: Training, best: Path, latest: Path) -> list[Callback]:
    callbacks: list[Callback] = [
        LambdaSchedule(module.adversary, module.settings.da.max_lambda),
        BestCheckpoint(best.parent, best.stem, "val/loss", enable_version_counter=False, save_on_train_epoch_end=False),
        *_instantiated(training.callbacks).values(),
        LatestCheckpoint(latest, training.trainer.checkpoint_every),  # last, so that it holds the others' new states
    ]
    if not any(isinstance(callback, stock.LearningRateMonitor) for callback in callbacks):
        callbacks.append(stock.LearningRateMonitor())
    has_bar = any(isinstance(callback, stock.ProgressBar) for callback in callbacks)
    if getattr(training.trainer, "enable_progress_bar", True) and not has_bar:
        callbacks.append(StageProgress(module.name, module.steps))
    return callbacks


def _loggers(name: str, training: Training, output: Path, tracker: Tracker) -> list[Logger]:
    n_logs = len(list(output.glob(f"logs/{name}*")))  # a CSV logger would wipe an earlier attempt's
    loggers: list[Logger] = [CSVLogger(output, "logs", f"{name}-{n_logs + 1}" if n_logs else name)]
    if tracker.run:
        tracker.run.define_metric(f"{name}-*", step_metric="trainer/global_step")
        loggers.append(WandbLogger(experiment=tracker.run, prefix=name))
    return [*loggers, *_instantiated(training.logger.other_loggers).values()]


def _layout(device: torch.device) -> dict[str, Any]:
    """The processes exist already, so Lightning is to start none and to read nothing into Slurm's variables."""
    if ranks.count() == 1:
        devices = [device.index] if device.type == "cuda" else 1
        return {"accelerator": device.type, "devices": devices, "plugins": [LightningEnvironment()]}
    on_machine = int(os.environ["LOCAL_WORLD_SIZE"])
    return {
        "accelerator": device.type,
        "devices": on_machine,
        "num_nodes": ranks.count() // on_machine,
        "strategy": DDPStrategy(broadcast_buffers=False),  # they are constants
        "plugins": [TorchElasticEnvironment()],
    }
