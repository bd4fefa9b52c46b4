"""The command line as people type it, rewritten so that Hydra's grammar leaves its meaning alone."""

import os
import re
from collections.abc import Iterator, Mapping

from hydra.core.override_parser.types import Quote, QuotedString

SAMPLE_KEY = r"data\.(?!events$|simulated$|extra_backgrounds$)\w+"  # the files of one sample
PATH_KEY = rf"output|input|model|upstream|init\.model|calibration|cache|detector|format|plugins|live_times|{SAMPLE_KEY}"
TEXT_KEY = r"\.(input\.names\.|input\.module_prefix|baseline\.(flag|tmva))"  # a column or a formula, such as wf[0]
# Hydra takes a key that is also a folder of conf/ for a config group. These are plain strings, so they travel
# under `GIVEN`, from where the command's config takes them back.
FOLDER_KEYS, GIVEN = {"detector", "format"}, "given"
HYDRA_FLAG = r"--(config-\w+|cfg|package|info|experimental-rerun)"


def is_sweep(arguments: list[str]) -> bool:
    return bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments))


def as_overrides(arguments: list[str]) -> list[str]:
    """Quote paths, expand `stage.<key>` to the selected stage's key, and let a named sample imply `data=files`."""
    arguments = list(map(_without_hyphens, arguments))
    given = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    overrides, has_data = [], "data" in given
    for argument in arguments:
        key, equals, value = argument.partition("=")
        name = key.lstrip("+")
        if equals and re.fullmatch(SAMPLE_KEY, name) and not has_data:
            overrides.append("data=files")
            has_data = True
        if equals and re.fullmatch(PATH_KEY, name):
            value = _quote_paths(value, sweep=is_sweep(arguments) and key != "output")
        elif name.startswith("stage.") and "stage" in given:
            key = key.replace("stage.", f"stages.{given['stage']}.", 1)
        if re.search(TEXT_KEY, key) and not _needs_no_quotes(value):
            value = _quoted(value)
        if equals and name in FOLDER_KEYS:
            key = f"+{GIVEN}.{name}"
        overrides.append(key + equals + value)
    return overrides


def as_arguments(settings: Mapping[str, object], prefix: str = "") -> Iterator[str]:
    """Write Python values as a command line would have them: `trainer={"devices": 2}` is `trainer.devices=2`."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from as_arguments(value, f"{prefix}{key}.")
        elif isinstance(value, str) and not re.search(r"[^\w./-]", value):  # it may be the choice of a config group
            yield f"{prefix}{key}={value}"
        else:
            yield f"{prefix}{key}={_written(value)}"


def _written(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return _quoted(os.fspath(value))
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_written, value))}]"
    return "null" if value is None else str(value)


def _without_hyphens(argument: str) -> str:
    """Turn `--key=value`, as `wandb agent` writes a setting, into `key=value`."""
    key, equals, _ = argument.partition("=")
    return argument.removeprefix("--") if equals and not re.fullmatch(HYDRA_FLAG, key) else argument


def _quote_paths(value: str, sweep: bool) -> str:
    """Quote each path: unquoted, Hydra rejects Cyrillic, `[1-4]`, `=` and `;`, and reads `2020_01` as a number."""
    if _needs_no_quotes(value):
        return value
    if sweep:
        choices = re.split(r",(?![^\[]*\])", value)  # commas outside brackets
        return ",".join(_quote_paths(choice, sweep=False) for choice in choices)
    if value.startswith("[") and value.endswith("]"):
        items = re.findall(r"""\s*('(?:\\.|[^'])*'|"[^"]*"|[^,]+)""", value[1:-1])
        return f"[{','.join(_quote_paths(item.strip(), sweep=False) for item in items if item.strip())}]"
    return _quoted(value)


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _needs_no_quotes(value: str) -> bool:
    return value == "null" or value.startswith(("'", '"'))
