"""What a running evaluation keeps in its output folder, so that the same command can go on after a kill."""

import hashlib
import json
import pickle
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from gvdnn.core.console import say
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import MANIFEST, atomic, read_json, write_json
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.events.table import Events
from gvdnn.samples.sample import Sample

STATE = "_judged.pickle"
INTERVAL = 30.0  # s between two saves, at the least
WORK_PER_SAVE = 20  # a large state is saved more rarely, so that saving takes at most a twentieth of the time
# The state is read with these types alone, so the file cannot name a function to be run.
STORED_TYPES = {"Counter", "JudgedSample", "Reservoir", "Events", "Columns"}
STORED_TYPES |= {"ndarray", "dtype", "scalar", "_reconstruct", "_frombuffer"}  # numpy's


class Checkpoint:
    """A checkpoint holds the models' results so far. A resumed job reads those chunks again without scoring."""

    def __init__(self, output: Path, models: dict[str, Evaluator], samples: dict[str, Sample]) -> None:
        """Restore the models' state, if an earlier attempt with the same inputs has left one."""
        self._output, self._models, self._samples = output, models, samples
        self._chunks = Counter[str]()  # that the models have judged, by sample
        self._due = time.monotonic() + INTERVAL
        now = self._inputs(samples)
        for name, fingerprint in (read_json(output / MANIFEST) or {}).items():
            if now.get(name) != fingerprint:
                raise UserError(f"{output}: {name} has changed since this job began; choose another output=")
        if (output / STATE).exists():
            with naming_file(output / STATE), (output / STATE).open("rb") as file:
                self._chunks, states = _DataUnpickler(file).load()
            for model, state in zip(models.values(), states, strict=True):
                model.samples, model.pseudo_data, model.undistorted = state
            say(f"Going on from an earlier attempt, which has scored events of {', '.join(self._chunks)}.")

    def remaining(self, name: str, chunks: Iterable[Events]) -> Iterator[Events]:
        """Yield the chunks of a sample that are yet to be judged. Each counts as done when the next is asked for."""
        for events in islice(chunks, self._chunks[name], None):
            yield events
            self._chunks[name] += 1
            if time.monotonic() >= self._due:
                self._save()

    def write_manifest(self) -> None:
        """Mark the folder as that of an unfinished job. A sample that has not been begun may still change."""
        write_json(self._output / MANIFEST, self._inputs(self._chunks))

    def remove(self) -> None:
        for name in (STATE, MANIFEST):
            (self._output / name).unlink(missing_ok=True)

    def _save(self) -> None:
        start = time.monotonic()
        self.write_manifest()
        states = [(model.samples, model.pseudo_data, model.undistorted) for model in self._models.values()]
        with atomic(self._output / STATE) as partial, partial.open("wb") as file:
            pickle.dump((self._chunks, states), file, protocol=5)
        now = time.monotonic()
        self._due = now + max(INTERVAL, WORK_PER_SAVE * (now - start))

    def _inputs(self, samples: Iterable[str]) -> dict[str, str]:
        """Return a fingerprint of each thing that the config points to. `output_folder` compares the config."""
        inputs: dict[str, object] = {"the version of gvdnn": version("gvdnn")}
        for name, model in self._models.items():
            inputs[f"the model {name}"] = model.pipeline.identity
            inputs[f"the calibration for {name}"] = model.calibration and model.calibration.values
        inputs |= {f"the sample {name}": self._samples[name].description for name in samples}
        return {name: hashlib.sha256(json.dumps(own, default=str).encode()).hexdigest() for name, own in inputs.items()}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in STORED_TYPES or module.partition(".")[0] not in ("collections", "gvdnn", "numpy"):
            raise UserError(f"holds a {module}.{name}, which no evaluation has written")
        return super().find_class(module, name)
