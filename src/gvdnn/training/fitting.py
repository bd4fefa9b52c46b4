"""Training one stage with Lightning, from its last checkpoint if it has one, and keeping its best weights."""

import logging
import os
import signal
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from lightning.pytorch.callbacks import LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.strategies import DDPStrategy
from wandb import Run

from gvdnn.core import ranks
from gvdnn.core.console import say
from gvdnn.training.callbacks import LambdaSchedule, Progress
from gvdnn.training.datamodule import StageData
from gvdnn.training.modules import StageModule
from gvdnn.training.settings import TrainerSettings

NEEDLESS_WARNINGS = (
    "exists and is not empty",  # the stages share a folder of checkpoints
    "ended before the epoch ended",  # `FromStep` resumes without a state of its own
    "does not have many workers",  # batches are slices of arrays
    "LeafSpec",  # torch's notice to Lightning
)


def fit(module: StageModule[Any], data: StageData, settings: TrainerSettings, output: Path, run: Run | None) -> int:
    """Leave `module` with the weights of its lowest validation loss, and return the step that gave them."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    folder = output / "checkpoints"
    saver = partial(ModelCheckpoint, folder, enable_version_counter=False, save_on_train_epoch_end=False)
    best = saver(module.name, monitor="val/loss")
    latest = saver(f"{module.name}-latest", every_n_train_steps=settings.checkpoint_every)
    resume = folder / f"{module.name}-latest.ckpt"
    if resumed := resume.exists():
        say(f"{module.name} goes on from step {torch.load(resume, weights_only=True)['global_step']:,}.")
    n_logs = len(list(output.glob(f"logs/{module.name}*")))  # a CSV logger would wipe an earlier attempt's
    trainer = Trainer(
        accelerator=settings.accelerator,
        precision=settings.precision,
        max_steps=module.steps,
        max_epochs=1,
        val_check_interval=max(1, module.steps // settings.validations),
        num_sanity_val_steps=0,
        gradient_clip_val=module.recipe.optimizer.max_gradient_norm,
        log_every_n_steps=min(settings.log_every_n_steps, module.steps),
        logger=[
            CSVLogger(output, "logs", f"{module.name}-{n_logs + 1}" if n_logs else module.name),
            *([WandbLogger(experiment=run, prefix=module.name)] if run else []),
        ],
        callbacks=[
            LambdaSchedule(module.adversary, module.settings.da.max_lambda),
            LearningRateMonitor(),
            Progress(module.name),
            best,
            latest,
        ],
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
        **_layout(),
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*({'|'.join(NEEDLESS_WARNINGS)})")
        try:
            trainer.fit(module, datamodule=data, ckpt_path=resume if resumed else None, weights_only=True)
        except SystemExit:  # Lightning exits with 1 for Ctrl-C, and with 0, as if all were well, for a scheduler's stop
            if trainer.received_sigterm:
                raise SystemExit(128 + signal.SIGTERM) from None
            raise KeyboardInterrupt from None
    trainer.strategy.barrier()
    checkpoint = torch.load(folder / f"{module.name}.ckpt", "cpu", weights_only=True)
    module.load_state_dict(checkpoint["state_dict"])
    module.to(trainer.strategy.root_device).eval()
    return int(checkpoint["global_step"])


def n_ranks() -> int:
    return int(os.environ["WORLD_SIZE"]) if ranks.is_distributed() else 1


def _layout() -> dict[str, Any]:
    """The processes exist already, so Lightning is to start none and to read nothing into Slurm's variables."""
    if n_ranks() == 1:
        return {"devices": 1, "plugins": [LightningEnvironment()]}
    devices = int(os.environ["LOCAL_WORLD_SIZE"])
    strategy = DDPStrategy(broadcast_buffers=False)  # they are constants
    return {
        "devices": devices,
        "num_nodes": n_ranks() // devices,
        "strategy": strategy,
        "plugins": [TorchElasticEnvironment()],
    }
