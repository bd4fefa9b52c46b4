"""A command's config: composed by Hydra from `conf/` and the overrides, and from then on a plain dictionary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from gvdnn.core.arguments import FOLDER_KEYS, GIVEN, as_overrides
from gvdnn.core.errors import UserError

Config = dict[str, Any]


def compose(verb: str, arguments: Sequence[str], config_dir: Path | None = None) -> Config:
    """Return the config of `gvdnn <verb> <arguments>`. `config_dir` is the command line's `--config-dir`."""
    folders = [config_dir.expanduser().absolute()] if config_dir else []
    search = [f"hydra.searchpath=['file://{folder}']" for folder in folders]
    with as_user_errors():
        return as_plain(_composed(verb, [*search, *as_overrides(list(arguments))]), folders)


def _composed(verb: str, overrides: list[str]) -> DictConfig:
    shared = GlobalHydra.instance()
    running, shared.hydra = shared.hydra, None  # the caller may be a Hydra program, as our commands are
    try:
        with hydra.initialize_config_module("gvdnn.conf", version_base="1.3"):
            return hydra.compose(verb, overrides)
    finally:
        GlobalHydra.instance().hydra = running


def as_plain(composed: DictConfig, folders: Sequence[Path] = ()) -> Config:
    """Resolve a composed config. `detector=x` also finds `detector/x.yaml` in the user's `folders`, like `format=`."""
    config = cast(Config, OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    for key, value in config.pop(GIVEN, {}).items():
        if key not in config:
            raise UserError(f"unknown key {key}")
        config[key] = value
    for key in FOLDER_KEYS & config.keys():
        for path in (folder / key / f"{config[key]}.yaml" for folder in folders):
            if path.is_file():
                config[key] = str(path)
    return config


def refuse_unused(config: Config, verb: str, keys: Iterable[str], reason: str) -> None:
    """Refuse unknown keys, and any of `keys` that is not at its default, since it would have no effect.

    `keys` may be dotted, and `reason` ends the sentence "<key> has no effect ...".
    """
    defaults = defaults_of(verb)
    if unknown := sorted(config.keys() - {*defaults.keys(), "output"}):
        raise UserError(f"unknown key {unknown[0]}")
    given = OmegaConf.create(config)
    for key in keys:
        values = (OmegaConf.select(tree, key) for tree in (given, defaults))
        value, default = (OmegaConf.to_container(v, resolve=True) if OmegaConf.is_config(v) else v for v in values)
        if changed := _first_changed(value, default, key):
            raise UserError(f"{changed} has no effect {reason}")


@cache
def defaults_of(verb: str) -> DictConfig:
    """Return the verb's config without overrides. All callers share it, so none may change it."""
    return _composed(verb, [])


def refuse_mistyped(value: object, default: object, key: str) -> None:
    """Refuse text in the place of a number or a truth value, before the code that knows the setting is imported."""
    from pydantic import TypeAdapter, ValidationError

    if isinstance(value, dict) and isinstance(default, DictConfig):
        for name in value:
            refuse_mistyped(value[name], default.get(name), f"{key}.{name}")
    elif isinstance(value, str) and isinstance(default, int | float):
        try:
            TypeAdapter(bool if isinstance(default, bool) else float).validate_python(value)
        except ValidationError as error:
            raise UserError(f"{key}={value}: {error.errors()[0]['msg']}") from None


def _first_changed(value: object, default: object, key: str) -> str | None:
    if not (isinstance(value, dict) and isinstance(default, dict)):
        return None if value == default else key
    return next(filter(None, (_first_changed(value[name], default.get(name), f"{key}.{name}") for name in value)), None)


@contextmanager
def as_user_errors() -> Iterator[None]:
    """Turn Hydra's complaints about a command line into short errors."""
    try:
        yield
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key}= is required") from None
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error) or str(error.__cause__)
        if unknown := re.match(r"Could not override '(.+?)'\.", message):
            raise UserError(f"unknown key {unknown[1]}") from None
        raise UserError(message.partition("Config search path")[0].strip()) from None
