"""Starting a command: Hydra composes its config, and it gets that as a dictionary, with an output folder."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, NoReturn, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from gvdnn.core import ranks
from gvdnn.core.arguments import as_overrides, is_sweep
from gvdnn.core.config import Config as Config
from gvdnn.core.config import as_plain, as_user_errors
from gvdnn.core.environment import redirect_from_read_only_home
from gvdnn.core.errors import UserError
from gvdnn.core.help import help_of
from gvdnn.core.output import finished_record, output_folder
from gvdnn.core.registry import load_plugins

VERBS = (
    *("train", "predict", "evaluate", "calibrate", "threshold", "candidates"),
    *("export", "check", "simulate", "modulation"),
)
HELP_FLAGS = {"-h", "--help"}

Command = Callable[[Config, Path], float | None]  # may return a result for sweeps; lower is better


def launch(name: str, command: Command) -> None:
    """Run `command` on `conf/<name>.yaml` and the command line's overrides, once or as a sweep."""
    if HELP_FLAGS & set(sys.argv[1:]):
        print(help_of(name))
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors, and leaves reporting them to us
    atexit.register(gc.freeze)  # Python would spend a second on taking torch's objects apart
    arguments = sys.argv[1:]
    sys.argv[1:] = as_overrides(arguments)
    finished = False
    with _reporting():
        if ranks.is_distributed() and (
            name != "train" or is_sweep(arguments) or not any(a.startswith("output=") for a in arguments)
        ):
            raise UserError(
                "torchrun is for one training run, and needs output= so that all its processes use one folder"
            )
        try:
            hydra.main("pkg://gvdnn.conf", name, version_base="1.3")(lambda config: _run_job(command, config))()
            finished = True
        finally:
            if SweepFolder.claimed:
                from gvdnn.core import sweeps

                sweeps.close(SweepFolder.claimed, finished)


def execute(command: Command, config: Config, overrides: Sequence[str], in_sweep: bool = False) -> float | None:
    """Load the config's plugins, claim its output folder, and run `command` there. A sweep keeps a finished job."""
    redirect_from_read_only_home()
    config = dict(config)
    output, plugins = Path(str(config.pop("output"))).expanduser(), config.pop("plugins")
    load_plugins(map(str, plugins if isinstance(plugins, list) else [plugins]))
    if not ranks.is_first():
        return command(config, output)
    if in_sweep and (record := finished_record(output, config)):
        return cast(float | None, record["result"])
    with output_folder(output, config, overrides=overrides) as record:
        record["result"] = result = command(config, output)
    return result


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Pause the garbage collector, which would spend a second on searching the libraries' new objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class SweepFolder(Callback):
    """Claims a sweep's folder. This callback is the only code of ours that runs before Hydra writes there."""

    claimed: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        from gvdnn.core import sweeps

        with _reporting():  # Hydra would turn an error into a warning
            config.hydra.sweep.dir = str(folder := Path(config.hydra.sweep.dir).expanduser())
            sweeps.claim(folder, list(config.hydra.overrides.task))
        SweepFolder.claimed = folder


def _run_job(command: Command, composed: DictConfig) -> float | None:
    """Run one job. In a sweep its errors go to Hydra, which runs the other jobs first and then names this one."""
    job = HydraConfig.get()
    in_sweep = job.mode == RunMode.MULTIRUN
    with nullcontext() if in_sweep else _reporting():
        if in_sweep:
            composed.output = job.runtime.output_dir  # so that ${output} is the job's own folder
            ranks.sweep_job.set(job.job.num)
        config = as_plain(composed, [Path(s.path) for s in job.runtime.config_sources if s.schema == "file"])
        if in_sweep and "logger" in config:
            config["logger"]["group"] = config["logger"].get("group") or str(job.sweep.dir)
        return execute(command, config, list(job.overrides.task), in_sweep)


@contextmanager
def _reporting() -> Iterator[None]:
    """End the program with one line for a mistake of the user's. A bug in gvdnn keeps its traceback."""
    try:
        with as_user_errors():
            yield
    except (UserError, OSError) as error:
        fail(str(error))
    except KeyboardInterrupt:
        fail("interrupted", status=130)


def fail(message: str, status: int = 2) -> NoReturn:
    print("error:", " ".join(line.strip() for line in message.strip().splitlines()), file=sys.stderr)
    sys.exit(status)
