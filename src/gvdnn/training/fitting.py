"""Training one stage with Lightning, and keeping its best weights."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch.callbacks import LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from wandb import Run

from gvdnn.training.callbacks import LambdaSchedule, Progress
from gvdnn.training.datamodule import StageData
from gvdnn.training.modules import StageModule
from gvdnn.training.settings import TrainerSettings


def fit(module: StageModule[Any], data: StageData, settings: TrainerSettings, output: Path, run: Run) -> int:
    """Leave `module` with the weights of its lowest validation loss, and return the step that gave them."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    best = ModelCheckpoint(output / "checkpoints", module.name, monitor="val/loss", save_on_train_epoch_end=False)
    trainer = Trainer(
        accelerator=settings.accelerator,
        devices=settings.devices,
        precision=settings.precision,
        plugins=[LightningEnvironment()],  # one process, also inside a Slurm or MPI job
        max_steps=module.steps,
        max_epochs=1,
        val_check_interval=_interval(module.steps, settings.validations),
        num_sanity_val_steps=0,
        gradient_clip_val=module.recipe.optimizer.max_gradient_norm,
        log_every_n_steps=min(settings.log_every_n_steps, module.steps),
        logger=[CSVLogger(output, "logs", module.name), WandbLogger(experiment=run, prefix=module.name)],
        callbacks=[
            LambdaSchedule(module.adversary, module.settings.da.max_lambda),
            LearningRateMonitor(),
            Progress(module.name),
            best,
        ],
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )
    with warnings.catch_warnings():
        # Batches are slices of arrays in memory, so workers gain nothing; and the stages share a checkpoint folder.
        warnings.filterwarnings("ignore", ".*(does not have many workers|exists and is not empty)")
        warnings.filterwarnings("ignore", ".*LeafSpec")  # torch's notice to Lightning
        try:
            trainer.fit(module, datamodule=data)
        except SystemExit:  # Lightning turns Ctrl-C into exit status 1
            if trainer.interrupted:
                raise KeyboardInterrupt from None
            raise
    checkpoint = torch.load(best.best_model_path, weights_only=True)
    module.load_state_dict(checkpoint["state_dict"])
    module.to(trainer.strategy.root_device).eval()
    return int(checkpoint["global_step"])


def _interval(steps: int, validations: int) -> int:
    """Steps between validations, rounded down so that the last of them comes at the very end or just before it."""
    return max(1, steps // validations)
