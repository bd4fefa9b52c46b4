"""An evaluation leads from the models and the samples to `metrics.json` and the report."""

from importlib.util import find_spec
from pathlib import Path

from gvdnn.core.config import Config
from gvdnn.core.console import say
from gvdnn.core.devices import describe, find_device
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import record_facts, write_json
from gvdnn.core.tracking import tracked
from gvdnn.evaluation.checkpoint import Checkpoint
from gvdnn.evaluation.comparison import closing_figures
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.inputs import refuse_idle_settings, samples_of
from gvdnn.evaluation.names import KNOWN, MAIN_CLASSES
from gvdnn.evaluation.report import page_of, sample_table
from gvdnn.evaluation.results import ModelResults, Results
from gvdnn.evaluation.settings import Evaluation
from gvdnn.events.calibration import Calibration
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.familiar import refusing_unfamiliar
from gvdnn.pipeline.folder import find_model
from gvdnn.pipeline.stage import seen_by
from gvdnn.reports.page import provenance_of
from gvdnn.reports.results import as_plain
from gvdnn.samples.classes import EAS, MEASURED, SIGNALS
from gvdnn.samples.sample import Sample, refuse_unmatched_exclusions


def evaluate_models(settings: Evaluation, config: Config, output: Path) -> None:
    if settings.umap and not find_spec("umap"):
        raise UserError("umap=true needs umap-learn: pip install '.[umap]'")
    pipelines = {str(path): Pipeline.load(path, settings.device, settings.allow_unfamiliar) for path in settings.model}
    samples = samples_of(settings)
    refuse_idle_settings(config, settings, samples)
    record_facts(output, device=(device := describe(find_device(settings.device))))
    say(f"The networks run on {device}.")

    models = evaluators(pipelines, settings)
    checkpoint = Checkpoint(output, models, samples)
    results, provenance = evaluate(models, samples, settings, checkpoint), provenance_of(output)
    checkpoint.write_manifest()
    write_json(output / "metrics.json", {"provenance": provenance} | as_plain(results))
    say("Drawing the report.")
    page = page_of(results, provenance)
    page.write(output / "report.html", pdfs=output / "figures")
    checkpoint.remove()
    sample_table(results.samples).show()
    page.show_first_screen()
    say(f"\nThe report is {output / 'report.html'}")

    # The run starts last: a job that is refused on the way then leaves its output free for the corrected command.
    with tracked(settings.logger, output, config, "evaluate") as tracker:
        for path in settings.model:
            tracker.use_files("model", find_model(path))
        if settings.calibration_file:
            tracker.use_files("calibration", Calibration.file_of(settings.calibration_file))
        rows = [
            (name, figure.name, figure.value, figure.low, figure.high)
            for name, found in results.models.items()
            for figure in closing_figures(found)
        ]
        tracker.log_table("closing_figures", ("model", "figure", "value", "low", "high"), rows)


def evaluators(pipelines: dict[str, Pipeline], settings: Evaluation) -> dict[str, Evaluator]:
    for name, pipeline in pipelines.items():
        with naming_file(name):
            pipeline.refuse_other(settings.reader().known_detector())
    return {name: Evaluator(own, settings, _calibration(own, settings)) for name, own in pipelines.items()}


def evaluate(
    models: dict[str, Evaluator], samples: dict[str, Sample], settings: Evaluation, checkpoint: Checkpoint | None = None
) -> Results:
    """Give all models the same events, which are those that none of them has seen, and measure each."""
    pipelines = [model.pipeline for model in models.values()]
    seen = seen_by([stage for pipeline in pipelines for stage in pipeline.stages.values()])
    for name, sample in samples.items():
        # No label of the known candidates was learnt, so none of them is left out.
        chunks = sample.events(None if name == KNOWN else seen, settings.neutrino_weights)
        if name in (*MAIN_CLASSES, MEASURED, KNOWN):  # the other backgrounds are meant to be unlike muons
            chunks = refusing_unfamiliar(chunks, pipelines, f"data.{name}")
        for events in checkpoint.remaining(name, chunks) if checkpoint else chunks:
            for model in models.values():
                model.add(events, name)
        for model in models.values():
            _refuse_unknown_rate(model, name)
    refuse_unmatched_exclusions(samples.values(), settings)

    checked = {name: sample for name, sample in samples.items() if name != KNOWN}
    unlisted = [name for name, sample in checked.items() if not seen.are_listed(sample.seeds)]
    # Where some training events were recognised, the files are in the form that the model knows.
    unsure = [name for name, own in checked.items() if own.parts and not (seen.every_form or own.account.seen)]
    accounts = {name: sample.account for name, sample in samples.items()}
    found = {name: ModelResults.of(model, accounts) for name, model in models.items()}
    return Results(not (unlisted or unsure), unlisted, unsure, accounts, found)


def _calibration(pipeline: Pipeline, settings: Evaluation) -> Calibration | None:
    """Return the given calibration, or else the last stage's, whose threshold holds for no other Monte Carlo."""
    last = pipeline.last_selection or next(reversed(pipeline.stages.values()))
    return Calibration.chosen(settings.calibration, last.card.trained_on.calibration, pipeline.detector.name)


def _refuse_unknown_rate(model: Evaluator, name: str) -> None:
    """Once its sample is read, refuse an `exposure` that lacks the rate of the EAS, or that of any neutrinos."""
    exposure = model.settings.exposure
    for needed in ((EAS,), [signal for signal in SIGNALS if model.settings.data.has(signal)]):
        if exposure.is_set and name == needed[-1] and not model.trigger_rates.keys() & needed:
            raise UserError(f"exposure needs exposure.rates_hz.{name}, since the events of data.{name} give no rate")
