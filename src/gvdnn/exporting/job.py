"""An export: each stage's graph is made, checked against the torch model, and only then written."""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from gvdnn.core.config import Config
from gvdnn.core.console import progress, say, show_table
from gvdnn.core.errors import UserError
from gvdnn.core.output import atomic, write_json
from gvdnn.core.settings import Settings
from gvdnn.events.light import GROUP_VELOCITY
from gvdnn.events.plausibility import Footprint
from gvdnn.events.prepare import prepare
from gvdnn.events.table import FEATURES, Array, Columns, Events
from gvdnn.exporting.graphs import Graph
from gvdnn.pipeline.card import Threshold
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.kinds import RECONSTRUCTION
from gvdnn.reports.notices import SIMULATED_MODEL

FORMAT_VERSION = 1  # of export.json
OPSET = 18
LENGTHS = (*range(65), 100, 200, 400, 1200)
TOLERANCE = 1e-3  # absolute up to 1, and relative beyond
PERIODS = {"zenith": 360, "azimuth": 360, "ellipse_angle": 180}  # degrees; of these, the difference is a share of that


class Exporting(Settings):
    model: Path


class ExportedStage(Settings):
    """A stage's entry in export.json."""

    detector: Footprint
    threshold: Threshold
    selection: str
    min_hits: int
    weights_sha256: str
    inputs: list[str]
    outputs: list[str]
    trained_on_simulated_events: bool
    largest_difference: float  # from torch, on the trial events


def export_model(config: Config, output: Path) -> None:
    model = Exporting.parse(config).model
    pipeline = Pipeline.load(model, "cpu")
    trials = [_with_scores(pipeline, hits) for hits in _trial_events(pipeline.detector.half_size)]
    files, stages = {}, {}
    with progress("exporting", len(pipeline.stages), "stages") as bar:
        for name, stage in pipeline.stages.items():
            card, graph = stage.card, Graph(pipeline.stages, name).eval()
            files[name] = as_onnx(graph, SIMULATED_MODEL if card.trained_on.simulated else "")
            if not (difference := largest_difference(files[name], graph, trials)) <= TOLERANCE:
                raise UserError(f"{model}: the graph of {name} differs from torch by {difference:.2g}; none is written")
            stages[name] = ExportedStage(
                detector=card.detector,
                threshold=card.threshold,
                selection=card.selection,
                min_hits=card.min_hits,
                weights_sha256=card.weights_sha256,
                inputs=graph.inputs,
                outputs=list(graph.outputs),
                trained_on_simulated_events=card.trained_on.simulated,
                largest_difference=difference,
            )
            bar.update()
    for name, content in files.items():
        with atomic(output / f"{name}.onnx") as partial:
            partial.write_bytes(content)
    entries = {name: stage.model_dump(mode="json") for name, stage in stages.items()}
    about: dict[str, object] = {"format_version": FORMAT_VERSION, "stages": entries}
    if RECONSTRUCTION in entries:  # it stands apart, since users' programs take every entry of `stages` for a cut
        energy = pipeline.stages[RECONSTRUCTION].card.trained_on.settings["energy"]
        about[RECONSTRUCTION] = entries.pop(RECONSTRUCTION) | {"energy": energy}
    write_json(output / "export.json", about)

    rows = [
        (f"{name}.onnx", ", ".join(stage.inputs), ", ".join(stage.outputs), f"{stage.largest_difference:.1e}")
        for name, stage in stages.items()
    ]
    title = f"Checked against torch on {len(trials)} events of {LENGTHS[0]} to {LENGTHS[-1]:,} hits"
    show_table(title, ("graph", "takes", "gives", "largest difference"), rows)
    for notice in pipeline.notices:
        say(notice)
    say(f"The graphs are in {output}, with their thresholds in export.json.")


def as_onnx(graph: Graph, note: str) -> bytes:
    example = (torch.rand(30, 5, dtype=torch.float64), torch.rand(30))[: len(graph.inputs)]
    n_hits = torch.export.Dim("n_hits")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it would ask for torchvision
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # torch's notices to itself
        program = torch.onnx.export(
            graph,
            example,
            input_names=graph.inputs,
            output_names=graph.outputs,
            dynamic_shapes=[{0: n_hits}] * len(example),
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.model.doc_string = note
    return bytes(program.model_proto.SerializeToString())


def largest_difference(content: bytes, graph: Graph, trials: list[Columns]) -> float:
    """Run a graph on the trial events. The result is NaN if it gives a score where torch gives none, or the reverse."""
    session, differences = onnxruntime.InferenceSession(content), []
    for trial in trials:
        for name, result in zip(graph.outputs, session.run(None, trial.only(*graph.inputs)), strict=True):
            scored = ~(np.isnan(result) & np.isnan(trial[name]))
            differences.append(_difference(name, result, trial[name])[scored])
    return float(np.concatenate(differences).max(initial=0))


def _difference(name: str, found: Array, expected: Array) -> Array:
    if period := PERIODS.get(name):
        return np.asarray(np.abs(((found - expected) / period + 0.5) % 1 - 0.5))
    return np.asarray(np.abs(found - expected) / np.fmax(np.abs(expected), 1))


def _with_scores(pipeline: Pipeline, hits: Array) -> Columns:
    """Return one event's hits and torch's scores, under the names that the graphs take and give."""
    events = prepare(Events(np.array([0, len(hits)]), Columns(zip(FEATURES, hits.T, strict=True)), Columns()))
    verdicts = pipeline.judge(events, cascade=False)
    trial = Columns(verdicts.rows, hits=hits)
    for name, scores in verdicts.hits.items():
        trial[name] = np.full(len(hits), np.nan, np.float32)
        trial[name][events.hits.index] = scores
    return trial


def _trial_events(half_size: tuple[float, float, float]) -> Iterator[Array]:
    """Yield flashes amid noise, on a late clock with whole ticks, so that times tie. Some have damaged hits."""
    random = np.random.default_rng(0)
    for length in LENGTHS:
        strings = random.uniform(-1, 1, (8, 2)) * half_size[:2]
        lit = random.random(length) < 0.5
        z = random.uniform(-1, 1, length) * half_size[2] * np.where(lit, 0.2, 1)
        places = np.column_stack([strings[random.integers(8, size=length)], 15 * np.round(z / 15)])
        flash = np.linalg.norm(places, axis=1) / GROUP_VELOCITY
        t = 1e12 + 4 * np.round(np.where(lit, flash, random.uniform(-2500, 2500, length)) / 4)
        hits = np.column_stack([random.exponential(1 + 5 * lit), t, places])
        yield hits
        if length in (1, 2, 40):
            yield np.where(np.eye(length, 5, 1, bool) | np.eye(length, 5, -5, bool), np.nan, hits)
