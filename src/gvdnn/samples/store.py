"""Samples on disk, a file for each column, mapped into memory. Jobs that need the same sample share it."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gvdnn.core.locks import locked
from gvdnn.core.output import write_json
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Array, Columns, Events
from gvdnn.samples.cache import Cache

INDEX = "index.json"  # written last: a folder without it is what a killed job left


@dataclass
class Remarks:
    """What was found while the events were read, and is needed again when they come from the cache."""

    notes: list[str] = field(default_factory=list)
    matched_exclusions: list[str] = field(default_factory=list)


class Stored(NamedTuple):
    splits: dict[Split, Events]
    remarks: Remarks
    fingerprint: str


def stored(cache: Cache, description: object, make: Callable[[Remarks], Iterable[Events]]) -> Stored:
    """Return the events of `make`, which runs only if they are not there yet. `description` alone decides them."""
    folder = cache.entry("sample", description)
    if not _is_whole(folder):
        with locked(folder.with_name(f".{folder.name}.lock"), wait=True):
            if not _is_whole(folder):  # another job may have filled it meanwhile
                _write(folder, make)
    index = json.loads((folder / INDEX).read_bytes())
    splits = {split: _mapped(folder, split, index["files"]) for split in Split}
    return Stored(splits, Remarks(**index["remarks"]), folder.name)


def _is_whole(folder: Path) -> bool:
    """Scratch disks are purged file by file."""
    try:
        files = json.loads((folder / INDEX).read_bytes())["files"]
        return all((folder / name).stat().st_size == size for name, (_, size) in files.items())
    except (FileNotFoundError, ValueError):
        return False


def _write(folder: Path, make: Callable[[Remarks], Iterable[Events]]) -> None:
    _empty(folder)
    files: dict[str, tuple[str, int]] = {}  # each one's dtype and size
    remarks = Remarks()
    n_hits = dict.fromkeys(Split, 0)

    def append(name: str, values: Array) -> None:
        dtype, size = files.get(name, (values.dtype.str, 0))
        with (folder / name).open("ab") as file:
            files[name] = dtype, size + file.write(np.ascontiguousarray(values, dtype).data)

    try:
        for split in Split:
            append(f"{split.name}.offsets", np.zeros(1, np.int64))
        for chunk in make(remarks):
            splits = split_of(chunk.rows.key)
            for split in Split:
                events = chunk.take(splits == split)
                append(f"{split.name}.offsets", n_hits[split] + events.offsets[1:])
                n_hits[split] += events.offsets[-1]
                for kind, columns in (("hits", events.hits), ("rows", events.rows)):
                    for name, values in columns.items():
                        append(f"{split.name}.{kind}.{name}", values)
    except BaseException:
        _empty(folder)
        raise
    write_json(folder / INDEX, {"files": files, "remarks": asdict(remarks)})


def _empty(folder: Path) -> None:
    for path in folder.iterdir():
        path.unlink()


def _mapped(folder: Path, split: Split, files: dict[str, tuple[str, int]]) -> Events:
    def column(name: str) -> Array:
        dtype, size = files[name]
        return np.asarray(np.memmap(folder / name, dtype, "r")) if size else np.zeros(0, dtype)

    hits, rows = (
        Columns({name.rpartition(".")[2]: column(name) for name in files if name.startswith(f"{split.name}.{kind}.")})
        for kind in ("hits", "rows")
    )
    return Events(column(f"{split.name}.offsets"), hits, rows)
