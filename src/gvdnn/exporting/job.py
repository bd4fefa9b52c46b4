"""An export: each stage's graph is made, checked against the torch model, and only then written."""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

from gvdnn.core.console import progress, say, show_table
from gvdnn.core.errors import UserError
from gvdnn.core.output import atomic, write_json
from gvdnn.core.settings import Settings
from gvdnn.events.light import GROUP_VELOCITY
from gvdnn.events.prepare import prepare
from gvdnn.events.table import FEATURES, Array, Columns, Events
from gvdnn.exporting.graphs import GRAPHS, Graph
from gvdnn.pipeline.cascade import Pipeline

FORMAT_VERSION = 1  # of export.json
OPSET = 18
LENGTHS = (*range(65), 100, 200, 400, 1200)
TOLERANCE = 1e-3  # absolute up to 1, and relative beyond
DESCRIBED = {"threshold", "selection", "min_hits", "detector", "weights_sha256"}  # of a card


class Exporting(Settings):
    model: Path


def export_model(config: dict[str, Any], output: Path) -> None:
    model = Exporting.parse(config).model
    pipeline = Pipeline.load(model, "cpu")
    cases = [(hits, _expected(pipeline, hits)) for hits in _trial_events(pipeline.detector.half_size)]
    files, described = {}, dict[str, dict[str, Any]]()
    with progress("exporting", len(pipeline.stages), "stages") as bar:
        for name, stage in pipeline.stages.items():
            graph, simulated = GRAPHS[name](pipeline.stages, name).eval(), stage.card.trained_on.simulated
            files[name] = as_onnx(graph, "Trained on events simulated by gvdnn." * simulated)
            if not (difference := largest_difference(files[name], graph, cases)) <= TOLERANCE:
                raise UserError(f"{model}: the graph of {name} differs from torch by {difference:.2g}; none is written")
            described[name] = stage.card.model_dump(mode="json", include=DESCRIBED) | {
                "inputs": graph.inputs,
                "outputs": graph.outputs,
                "trained_on_simulated_events": simulated,
                "largest_difference": difference,
            }
            bar.update()
    for name, content in files.items():
        with atomic(output / f"{name}.onnx") as partial:
            partial.write_bytes(content)
    write_json(output / "export.json", {"format_version": FORMAT_VERSION, "stages": described})

    rows = [
        (
            f"{name}.onnx",
            *(", ".join(about[side]) for side in ("inputs", "outputs")),
            f"{about['largest_difference']:.1e}",
        )
        for name, about in described.items()
    ]
    title = f"Checked against torch on {len(cases)} events of {LENGTHS[0]} to {LENGTHS[-1]:,} hits"
    show_table(title, ("graph", "takes", "gives", "largest difference"), rows)
    if any(about["trained_on_simulated_events"] for about in described.values()):
        say("The model was trained on events simulated by gvdnn, not on a collaboration's Monte Carlo.")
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


def largest_difference(content: bytes, graph: Graph, cases: list[tuple[Array, Columns]]) -> float:
    """NaN if one of the two gives a score where the other gives none."""
    session, differences = onnxruntime.InferenceSession(content), []
    for hits, expected in cases:
        results = session.run(None, Columns(expected, hits=hits).only(*graph.inputs))
        for result, truth in zip(results, expected.only(*graph.outputs).values(), strict=True):
            differences.append(
                (np.abs(result - truth) / np.fmax(np.abs(truth), 1))[~(np.isnan(result) & np.isnan(truth))]
            )
    return float(np.concatenate(differences).max(initial=0))


def _expected(pipeline: Pipeline, hits: Array) -> Columns:
    events = prepare(Events(np.array([0, len(hits)]), Columns(zip(FEATURES, hits.T, strict=True)), Columns()))
    verdicts, scores = pipeline.judge(events, cascade=False), np.full((2, len(hits)), np.nan, np.float32)
    scores[:, events.hits.index] = verdicts.hit_scores.T
    return Columns(eas_logit=verdicts.eas_logit, hit_logit=scores[0], hit_t_res=scores[1], nu_logit=verdicts.nu_logit)


def _trial_events(half_size: tuple[float, float, float]) -> Iterator[Array]:
    """A flash of light amid noise, on a late clock with whole ticks, so that times tie. Some have damaged hits."""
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
