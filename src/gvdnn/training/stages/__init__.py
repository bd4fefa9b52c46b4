"""The stages as LightningModules, one to a file. Importing a stage registers it in `MODULES`."""

from gvdnn.training.stages.base import MODULES
from gvdnn.training.stages.eas_suppression import EasSuppression
from gvdnn.training.stages.noise_filter import NoiseFilter
from gvdnn.training.stages.nu_selection import NuSelection
from gvdnn.training.stages.reconstruction import Reconstruction

__all__ = ["MODULES", "EasSuppression", "NoiseFilter", "NuSelection", "Reconstruction"]

MODULES.seal()
