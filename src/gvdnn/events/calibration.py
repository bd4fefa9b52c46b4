"""A calibration: the distortions that make Monte Carlo look like measured events, as `calibration.json` holds them."""

import json
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator

from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.settings import Settings
from gvdnn.events.distortions import EFFECTS, Distortions
from gvdnn.events.table import Array, Events

FORMAT_VERSION = 1
NONE = "none"  # as the setting `calibration`, it turns the model's own off
ABOUT_THE_FIT = ("format_version", "detector", "correlations", "goodness_of_fit", "left_out", "samples")
SEED = 1  # one for all uses, so that an event is calibrated alike in training and in evaluation


class Strength(Settings):
    value: float
    error: NonNegativeFloat


class Calibration(Settings):
    strengths: dict[str, Strength]
    correlations: dict[str, dict[str, float]]  # pairs that are missing are uncorrelated
    explains_data: bool | None  # None if no fit has said

    @staticmethod
    def file_of(path: Path) -> Path:
        """A folder stands for the `calibration.json` in it."""
        path = path.expanduser()
        return path / "calibration.json" if path.is_dir() else path

    @classmethod
    def read(cls, path: Path, detector: str) -> Self:
        """Read `calibration.json`, or the folder that holds it. A file with nothing but strengths will do."""
        path = cls.file_of(path)
        with naming_file(path):
            fields = json.loads(path.read_bytes())
            if fields.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
                raise UserError(f"has format version {fields['format_version']}, which needs a newer gvdnn")
            if fields.get("detector", detector) != detector:
                raise UserError(f"is a calibration of the detector {fields['detector']}, not of {detector}")
            strengths = {name: Strength.parse(fields[name], name) for name in fields if name not in ABOUT_THE_FIT}
            verdict = fields.get("goodness_of_fit", {}).get("explains_data")
            about = {"correlations": fields.get("correlations", {}), "explains_data": verdict}
            return cls.parse({"strengths": strengths} | about)

    @classmethod
    def chosen(cls, setting: Path | None, own: Self | None, detector: str) -> Self | None:
        """Return what `calibration=` asks for: that of a file, none for `none`, and for null the model's `own`."""
        if setting is None:
            return own
        return None if str(setting) == NONE else cls.read(setting, detector)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not self.strengths or self.strengths.keys() - EFFECTS.keys():
            given = ", ".join(self.strengths.keys() - EFFECTS.keys()) or "none"
            raise ValueError(f"it must name distortions among {', '.join(EFFECTS)}, and names {given}")
        Distortions.only(**self.values)
        if not np.allclose(self.correlation, self.correlation.T) or np.linalg.eigvalsh(self.correlation).min() < -1e-6:
            raise ValueError("its correlations are not those of any errors")
        return self

    @property
    def values(self) -> dict[str, float]:
        return {name: strength.value for name, strength in self.strengths.items()}

    @property
    def correlation(self) -> Array:
        names = list(self.strengths)
        return np.array([[self.correlations.get(a, {}).get(b, float(a == b)) for b in names] for a in names])

    def apply(self, events: Events) -> Events:
        return distorted(events, self.values)

    def __str__(self) -> str:
        listed = ", ".join(f"{name}={value:.3g}" for name, value in self.values.items())
        if self.explains_data is False:
            return f"{listed} (the fit found that these do not explain all of the data)"
        return listed


def distorted(events: Events, strengths: dict[str, float]) -> Events:
    """A fit finds how many modules are dead or weak, and not which. So each event gets its own."""
    return Distortions.only(**strengths).apply(events, SEED, detector_seed=None)
