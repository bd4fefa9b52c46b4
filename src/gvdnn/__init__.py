"""Neural event selection for Baikal-GVD and ANAIS-112.

The public names are imported on first use, so that a command loads only the libraries it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gvdnn.api import configure, run
    from gvdnn.catalogue.alerts import alert
    from gvdnn.core.errors import UserError
    from gvdnn.evaluation.one_event import display
    from gvdnn.io.arrays import iterate, read
    from gvdnn.pipeline.cascade import Pipeline

__all__ = ["Pipeline", "UserError", "alert", "configure", "display", "iterate", "read", "run"]

_HOMES = {
    "Pipeline": "pipeline.cascade",
    "UserError": "core.errors",
    "read": "io.arrays",
    "iterate": "io.arrays",
    "display": "evaluation.one_event",
    "alert": "catalogue.alerts",
    "configure": "api",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gvdnn' has no attribute {name!r}")
    return getattr(import_module(f"gvdnn.{_HOMES[name]}"), name)
