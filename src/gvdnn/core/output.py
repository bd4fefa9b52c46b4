"""Output folders: never overwritten, and each with a record of the command that filled it."""

import json
import os
import platform
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gvdnn.core import ranks
from gvdnn.core.errors import UserError
from gvdnn.core.locks import locked

# Parquet readers pass over names that start with "_" or ".".
RECORD = "_run.json"
MANIFEST = "_manifest.json"  # a command that writes one can take up its work again
LOCK = ".lock"
PARTIAL = re.compile(r"\.(_[a-z]+|part-[-\d]+)\.[a-z]+\..*\.\d+")  # as `atomic` names our files while it writes them
RECORD_FORMAT = 2
# These decide no result, and may change when a command is taken up again.
FREE_KEYS = {"device", "dask", "workers", "root", "allow_unfamiliar", "cache", "cache_gb", "logger"}
# A manifest with the key "inputs" knows the model and each file by their content, so these may be spelled anew.
LISTED_KEYS = {"input", "model"}


def versions() -> dict[str, str]:
    packages = ("gvdnn", "torch", "lightning", "numpy", "numba", "awkward", "uproot")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to. It becomes `path` when the block ends well and its content is on the disk.

    Neither a kill nor a power cut then leaves half a file under that name.
    """
    partial = path.with_name(f".{path.name}.{platform.node()}.{os.getpid()}")
    try:
        yield partial
        _flush(partial, os.O_RDWR)
        partial.replace(path)
        with suppress(OSError):  # Windows and some network disks cannot flush a folder
            _flush(path.parent, os.O_RDONLY)
    finally:
        partial.unlink(missing_ok=True)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_partial_files(folder: Path) -> None:
    """Remove what killed jobs were writing. The caller holds the folder's lock."""
    for path in folder.iterdir():
        if PARTIAL.fullmatch(path.name):
            path.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    with atomic(path) as partial:
        partial.write_text(text, "utf-8", "backslashreplace")  # a file name that is not UTF-8 gets JSON's own escapes


def read_json(path: Path) -> Any:
    """Return None for a file that is missing, or that a crash has emptied or zeroed."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def refuse_existing(output: Path) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output}: the output already exists; choose another output= or remove it")


@contextmanager
def output_folder(output: Path, config: dict[str, Any], overrides: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """Claim `output` for one command, and record there its config, its end, and what the block adds to the record.

    A command that left a manifest may be taken up again with the same config. One that fails before it has written
    anything gives the folder up, so that the corrected command can run.
    """
    record = {
        "format_version": RECORD_FORMAT,
        "command": shlex.join(sys.orig_argv),
        "overrides": list(overrides),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": _as_json(config),
        "versions": versions(),
    }
    existed, earlier = output.exists(), None
    if (output / MANIFEST).exists():
        free = FREE_KEYS | LISTED_KEYS if "inputs" in (read_json(output / MANIFEST) or {}) else FREE_KEYS
        if (earlier := read_json(output / RECORD)) and (change := _change_since(earlier, config, free)):
            raise UserError(f"{output}: the output already exists, from a run with {change}; choose another output=")
    elif not _is_unused(output):
        refuse_existing(output)
    # A second attempt may yet be refused for what its files hold, and must then not spoil the record of the first.
    is_first_attempt = not (output / MANIFEST).exists()
    output.mkdir(parents=True, exist_ok=True)
    try:
        with locked(output / LOCK, wait=False):
            remove_partial_files(output)
            if not earlier:
                write_json(output / RECORD, record | {"status": "running"})
            try:
                yield record
            except BaseException as error:
                if _is_unused(output) or not (is_first_attempt or earlier):
                    (output / RECORD).unlink()
                elif is_first_attempt:
                    record_facts(output, **record, status="failed", error=repr(error))
                raise
            facts = {key: value for key, value in (read_json(output / RECORD) or {}).items() if key != "error"}
            write_json(output / RECORD, facts | record | {"status": "finished"})
    finally:
        if not existed:
            with suppress(OSError):  # only an empty folder goes
                output.rmdir()


def record_facts(output: Path, **facts: object) -> None:
    """Add what a running job has found out, such as its device or seed, to the record in its output folder."""
    if ranks.is_first():
        write_json(output / RECORD, (read_json(output / RECORD) or {}) | facts)


def finished_record(output: Path, config: dict[str, Any]) -> dict[str, Any] | None:
    """Return the record of a command with this config that has finished in `output`, if there is one.

    A command that keeps its manifest never counts as finished, since its input may have gained files.
    """
    record = read_json(output / RECORD)
    if not record or record["status"] != "finished" or (output / MANIFEST).exists():
        return None
    return None if _change_since(record, config, FREE_KEYS) else record


def _change_since(record: dict[str, Any], config: dict[str, Any], free_keys: set[str]) -> str | None:
    """Another release of gvdnn has other keys, and those say nothing about what the user changed."""
    same_release = record.get("format_version") == RECORD_FORMAT and record["versions"]["gvdnn"] == version("gvdnn")
    free = dict.fromkeys(free_keys)
    return first_difference(record["config"] | free, _as_json(config) | free, shared_keys_only=not same_release)


def _as_json(config: dict[str, Any]) -> Any:
    return json.loads(json.dumps(config), parse_constant=str)  # JSON has no NaN


def first_difference(earlier: Any, now: Any, key: str = "", shared_keys_only: bool = False) -> str | None:
    """Describe the first difference between two nested configs, as in "seed=0, not 1"."""
    if not (isinstance(earlier, dict) and isinstance(now, dict)):
        return None if earlier == now else f"{key}={earlier}, not {now}"
    for name in sorted(earlier.keys() & now.keys() if shared_keys_only else earlier.keys() | now.keys()):
        if change := first_difference(earlier.get(name), now.get(name), f"{key}.{name}".lstrip("."), shared_keys_only):
            return change
    return None


def _is_unused(output: Path) -> bool:
    """Return whether the folder holds at most what a command leaves that is killed as it starts."""
    return output.is_dir() and all(
        path.name == RECORD or path.name.startswith(LOCK) or PARTIAL.fullmatch(path.name) for path in output.iterdir()
    )
