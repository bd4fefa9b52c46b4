"""What users name as input: a file, folder, glob or list, with `:name` for a tree or group."""

import glob
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from gvdnn.core.errors import UserError

Sources = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class Source(NamedTuple):
    path: Path
    name: str | None  # the tree or group

    def __str__(self) -> str:
        return f"{self.path}:{self.name}" if self.name else str(self.path)


def suffix_of(path: Path) -> str:
    """In lower case, and looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stamp(path: Path) -> list[object]:
    """Place, size and time stand for a file's content: hashing a terabyte would take as long as reading it."""
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns]


def expand(sources: Sources, suffixes: Collection[str]) -> list[Source]:
    """The files that `sources` names, each once. A folder stands for all files below it with one of `suffixes`."""
    patterns = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not patterns:
        raise UserError("the list of input files is empty")
    found: dict[Source, Source] = {}
    for pattern in patterns:
        for source in _expand_one(os.fspath(pattern), suffixes):
            found.setdefault(Source(source.path.resolve(), source.name), source)
    return list(found.values())


def _expand_one(text: str, suffixes: Collection[str]) -> list[Source]:
    pattern, name = text, None
    if ":" in text and not _matches(text):
        pattern, name = text.rsplit(":", 1)
    if not (matches := _matches(pattern)):
        raise UserError(f"{pattern}: no such file or folder")
    paths = [path for match in matches for path in (_files_below(match, suffixes) if match.is_dir() else [match])]
    if not paths:
        raise UserError(f"{pattern}: holds no file that ends in {', '.join(suffixes)}")
    return [Source(path, name or None) for path in paths]


def _matches(pattern: str) -> list[Path]:
    """A path that exists is itself, even if its name looks like a glob. Wildcards pass over `_` names."""
    path = Path(pattern).expanduser()
    if pattern and path.exists():
        return [path]
    matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if pattern else []  # noqa: PTH207
    return [match for match in matches if path.name.startswith("_") or not match.name.startswith("_")]


def _files_below(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Names that start with `_` or `.` are a folder's bookkeeping, as for Parquet readers."""
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith(("_", ".")))
    below = (_files_below(entry, suffixes) if entry.is_dir() else [entry] for entry in entries)
    return [path for paths in below for path in paths if suffix_of(path) in suffixes]
