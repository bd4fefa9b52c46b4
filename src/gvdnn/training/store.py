"""Samples on disk, a file for each column, mapped into memory. Jobs that need the same sample share it."""

import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from gvdnn.core.console import say
from gvdnn.core.fingerprints import fingerprint
from gvdnn.core.output import write_json
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Array, Columns, Events

INDEX = "index.json"  # written last: a folder without it is what a killed job left
SOURCE_CODE = ("events/*.py", "io/*.py", "simulation/*.py", "training/samples.py", "training/store.py")


class Stored(NamedTuple):
    splits: dict[Split, Events]
    notes: list[str]  # what was said as they were read, and must be said again
    fingerprint: str


def stored(cache: Path, description: object, make: Callable[[list[str]], Iterable[Events]]) -> Stored:
    """The events of `make`, which runs only if they are not there yet. `description` is all that decides them."""
    name = fingerprint(description, *SOURCE_CODE)
    folder = cache.expanduser() / f"sample-{name}"
    if not _is_whole(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_suffix(".lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            say(f"Another job is filling {folder}; waiting for it.")
            lock.acquire()
        try:
            if not _is_whole(folder):
                _write(folder, make)
        finally:
            lock.release()
    index = json.loads((folder / INDEX).read_bytes())
    return Stored({split: _mapped(folder, split, index["files"]) for split in Split}, index["notes"], name)


def _is_whole(folder: Path) -> bool:
    """Scratch disks are purged file by file."""
    if not (folder / INDEX).exists():
        return False
    files = json.loads((folder / INDEX).read_bytes())["files"]
    return all((folder / name).exists() and (folder / name).stat().st_size == size for name, (_, size) in files.items())


def _write(folder: Path, make: Callable[[list[str]], Iterable[Events]]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    files: dict[str, tuple[str, int]] = {}  # each one's dtype and size
    notes: list[str] = []
    n_hits = dict.fromkeys(Split, 0)

    def append(name: str, values: Array) -> None:
        dtype, size = files.get(name, (values.dtype.str, 0))
        with (folder / name).open("ab") as file:
            files[name] = dtype, size + file.write(np.ascontiguousarray(values, dtype).data)

    try:
        for split in Split:
            append(f"{split.name}.offsets", np.zeros(1, np.int64))
        for chunk in make(notes):
            splits = split_of(chunk.rows.key)
            for split in Split:
                events = chunk.take(splits == split)
                append(f"{split.name}.offsets", n_hits[split] + events.offsets[1:])
                n_hits[split] += events.offsets[-1]
                for kind, columns in (("hits", events.hits), ("rows", events.rows)):
                    for name, values in columns.items():
                        append(f"{split.name}.{kind}.{name}", values)
    except BaseException:
        shutil.rmtree(folder)
        raise
    write_json(folder / INDEX, {"files": files, "notes": notes})


def _mapped(folder: Path, split: Split, files: dict[str, tuple[str, int]]) -> Events:
    def column(name: str) -> Array:
        dtype, size = files[name]
        return np.asarray(np.memmap(folder / name, dtype, "r")) if size else np.zeros(0, dtype)

    hits, rows = (
        Columns({name.rpartition(".")[2]: column(name) for name in files if name.startswith(f"{split.name}.{kind}.")})
        for kind in ("hits", "rows")
    )
    return Events(column(f"{split.name}.offsets"), hits, rows)
