"""Every command as a Python call, for notebooks and scripts."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from gvdnn.core.arguments import as_arguments
from gvdnn.core.command import VERBS, execute
from gvdnn.core.config import Config, compose
from gvdnn.core.errors import UserError


class Outcome(NamedTuple):
    output: Path  # the folder that the command has filled
    result: float | None  # what a sweep ranks by; lower is better


def configure(verb: str, *overrides: str, config_dir: str | os.PathLike[str] | None = None, **settings: Any) -> Config:
    """Return the config of `gvdnn <verb> <overrides>` as a dictionary, which may be edited and given to `run`.

    Keywords are overrides too: `trainer={"max_steps": 10}` is `"trainer.max_steps=10"`.
    """
    if verb not in VERBS:
        raise UserError(f"{verb} is not one of the commands {', '.join(VERBS)}")
    return compose(verb, [*overrides, *as_arguments(settings)], Path(config_dir) if config_dir else None)


def run(verb: str, *overrides: str | Config, **settings: Any) -> Outcome:
    """Do in this process what `gvdnn <verb>` does. It takes what `configure` takes, or else that function's result."""
    typed = [override for override in overrides if isinstance(override, str)]
    if len(typed) == len(overrides):
        config = configure(verb, *typed, **settings)
    elif isinstance(overrides[0], dict) and len(overrides) == 1 and not settings and verb in VERBS:
        config = overrides[0]
    else:
        raise UserError("gvdnn.run takes a command's name, and then either overrides or one config")
    result = execute(getattr(import_module(f"gvdnn.{verb}"), verb), config, [*typed, *as_arguments(settings)])
    return Outcome(Path(str(config["output"])).expanduser(), result)
