"""A scoring run: every input event through the cascade, and into the output."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from gvdnn.events.detector import Detector
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events
from gvdnn.io.reading import find_parts, stream
from gvdnn.io.shards import write_shards
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.runs.errors import UserError
from gvdnn.runs.settings import Settings
from gvdnn.scoring.summary import Tally


class Scoring(Settings):
    model: Path
    input: str | list[str]
    detector: str
    device: str
    cascade: bool
    hits: bool
    anais: Any  # for ANAIS models alone


def score_files(config: dict[str, Any], output: Path) -> None:
    scoring = Scoring.parse(config)
    detector = Detector.named(scoring.detector)
    parts = find_parts(scoring.input, detector)
    pipeline = Pipeline.load(scoring.model, scoring.device)
    if pipeline.detector.name != detector.name:
        raise UserError(f"{scoring.model}: the model is for the detector {pipeline.detector.name}, not {detector.name}")
    tally = Tally()

    def tables() -> Iterator[pa.Table]:
        yield pipeline.predict(prepare(Events.none()), cascade=scoring.cascade, hits=scoring.hits)  # the columns
        for events in stream(parts, "scoring"):
            table = pipeline.predict(events, cascade=scoring.cascade, hits=scoring.hits)
            tally.add(table)
            yield table

    write_shards(tables(), output)
    tally.report(pipeline, simulated_input=any(part.simulated for part in parts), output=output)
