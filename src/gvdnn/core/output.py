"""Output folders: never overwritten, and each with a record of the run that filled it."""

import json
import os
import platform
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gvdnn.core.errors import UserError

# Parquet readers pass over names that start with "_" or ".".
RECORD = "_run.json"
MANIFEST = "_manifest.json"  # a command that writes one can take up its work again
LOCK = ".lock"
MACHINE_KEYS = {"device", "dask", "workers", "root", "cache", "logger"}  # may change when a run is taken up again


def versions() -> dict[str, str]:
    packages = ("gvdnn", "torch", "lightning", "numpy", "numba", "awkward", "uproot")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to. It becomes `path` when the block ends well, so a kill leaves no half."""
    partial = path.with_name(f".{path.name}.{platform.node()}.{os.getpid()}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def refuse_existing(output: Path) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output}: the output already exists; choose another output= or remove it")


@contextmanager
def output_folder(output: Path, config: dict[str, Any], overrides: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """Claim `output` for one run, and record there its command, config and end, and what the block adds.

    An unfinished run with the same config may be taken up again. A run that fails before it has written anything
    gives the folder up, so that the corrected command can run.
    """
    record = {
        "command": shlex.join(sys.orig_argv),
        "overrides": list(overrides),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": _as_json(config),
        "versions": versions(),
    }
    existed = output.exists()
    if resumed := (output / MANIFEST).exists():
        if change := _change_since(json.loads((output / RECORD).read_bytes()), config):
            raise UserError(f"{output}: the output already exists, from a run with {change}; choose another output=")
    elif not _is_unused(output):
        refuse_existing(output)
    output.mkdir(parents=True, exist_ok=True)
    try:
        with _locked(output):
            if not resumed:
                write_json(output / RECORD, record | {"status": "running"})
            try:
                yield record
            except BaseException as error:
                if _is_unused(output):
                    (output / RECORD).unlink()
                elif not resumed:  # a refused second attempt must not spoil the record of the first
                    write_json(output / RECORD, record | {"status": "failed", "error": repr(error)})
                raise
            write_json(output / RECORD, record | {"status": "finished"})
    finally:
        if not existed:
            with suppress(OSError):  # only an empty folder goes
                output.rmdir()


def finished_record(output: Path, config: dict[str, Any]) -> dict[str, Any] | None:
    """Of a run with this config that has finished there."""
    record = json.loads((output / RECORD).read_bytes()) if (output / RECORD).exists() else None
    return record if record and record["status"] == "finished" and not _change_since(record, config) else None


def _change_since(record: dict[str, Any], config: dict[str, Any]) -> str | None:
    free = dict.fromkeys(MACHINE_KEYS)
    return first_difference(record["config"] | free, _as_json(config) | free)


def _as_json(config: dict[str, Any]) -> Any:
    return json.loads(json.dumps(config), parse_constant=str)  # JSON has no NaN


def first_difference(earlier: Any, now: Any, key: str = "") -> str | None:
    """As in "seed=0, not 1", for two nested configs."""
    if not (isinstance(earlier, dict) and isinstance(now, dict)):
        return None if earlier == now else f"{key}={earlier}, not {now}"
    names = sorted(earlier.keys() | now.keys())
    changes = (first_difference(earlier.get(name), now.get(name), f"{key}.{name}".lstrip(".")) for name in names)
    return next(filter(None, changes), None)


def _is_unused(output: Path) -> bool:
    """It holds at most what a run leaves that is killed as it starts."""
    return output.is_dir() and all(path.name in (RECORD, LOCK) for path in output.iterdir())


@contextmanager
def _locked(output: Path) -> Iterator[None]:
    lock = FileLock(output / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError(f"{output}: another job is writing there") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes no open file
            (output / LOCK).unlink()
        lock.release()
