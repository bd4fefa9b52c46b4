"""One W&B run for each job."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ConfigDict, PositiveFloat, model_validator

from gvdnn.core.errors import UserError
from gvdnn.core.ranks import is_first
from gvdnn.core.settings import Settings

if TYPE_CHECKING:
    import wandb


class Tracking(Settings):
    """The group `logger`: W&B's settings, and blocks with a `_target_` for any other logger of Lightning.

    A user's own file in that group need not mention W&B, which is then off.
    """

    model_config = ConfigDict(extra="allow")

    mode: Literal["auto", "offline", "online", "disabled"] = "disabled"
    project: str | None = None
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: tuple[str | int, ...] = ()
    notes: str | None = None
    timeout: PositiveFloat = 30

    @property
    def other_loggers(self) -> dict[str, Any]:
        return self.model_extra or {}

    @model_validator(mode="after")
    def _others_have_targets(self) -> Self:
        for name, block in self.other_loggers.items():
            if not (isinstance(block, dict) and "_target_" in block):
                raise ValueError(f"unknown key {name}; another logger is added as +logger.<name>._target_=<its class>")
        return self


class Tracker:
    """What a job tells its W&B run. With `mode: disabled` there is no run, and W&B is not even imported."""

    def __init__(self, run: "wandb.Run | None") -> None:
        self.run = run
        self._artifacts: dict[str, list[str]] = {"made": [], "used": []}

    def summarise(self, figures: dict[str, Any]) -> None:
        if self.run:
            self.run.summary.update(figures)

    def log_table(self, key: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        """Log a table. Each column holds one type of value, or None."""
        if self.run:
            import wandb

            self.run.log({key: wandb.Table(list(header), [list(row) for row in rows])})

    def log_image(self, key: str, path: Path) -> None:
        if self.run:
            import wandb

            self.run.log({key: wandb.Image(path)})

    def log_files(self, kind: str, *paths: Path) -> None:
        """Log the job's result, such as a `model` folder, as an artifact of that kind."""
        if self.run:
            self.run.log_artifact(self._artifact(kind, paths, "made"))

    def use_files(self, kind: str, *paths: Path) -> None:
        """Link the run to the artifact that an earlier job logged. Offline, W&B can only record its name."""
        if self.run:
            artifact = self._artifact(kind, paths, "used")
            if not self.run.offline:
                self.run.use_artifact(artifact)

    def _artifact(self, kind: str, paths: Sequence[Path], role: str) -> "wandb.Artifact":
        """Make an artifact that is named by its content, so that all jobs with the same files share it."""
        import wandb

        files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
        files = [file for file in files if file.is_file()]
        digest = sha256(b"".join(sha256(file.read_bytes()).digest() for file in files))
        artifact = wandb.Artifact(f"{kind}-{digest.hexdigest()[:12]}", type=kind)
        for file in files:
            artifact.add_file(str(file), policy="immutable", skip_cache=True)  # W&B then keeps no copy elsewhere
        self._artifacts[role].append(artifact.name)
        self.summarise({f"{role}_artifacts": self._artifacts[role]})
        return artifact


@contextmanager
def tracked(tracking: Tracking, output: Path, config: dict[str, Any], verb: str = "train") -> Iterator[Tracker]:
    """Open a run under `<output>/wandb` that ends with the block. Left open, it would swallow a sweep's next job."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # W&B otherwise reports to its makers, even offline
    if tracking.mode == "disabled" or not is_first():
        yield Tracker(None)
        return
    run = _start(tracking, verb, output, config)
    try:
        yield Tracker(run)
    except BaseException:
        run.finish(exit_code=1)
        raise
    run.finish(exit_code=0)


def _start(tracking: Tracking, verb: str, output: Path, config: dict[str, Any]) -> "wandb.Run":
    # Whoever starts `wandb agent` asks for a run that its server can see.
    online = tracking.mode == "online" or (tracking.mode == "auto" and "WANDB_SWEEP_ID" in os.environ)
    mode: Literal["online", "offline"] = "online" if online else "offline"
    import wandb

    wandb.setup(wandb.Settings(mode=mode, silent=True, console="off"))
    if online and not wandb.login(prompt=False, verify=False):
        raise UserError("logger.mode=online needs a W&B key: run `wandb login` or set WANDB_API_KEY")
    # What has not been uploaded when the time is up stays on disk, for `wandb sync`.
    patience = wandb.Settings(init_timeout=tracking.timeout, finish_timeout=10 * tracking.timeout)
    is_new = not (output / "wandb").exists()
    names = tracking.model_dump(include={"project", "entity", "group", "notes"})
    names |= {"name": tracking.name or f"{verb} {'/'.join(output.parts[-2:])}", "job_type": verb}
    tags = [str(tag) for tag in tracking.tags] or None
    try:
        return wandb.init(**names, tags=tags, mode=mode, dir=output.absolute(), config=config, settings=patience)
    except wandb.Error as error:
        if is_new:
            shutil.rmtree(output / "wandb", ignore_errors=True)  # so that the corrected command finds its output free
        raise UserError(f"W&B cannot be reached; logger.mode=offline works without it ({error})") from None
