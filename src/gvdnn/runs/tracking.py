"""One W&B run for each job."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from gvdnn.runs.errors import UserError
from gvdnn.runs.settings import Settings

if TYPE_CHECKING:
    from wandb import Run


class Tracking(Settings):
    mode: Literal["offline", "online", "disabled"]
    project: str
    entity: str | None
    name: str | None
    group: str | None


@contextmanager
def tracked(tracking: Tracking, output: Path, config: dict[str, Any]) -> Iterator["Run"]:
    """A run under `<output>/wandb` that ends with the block. Left open, it would swallow a sweep's next job."""
    if tracking.mode != "online":
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # W&B otherwise reports to its makers even when offline
    import wandb

    wandb.setup(wandb.Settings(mode=tracking.mode, silent=True, console="off"))
    if tracking.mode == "online" and not wandb.login(prompt=False, verify=False):
        raise UserError("logger.mode=online needs a W&B key: run `wandb login` or set WANDB_API_KEY")
    run = wandb.init(**tracking.model_dump(), dir=output, config=config)
    try:
        yield run
    except BaseException:
        run.finish(exit_code=1)
        raise
    run.finish(exit_code=0)
