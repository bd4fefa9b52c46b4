"""What a folder of predictions keeps of its model and detector, so that it can be used far from both."""

import shutil
from pathlib import Path

from gvdnn.core.errors import naming_file
from gvdnn.core.output import atomic, read_json, write_json
from gvdnn.events.detector import Detector
from gvdnn.pipeline.folder import read_cards

MODEL = "_model"  # cards and weights, without the long lists of seen events
DETECTOR = "_detector.json"


def keep_model(model: Path, output: Path) -> None:
    (output / MODEL).mkdir(exist_ok=True)
    for stage in read_cards(model):
        for name in (f"{stage}.safetensors", f"{stage}.json"):
            with atomic(output / MODEL / name) as partial:
                shutil.copyfile(model / name, partial)


def keep_detector(detector: Detector, output: Path) -> None:
    write_json(output / DETECTOR, detector.model_dump() | {"site": detector.site and detector.site.model_dump()})


def kept_detector(output: Path) -> Detector | None:
    """Return None for a folder of release 0.1.0."""
    with naming_file(output / DETECTOR):
        return Detector.parse(fields) if (fields := read_json(output / DETECTOR)) else None
