"""The edge where Hydra ends: a command gets a plain config and an output folder of its own."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, NoReturn, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from gvdnn.core import ranks
from gvdnn.core.arguments import FOLDER_KEYS, GIVEN, as_overrides, is_sweep
from gvdnn.core.errors import UserError
from gvdnn.core.output import finished_record, output_folder

Config = dict[str, Any]
Command = Callable[[Config, Path], float | None]  # may return a result for sweeps; lower is better


def launch(name: str, command: Command) -> None:
    """Run `command` on `conf/<name>.yaml` and the command line's overrides, once or as a sweep."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors, and leaves reporting them to us
    arguments = sys.argv[1:]
    sys.argv[1:] = as_overrides(arguments)
    finished = False
    with _reporting():
        if ranks.is_distributed() and (
            name != "train" or is_sweep(arguments) or not any(a.startswith("output=") for a in arguments)
        ):
            raise UserError("torchrun is for one training run with output= given, so that all ranks agree on it")
        try:
            hydra.main("pkg://gvdnn.conf", name, version_base="1.3")(lambda config: _run_job(command, config))()
            finished = True
        finally:
            if SweepFolder.claimed:
                from gvdnn.core import sweeps

                sweeps.close(SweepFolder.claimed, finished)


class SweepFolder(Callback):
    """Hydra writes into a sweep's folder before the first job starts, and this is the one call that comes earlier."""

    claimed: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        from gvdnn.core import sweeps

        with _reporting():  # Hydra would turn an error into a warning
            config.hydra.sweep.dir = str(folder := Path(config.hydra.sweep.dir).expanduser())
            sweeps.claim(folder, list(config.hydra.overrides.task))
        SweepFolder.claimed = folder


def as_plain(composed: DictConfig) -> Config:
    config = cast(Config, OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    for key, value in config.pop(GIVEN, {}).items():
        if key not in config:
            raise UserError(f"unknown key {key}")
        config[key] = value
    return config


def _run_job(command: Command, composed: DictConfig) -> float | None:
    """A sweep's job leaves its errors to Hydra, which runs the other jobs first and names the one that failed."""
    job = HydraConfig.get()
    in_sweep = job.mode == RunMode.MULTIRUN
    with nullcontext() if in_sweep else _reporting():
        config = as_plain(composed)
        _find_users_files(config, [Path(s.path) for s in job.runtime.config_sources if s.schema == "file"])
        given = str(config.pop("output"))
        output = Path(job.runtime.output_dir if in_sweep else given).expanduser()
        if not ranks.is_first():
            return command(config, output)
        if in_sweep and "logger" in config:
            config["logger"]["group"] = config["logger"]["group"] or str(job.sweep.dir)
        if in_sweep and (record := finished_record(output, config)):
            return cast(float | None, record["result"])
        with output_folder(output, config, overrides=list(job.overrides.task)) as record:
            record["result"] = result = command(config, output)
        return result


def _find_users_files(config: Config, folders: list[Path]) -> None:
    """With `--config-dir mine`, `detector=x` may also mean `mine/detector/x.yaml`, and `format=` likewise."""
    for key in FOLDER_KEYS & config.keys():
        for path in (folder / key / f"{config[key]}.yaml" for folder in folders):
            if path.is_file():
                config[key] = str(path)


@contextmanager
def _reporting() -> Iterator[None]:
    """End the program with one line for a mistake of the user's. Ours keep their traceback."""
    try:
        yield
    except MissingMandatoryValue as error:
        _fail(f"{error.full_key}= is required")
    except (UserError, HydraException, OmegaConfBaseException, OSError) as error:
        message = str(error) or str(error.__cause__)
        unknown = re.match(r"Could not override '(.+?)'\.", message)
        _fail(f"unknown key {unknown[1]}" if unknown else message.partition("Config search path")[0])
    except KeyboardInterrupt:
        _fail("interrupted", status=130)


def _fail(message: str, status: int = 2) -> NoReturn:
    print("error:", " ".join(line.strip() for line in message.strip().splitlines()), file=sys.stderr)
    sys.exit(status)
