"""An evaluation: every event once through every model, and then the report."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from gvdnn.core.console import progress, say, show_table
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import write_json
from gvdnn.evaluation.inputs import Seen, samples_of
from gvdnn.evaluation.report import TOPICS, notices, page_of, sample_table
from gvdnn.evaluation.settings import Evaluation
from gvdnn.evaluation.study import Metrics, Study
from gvdnn.events.calibration import Calibration
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.reports.page import provenance_of

FORMAT_VERSION = 1  # of metrics.json
RECORDED = {"weights_sha256", "threshold", "selection", "trained_on", "versions"}  # of a card


def evaluate_models(config: dict[str, Any], output: Path) -> None:
    evaluation = Evaluation.parse(config)
    if evaluation.umap and not find_spec("umap"):
        raise UserError("umap=true needs umap-learn: pip install '.[umap]'")
    metrics = evaluate({str(path): Pipeline.load(path, evaluation.device) for path in evaluation.model}, evaluation)
    write_json(output / "metrics.json", as_plain({"provenance": provenance_of(output)} | metrics))
    say("Drawing the report.")
    page = page_of(metrics, output)
    page.write(output / "report.html", pdfs=output / "figures")

    table = sample_table(metrics["samples"])
    show_table(table.caption, table.header, table.rows)
    for line in (*notices(metrics), *(f"\n{h.question} {h.answer}\n  {h.detail}" for h in page.headlines)):
        say(line)
    say(f"\nThe report is {output / 'report.html'}")


def evaluate(pipelines: dict[str, Pipeline], evaluation: Evaluation) -> Metrics:
    """All models get the same events: those that none of them has seen."""
    reader = evaluation.reader()
    for name, pipeline in pipelines.items():
        with naming_file(name):
            pipeline.refuse_other(reader.known_detector())
    studies = {name: Study(p, evaluation, _calibration(p, evaluation)) for name, p in pipelines.items()}
    seen = Seen([stage for pipeline in pipelines.values() for stage in pipeline.stages.values()])
    samples = samples_of(evaluation, reader)
    for sample in samples:
        for events in sample.events(seen, evaluation.neutrino_weights):
            for study in studies.values():
                study.add(events, sample.name)
    return {
        "format_version": FORMAT_VERSION,
        "seen_events_are_known": all(map(seen.are_known, samples)),
        "samples": {sample.name: sample.account for sample in samples},
        "models": {name: measure(study) for name, study in studies.items()},
    }


def _calibration(pipeline: Pipeline, evaluation: Evaluation) -> Calibration | None:
    """By default that of the last stage, whose threshold holds for no other Monte Carlo."""
    if not evaluation.calibration:
        return [*pipeline.stages.values()][-1].card.trained_on.calibration
    return (
        None
        if str(evaluation.calibration) == "none"
        else Calibration.read(evaluation.calibration, pipeline.detector.name)
    )


def measure(study: Study) -> Metrics:
    metrics: Metrics = {"stages": {name: card.model_dump(include=RECORDED) for name, card in study.cards.items()}}
    metrics["calibration"] = study.calibration
    with progress("measuring", len(TOPICS), "topics") as bar:
        for topic, (_, module) in TOPICS.items():
            metrics[topic] = module.measure(study)
            bar.update()
    return metrics


def as_plain(metrics: Metrics) -> Any:
    """What JSON can hold: NaN and infinity become null."""
    return json.loads(to_json(metrics, inf_nan_mode="null", fallback=lambda value: value.tolist()))
