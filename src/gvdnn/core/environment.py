"""Where gvdnn keeps what it can make again, also in a container whose installation and home are read-only."""

import os
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return the user's cache folder for gvdnn or, if that cannot be written, a private one among temporary files."""
    try:
        folder = platformdirs.user_cache_path("gvdnn", ensure_exists=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return _private_folder()
    return folder


@cache
def _private_folder() -> Path:
    """Later jobs find it again. Compiled code is loaded from it, so one that another user could fill is not used."""
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir()) / f"gvdnn-{os.getuid()}"
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
            return folder
    return Path(tempfile.mkdtemp(prefix="gvdnn-"))
