"""The folder in which samples are kept between jobs, and which stays within a size."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from gvdnn.core.console import say
from gvdnn.core.environment import cache_folder
from gvdnn.core.locks import LockedError, locked

# Raise it whenever reading, preparing, distorting or filtering gives other events than before. A test holds it to that.
VERSION = 2
ENTRY = r"[a-z_]+-[0-9a-f]{20}"  # nothing else is ever removed: `cache=` may name a folder with the user's own files


def fingerprint(description: object) -> str:
    """Hash all that decides an entry's content."""
    return hashlib.sha256(json.dumps([VERSION, description], sort_keys=True).encode()).hexdigest()[:20]


class Cache:
    """Its entries are folders. Those that a living job uses stay, and of the others the least recently used go first.

    As a context manager, it gives up the entries that it has handed out when the block ends.
    """

    def __init__(self, folder: Path | None, limit_gb: float) -> None:
        self.folder, self._limit = folder.expanduser() if folder else cache_folder(), limit_gb * 1e9
        self._in_use = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.prune()  # while this job's entries still count as used, so that the next job finds them
        self._in_use.close()

    def entry(self, kind: str, description: object) -> Path:
        """Return the folder for `description`, which may be empty. No job removes it while this one uses the cache."""
        folder = self.folder / f"{kind}-{fingerprint(description)}"
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._alone():
            self._in_use.enter_context(locked(self.folder / f".{folder.name}.{uuid.uuid4().hex}.use", wait=False))
            is_new = not folder.exists()
            folder.mkdir(exist_ok=True)
            with suppress(PermissionError):  # a colleague's entry
                folder.touch()
        if is_new:
            self.prune()
        return folder

    def prune(self) -> None:
        if not self.folder.is_dir():
            return
        with self._alone():
            entries = [path for path in self.folder.iterdir() if re.fullmatch(ENTRY, path.name) and path.is_dir()]
            sizes = {entry: _size(entry) for entry in entries}
            for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime_ns):
                if sum(sizes.values()) > self._limit and not self._is_used(entry):
                    say(f"The cache is over cache_gb={self._limit / 1e9:g}, so {entry} is removed.")
                    shutil.rmtree(entry, ignore_errors=True)
                    del sizes[entry]

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with locked(self.folder / ".entries.lock", wait=True):
            yield

    def _is_used(self, entry: Path) -> bool:
        try:
            for mark in self.folder.glob(f".{entry.name}.*.use"):
                with locked(mark, wait=False):
                    pass  # its job has died
        except LockedError:
            return True
        return False


def _size(folder: Path) -> int:
    total = 0
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # another job is filling the folder
            total += path.stat().st_size
    return total
