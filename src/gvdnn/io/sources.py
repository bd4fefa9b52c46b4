"""What users name as input: a file, folder, glob, URL or list, with `:name` for a tree or group."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, Self, cast
from urllib.parse import urlsplit

import fsspec

from gvdnn.core.console import say
from gvdnn.core.errors import UserError, collecting_failures, naming_file, raise_for

Sources = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

BOOKKEEPING = ("_", ".")  # how the names start that a folder keeps for itself, as Parquet readers have it
REMOTE_VERSIONS = ("mtime", "ETag", "Last-Modified")  # what servers tell of a file's version


class Source(NamedTuple):
    location: Path | str  # a local file, or a URL
    name: str | None = None  # the tree, group or table

    def __str__(self) -> str:
        return printable(f"{self.location}:{self.name}" if self.name else self.location)

    @property
    def path(self) -> Path:
        """The file, for a reader that can open local files only."""
        if isinstance(self.location, str):
            raise UserError(f"{self}: a file of this kind must be local; copy it to this machine")
        return self.location

    @property
    def file_name(self) -> str:
        return Path(urlsplit(self.location).path if isinstance(self.location, str) else self.location).name

    @property
    def suffix(self) -> str:
        """The suffix in lower case, looking through `.gz` and the `.1` that grid tools add."""
        return Path(re.sub(r"(\.gz)?(\.\d+)?$", "", self.file_name.lower())).suffix

    def absolute(self) -> Self:
        return self if isinstance(self.location, str) else self._replace(location=self.location.absolute())

    def resolved(self) -> Self:
        """Return the one spelling of this source that has no links and no `..`."""
        return self if isinstance(self.location, str) else self._replace(location=self.location.resolve())

    def open(self) -> IO[bytes]:
        if isinstance(self.location, Path):
            return self.location.open("rb")
        system, path = fsspec.url_to_fs(self.location)
        return cast(IO[bytes], system.open(path, "rb", block_size=1 << 20, cache_type="blockcache"))

    def stamp(self) -> list[object]:
        """Return the path, size and time, which stand for the content: hashing would take as long as reading."""
        if isinstance(self.location, Path):
            status = self.location.stat()
            return [printable(self.location.resolve()), status.st_size, status.st_mtime_ns]
        system, path = fsspec.url_to_fs(self.location)
        status = system.info(path)
        return [self.location, status.get("size"), *(str(status[key]) for key in REMOTE_VERSIONS if key in status)]


def printable(name: object) -> str:
    """Return a file's name as valid text. Bytes that are not UTF-8 are written as in `\\xf0`."""
    return os.fsencode(str(name)).decode("utf-8", "backslashreplace")


@dataclass
class Listing:
    """Every file under the user's inputs."""

    sources: list[Source] = field(default_factory=list)  # to read, each once
    passed_over: list[str] = field(default_factory=list)  # the names of those that hold no events
    failures: list[str] = field(default_factory=list)  # a message for each that cannot be reached

    def announce(self) -> None:
        if names := self.passed_over:
            more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
            say(f"Passed over, as hidden or without events: {', '.join(names[:10])}{more}")

    def complete(self) -> list[Source]:
        """Return the sources for a job that needs all of them, and say what was passed over."""
        raise_for(self.failures)
        self.announce()
        return self.sources


def find(sources: Sources, is_input: Callable[[Source], bool]) -> Listing:
    """List the files that `sources` names. `is_input` chooses among those that a folder or a wildcard brings in."""
    patterns = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not patterns:
        raise UserError("the list of input files is empty")
    found: dict[Source, Source] = {}
    others: dict[Source, Source] = {}
    failures: list[str] = []
    for given in patterns:
        pattern, name = _split(os.fspath(given))
        matches = _remote_matches(pattern) if "://" in pattern else _local_matches(pattern)
        n_inputs, passed_over = 0, []
        for match in matches:
            source = Source(match.location, name)
            if match.failure:
                failures.append(match.failure)
            elif match.named or (not match.hidden and is_input(source)):
                found.setdefault(source.resolved(), source)
            else:
                if not match.hidden or _may_hold_data(source, is_input):
                    passed_over.append(Source(match.location))
                continue
            n_inputs += 1
        if not n_inputs:
            only = f"; it has only {', '.join(map(str, passed_over[:5]))}" if passed_over else ""
            raise UserError(f"{printable(pattern)}: holds no file that can be read as input{only}")
        others |= {source.resolved(): source for source in passed_over}
    read = {Source(source.location) for source in found}
    names = [str(source) for resolved, source in others.items() if resolved not in read]
    return Listing(list(found.values()), names, list(dict.fromkeys(failures)))


class Match(NamedTuple):
    location: Path | str
    named: bool = False  # by the user, and not through a folder or a wildcard
    hidden: bool = False
    failure: str = ""


def _may_hold_data(source: Source, is_input: Callable[[Source], bool]) -> bool:
    """Tell a hidden folder or table, which is worth a mention, from files such as `_run.json` and `.lock`."""
    return os.path.isdir(source.location) or is_input(source)  # noqa: PTH112


def _split(text: str) -> tuple[str, str | None]:
    """Separate the pattern from the tree or group."""
    if "://" in text:
        match = re.fullmatch(r"(.+://[^/]*/[^?]*[\w*]):([^?:]+)", text)
        return (match[1], match[2]) if match else (text, None)
    if ":" not in text or _glob(text):
        return text, None
    pattern, name = text.rsplit(":", 1)
    return pattern, name or None


def _glob(pattern: str) -> list[Path]:
    """Return the paths that match. A path that exists matches only itself, even if it looks like a glob."""
    path = Path(pattern).expanduser()
    if pattern and os.path.lexists(path):
        return [path]
    return sorted(map(Path, glob.glob(str(path), recursive=True))) if pattern else []  # noqa: PTH207


def _local_matches(pattern: str) -> Iterator[Match]:
    given, paths = Path(pattern).expanduser(), _glob(pattern)
    # A glob is silent about the folders on its way that it cannot enter.
    folders = [] if paths == [given] else [path for parent in given.parents for path in _glob(str(parent))]
    closed = [path for path in folders if not os.path.isfile(path) and _failure_of(path)]  # noqa: PTH113
    if not paths and not closed:
        raise UserError(f"{printable(pattern)}: no such file or folder")
    for path in (*closed, *paths):
        if path != given and path.name.startswith("_") and not given.name.startswith("_"):
            yield Match(path, hidden=True)
        else:
            yield from _below(path, set(), named=path == given)


def _below(path: Path, visited: set[Path], named: bool = False) -> Iterator[Match]:
    if failure := _failure_of(path):
        yield Match(path, failure=failure)
    elif not path.is_dir():
        yield Match(path, named)
    elif path.resolve() not in visited:  # links can form a loop
        visited.add(path.resolve())
        for entry in sorted(path.iterdir()):
            yield from [Match(entry, hidden=True)] if entry.name.startswith(BOOKKEEPING) else _below(entry, visited)


def _failure_of(path: Path) -> str:
    try:
        path.stat()
        if path.is_dir():
            os.scandir(path).close()
    except OSError as error:
        link = f"links to {printable(path.readlink())}, which " if os.path.islink(path) else ""  # noqa: PTH114
        return f"{printable(path)}: {link}cannot be reached ({error.strerror})"
    return ""


def _remote_matches(url: str) -> Iterator[Match]:
    """Yield the files under a URL. Only `*` is a wildcard there, since `?` starts a query."""
    failures: list[str] = []
    with collecting_failures(failures), naming_file(url):
        system, path = fsspec.url_to_fs(url)
        server = url.rpartition(path)[0]  # empty for HTTP, whose paths are whole URLs
        for match in sorted(system.glob(path)) if "*" in url else [path]:
            if system.info(match)["type"] != "directory":
                yield Match(server + match, named="*" not in url)
                continue
            for file in sorted(system.find(match)):
                hidden = any(name.startswith(BOOKKEEPING) for name in Path(file).relative_to(match).parts)
                yield Match(server + file, hidden=hidden)
    yield from (Match(url, failure=failure) for failure in failures)
