"""Output folders: never overwritten, and each with a record of the run that filled it."""

import json
import os
import platform
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gvdnn.runs.errors import UserError

RECORD = "_run.json"  # Parquet readers pass over names that start with "_" or "."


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
def output_folder(output: Path, config: dict[str, Any]) -> Iterator[None]:
    """Claim `output` for one run, and record its command, config and end there.

    A run that fails before it has written anything gives the folder up, so that the corrected command can run.
    """
    refuse_existing(output)
    existed = output.exists()
    output.mkdir(parents=True, exist_ok=True)
    (output / RECORD).touch(exist_ok=False)  # of two jobs that start together, only one gets here
    record = {
        "command": shlex.join(sys.orig_argv),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": json.loads(json.dumps(config), parse_constant=str),
        "versions": versions(),
    }
    write_json(output / RECORD, record | {"status": "running"})
    try:
        yield
    except BaseException as error:
        if [path.name for path in output.iterdir()] == [RECORD]:
            (output / RECORD).unlink()
            if not existed:
                output.rmdir()
        else:
            write_json(output / RECORD, record | {"status": "failed", "error": repr(error)})
        raise
    write_json(output / RECORD, record | {"status": "finished"})
