"""`--help`: what a verb does, and the settings that most users need. `conf/help.yaml` chooses them."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

import yaml

WIDTH, INDENT = 100, 32
SHARED_FILES = ("command", "reading", "sampling")
OUTPUT = ("output=FOLDER", "the folder for the results; by default a new one under outputs/")


def overview(verbs: Iterable[str]) -> str:
    """Return the text of `gvdnn --help`."""
    rows = [_row(verb, _header(verb).partition(": ")[2], indent=14) for verb in verbs]
    usage = "usage: gvdnn <verb> [key=value ...]\n\nEvent selection for Baikal-GVD and ANAIS-112. The verbs are:\n"
    return "\n".join([usage, *rows, "", "`gvdnn <verb> --help` gives examples and settings."])


def help_of(verb: str) -> str:
    """Return the text of `gvdnn <verb> --help`."""
    examples = [f"  gvdnn {verb} {example}" for example in _entry(verb).get("examples", [])]
    return "\n".join(
        [
            textwrap.fill(_header(verb), WIDTH),
            *(["", "Examples:", *examples] if examples else []),
            "",
            "The main settings, with their defaults. Words in capitals stand for your own values:",
            *(_row(*setting) for setting in (*main_settings(verb), OUTPUT)),
            "",
            "Wherever files are asked for, give a file, a folder, a glob or a list '[a,b]'.",
            "With -m, key=a,b runs one job for each value.",
            f"`gvdnn {verb} --cfg job` prints all settings. Comments explain them in the files under",
            str(files("gvdnn.conf")),
        ]
    )


def main_settings(verb: str) -> Iterator[tuple[str, str]]:
    """Yield each setting as `key=default`, with its meaning."""
    own = _commented(verb)
    known = {key: row for name in SHARED_FILES for key, row in _commented(name).items()} | own
    for item in _entry(verb).get("settings", [key for key in own if "." not in key]):
        yield from item.items() if isinstance(item, dict) else [known[item]]


def _commented(name: str) -> dict[str, tuple[str, str]]:
    """Return, by its dotted key, each setting of a file in conf/ that has a value and a comment on its line."""
    rows, parents = {}, dict[int, str]()
    for indent, key, value, comment in re.findall(r"^( *)(\w+):(.*?)(?:  # (.*))?$", _text(name), re.MULTILINE):
        parents = {depth: parent for depth, parent in parents.items() if depth < len(indent)} | {len(indent): key}
        path, value = ".".join(parents.values()), value.strip()
        if value == "???":
            rows[path] = (f"{path}={key.upper()}", f"required: {comment}")
        elif value and comment:
            rows[path] = (f"{path}={value.replace(', ', ',')}", comment)
    return rows


def _row(name: str, meaning: str, indent: int = INDENT) -> str:
    return textwrap.fill(meaning, WIDTH, initial_indent=f"  {name}  ".ljust(indent), subsequent_indent=" " * indent)


def _header(verb: str) -> str:
    return str(yaml.safe_load(_text(verb))["hydra"]["help"]["header"])


def _entry(verb: str) -> dict[str, Any]:
    return dict(yaml.safe_load(_text("help")).get(verb, {}))


def _text(name: str) -> str:
    return (files("gvdnn.conf") / f"{name}.yaml").read_text(encoding="utf-8")
