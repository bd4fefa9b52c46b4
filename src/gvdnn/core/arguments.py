"""The command line as people type it, rewritten so that Hydra's grammar leaves its meaning alone."""

import re

from hydra.core.override_parser.types import Quote, QuotedString

SAMPLE_KEYS = {
    f"data.{name}" for name in ("eas", "nu_atm", "nu_cosm", "exp", "known", "neutron", "blank", "background")
}
PATH_KEYS = {
    "output",
    "input",
    "model",
    "upstream",
    "init.model",
    "calibration",
    "cache",
    "detector",
    "format",
} | SAMPLE_KEYS
# Hydra takes a key that is also a folder of conf/ for a config group. These are plain strings, so they travel
# under `GIVEN`, from where the command's config takes them back.
FOLDER_KEYS, GIVEN = {"detector", "format"}, "given"


def is_sweep(arguments: list[str]) -> bool:
    return bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments))


def as_overrides(arguments: list[str]) -> list[str]:
    """Quote paths, expand `stage.<key>` to the selected stage's key, and let a named sample imply `data=files`."""
    given = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    overrides = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if equals and key.lstrip("+") in PATH_KEYS:
            value = _quote_paths(value, sweep=is_sweep(arguments) and key != "output")
        elif key.lstrip("+").startswith("stage.") and "stage" in given:
            key = key.replace("stage.", f"stages.{given['stage']}.", 1)
        if ".input.names." in key and not _needs_no_quotes(value):  # a column or formula, such as wf[0]
            value = QuotedString(value, Quote.single).with_quotes()
        if equals and key.lstrip("+") in FOLDER_KEYS:
            key = f"+{GIVEN}.{key.lstrip('+')}"
        overrides.append(key + equals + value)
    if "data" not in given and (sample := next((a for a in overrides if a.split("=")[0] in SAMPLE_KEYS), None)):
        overrides.insert(overrides.index(sample), "data=files")
    return overrides


def _quote_paths(value: str, sweep: bool) -> str:
    """Unquoted, Hydra rejects Cyrillic, `[1-4]`, `=` and `;`, and reads `2020_01` as a number."""
    if _needs_no_quotes(value):
        return value
    if sweep:
        choices = re.split(r",(?![^\[]*\])", value)  # commas outside brackets
        return ",".join(_quote_paths(choice, sweep=False) for choice in choices)
    if value.startswith("[") and value.endswith("]"):
        items = (item.strip() for item in value[1:-1].split(","))
        return f"[{','.join(_quote_paths(item, sweep=False) for item in items if item)}]"
    return QuotedString(value, Quote.single).with_quotes()


def _needs_no_quotes(value: str) -> bool:
    return value == "null" or value.startswith(("'", '"'))
