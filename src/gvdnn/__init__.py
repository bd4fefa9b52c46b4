"""Neural event selection for Baikal-GVD and ANAIS-112.

The public names are imported on first use, so that a command loads only the libraries it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gvdnn.io.reading import read
    from gvdnn.pipeline.cascade import Pipeline
    from gvdnn.runs.errors import UserError

__all__ = ["Pipeline", "UserError", "read"]

_HOMES = {"Pipeline": "pipeline.cascade", "UserError": "runs.errors", "read": "io.reading"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gvdnn' has no attribute {name!r}")
    return getattr(import_module(f"gvdnn.{_HOMES[name]}"), name)
