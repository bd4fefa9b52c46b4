"""Every command as a Python call, for notebooks and scripts."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from hydra import compose, initialize_config_module

from gvdnn.core.arguments import as_overrides
from gvdnn.core.command import Config, as_plain
from gvdnn.core.output import output_folder


class Outcome(NamedTuple):
    output: Path
    result: float | None  # what a sweep ranks by; lower is better


def configure(verb: str, *overrides: str, **settings: object) -> Config:
    """Return the config that `gvdnn <verb> <overrides>` would run with."""
    arguments = [*overrides, *(f"{key}={value}" for key, value in settings.items())]
    with initialize_config_module("gvdnn.conf", version_base="1.3"):
        return as_plain(compose(verb, as_overrides(arguments)))


def run(verb: str, *overrides: str, **settings: object) -> Outcome:
    """Do in this process what `gvdnn <verb> <overrides>` does."""
    config = configure(verb, *overrides, **settings)
    output = Path(config.pop("output")).expanduser()
    with output_folder(output, config, overrides) as record:
        record["result"] = getattr(import_module(f"gvdnn.{verb}"), verb)(config, output)
    return Outcome(output, record["result"])
