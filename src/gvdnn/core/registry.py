"""Parts that are known by name, so that users can add their own and a stored model never names a class."""

import os
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TypeVar

from gvdnn.core.errors import UserError

PLUGINS = "GVDNN_PLUGINS"  # the processes that a job starts learn of its plugins through this variable

Part = TypeVar("Part")


class Registry(dict[str, Part]):
    """The parts of one kind, in the order in which they were registered."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self._own: frozenset[str] = frozenset()

    def __setitem__(self, name: str, part: Part) -> None:
        """A notebook may register a part of its own again, but none of gvdnn's."""
        if name in self._own:
            raise UserError(f"{name} is the name of gvdnn's own {self.kind}; choose another")
        super().__setitem__(name, part)

    def register(self, name: str) -> Callable[[Part], Part]:
        """Return a decorator that registers a part under `name`."""

        def add(part: Part) -> Part:
            self[name] = part
            return part

        return add

    def seal(self) -> None:
        """Mark the parts so far as gvdnn's own: stored models rely on what their names mean."""
        self._own = frozenset(self)

    @property
    def built_in(self) -> list[str]:
        return [name for name in self if name in self._own]

    def __missing__(self, name: str) -> Part:
        load_plugins()
        if name in self:
            return self[name]
        raise UserError(
            f"no {self.kind} is registered as {name} (there are: {', '.join(self) or 'none'}); if it is a user's own, "
            "give its module as plugins=my_module.py, or import it first in Python"
        )


def load_plugins(names: Iterable[str] = ()) -> None:
    """Import these modules or files, those in `$GVDNN_PLUGINS`, and the installed entry points `gvdnn.plugins`."""
    known = list(filter(None, os.environ.get(PLUGINS, "").split(os.pathsep)))
    given = [str(Path(name).expanduser().resolve()) if name.endswith(".py") else name for name in names]
    for entry_point in entry_points(group="gvdnn.plugins"):
        entry_point.load()
    for name in (*known, *given):
        _import(name)
    if given:
        os.environ[PLUGINS] = os.pathsep.join(dict.fromkeys([*known, *given]))


def _import(name: str) -> None:
    if not name.endswith(".py"):
        try:
            import_module(name)
        except ModuleNotFoundError as error:
            raise UserError(f"plugins={name}: {error}; a file's name ends in .py") from None
        return
    path = Path(name)
    if loaded := sys.modules.get(path.stem):
        if Path(getattr(loaded, "__file__", None) or "").resolve() != path.resolve():
            raise UserError(f"{path}: another module is already called {path.stem}; rename the file")
        return
    spec = spec_from_file_location(path.stem, path)
    if not (path.is_file() and spec and spec.loader):
        raise UserError(f"{path}: no such plugin file")
    sys.modules[path.stem] = module = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[path.stem]
        raise
