"""The edge where Hydra ends: a command gets a plain config and a fresh output folder."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NoReturn, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from gvdnn.runs.arguments import GIVEN, as_overrides, is_sweep
from gvdnn.runs.errors import UserError
from gvdnn.runs.output import output_folder, refuse_existing

Config = dict[str, Any]
Command = Callable[[Config, Path], float | None]  # may return a figure of merit, for sweeps


def launch(name: str, command: Command) -> None:
    """Run `command` on `conf/<name>.yaml` and the command line's overrides, once or as a sweep."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors, and leaves reporting them to us
    arguments = sys.argv[1:]
    sys.argv[1:] = as_overrides(arguments)
    with _reporting():
        if is_sweep(arguments):  # Hydra writes into a sweep's folder before the first job starts
            for argument in arguments:
                if argument.startswith("output="):
                    refuse_existing(Path(argument.removeprefix("output=").strip("'\"")))
        hydra.main("pkg://gvdnn.conf", name, version_base="1.3")(lambda config: _run_job(command, config))()


def as_plain(composed: DictConfig) -> Config:
    config = cast(Config, OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    for key, value in config.pop(GIVEN, {}).items():
        if key not in config:
            raise UserError(f"unknown key {key}")
        config[key] = value
    return config


def _run_job(command: Command, composed: DictConfig) -> float | None:
    """A sweep's job leaves its errors to Hydra, which runs the other jobs first and names the one that failed."""
    in_sweep = HydraConfig.get().mode == RunMode.MULTIRUN
    with nullcontext() if in_sweep else _reporting():
        config = as_plain(composed)
        given = str(config.pop("output"))
        output = Path(HydraConfig.get().runtime.output_dir if in_sweep else given).expanduser()
        with output_folder(output, config):
            return command(config, output)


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
