"""One W&B run for each job."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import PositiveFloat

from gvdnn.core.errors import UserError
from gvdnn.core.ranks import is_first
from gvdnn.core.settings import Settings

if TYPE_CHECKING:
    from wandb import Run


class Tracking(Settings):
    mode: Literal["offline", "online", "disabled"]
    project: str
    entity: str | None
    name: str | None
    group: str | None
    timeout: PositiveFloat


@contextmanager
def tracked(tracking: Tracking, output: Path, config: dict[str, Any]) -> Iterator["Run"]:
    """A run under `<output>/wandb` that ends with the block. Left open, it would swallow a sweep's next job."""
    mode = tracking.mode if is_first() else "disabled"
    if mode != "online":
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # W&B otherwise reports to its makers even when offline
    import wandb

    wandb.setup(wandb.Settings(mode=mode, silent=True, console="off"))
    if mode == "online" and not wandb.login(prompt=False, verify=False):
        raise UserError("logger.mode=online needs a W&B key: run `wandb login` or set WANDB_API_KEY")
    # What has not been uploaded when the time is up stays on disk, for `wandb sync`.
    patience = wandb.Settings(init_timeout=tracking.timeout, finish_timeout=10 * tracking.timeout)
    is_new = not (output / "wandb").exists()
    names = tracking.model_dump(exclude={"mode", "timeout"})
    try:
        run = wandb.init(**names, mode=mode, dir=output if is_first() else None, config=config, settings=patience)
    except wandb.Error as error:
        if is_new:
            shutil.rmtree(output / "wandb", ignore_errors=True)  # so that the corrected command finds its output free
        raise UserError(f"W&B cannot be reached; logger.mode=offline trains without it ({error})") from None
    try:
        yield run
    except BaseException:
        run.finish(exit_code=1)
        raise
    run.finish(exit_code=0)


def log_model(run: "Run", folder: Path) -> None:
    import wandb

    artifact = wandb.Artifact(f"model-{run.id}", type="model")
    artifact.add_dir(str(folder), policy="immutable", skip_cache=True)  # W&B then keeps no copy outside the output
    run.log_artifact(artifact)
