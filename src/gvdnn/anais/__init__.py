"""ANAIS-112: from PMT waveforms to a cleaned spectrum and its annual modulation. Nothing here imports torch.

Events travel as `Columns`. A record has `pmt0` and `pmt1`, each (events, samples); measuring it puts `status` and the
features in their place.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gvdnn.anais.api import Filter, read

__all__ = ["Filter", "read"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gvdnn.anais' has no attribute {name!r}")
    return getattr(import_module("gvdnn.anais.api"), name)
