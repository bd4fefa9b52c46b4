"""The folders for caches, also in a container whose installation and home are read-only."""

import os
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

LIBRARY_FOLDERS = {"WANDB_DATA_DIR": "wandb-data", "WANDB_CACHE_DIR": "wandb-cache", "MPLCONFIGDIR": "matplotlib"}


def redirect_from_read_only_home() -> None:
    """Give the libraries that write into the user's home other folders, unless the user has named some."""
    if not os.access(Path.home(), os.W_OK):
        for variable, name in LIBRARY_FOLDERS.items():
            os.environ.setdefault(variable, str(cache_folder() / name))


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
    """Return a temporary folder that later jobs find again.

    Compiled code is loaded from it, so a folder that another user could write to is not used.
    """
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir()) / f"gvdnn-{os.getuid()}"
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
            return folder
    return Path(tempfile.mkdtemp(prefix="gvdnn-"))
