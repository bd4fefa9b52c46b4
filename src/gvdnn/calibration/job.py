"""A calibration leads from the two samples to `calibration.json` and its page."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gvdnn.calibration.fit import MIN_EVENTS, PARAMETERS, calibrated, fit, means_of
from gvdnn.calibration.report import closing_figures, present
from gvdnn.calibration.results import Comparison, Goodness, Result, SampleCounts
from gvdnn.calibration.settings import Calibrating
from gvdnn.calibration.summaries import MIN_LIT, SUMMARIES, selected
from gvdnn.core.config import Config
from gvdnn.core.console import say
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import record_facts, write_json
from gvdnn.core.tracking import tracked
from gvdnn.events.calibration import FORMAT_VERSION, Calibration
from gvdnn.events.distortions import lacking
from gvdnn.events.table import FEATURES, Events
from gvdnn.reports.results import as_plain
from gvdnn.samples.classes import EAS, MEASURED
from gvdnn.samples.sample import Sample, open_samples, refuse_unmatched_exclusions

if TYPE_CHECKING:
    from gvdnn.pipeline.cascade import Pipeline

MIN_TRUE_HITS = 5  # an event with fewer would need noise on four more modules to be selected, so it is not tried


def calibrate_mc(settings: Calibrating, config: Config, output: Path) -> None:
    samples, pipeline = open_samples((EAS, MEASURED), settings), _load_model(settings, output)
    data = _read(samples[MEASURED], pipeline, selected)
    mc = _read(samples[EAS], pipeline, _bright_enough)
    refuse_unmatched_exclusions(samples.values(), settings)
    before = calibrated(mc, {})
    counts = {EAS: _counted(samples[EAS], before), MEASURED: _counted(samples[MEASURED], data)}

    missing = lacking(PARAMETERS, mc)
    names, measured = [name for name in PARAMETERS if name not in missing], means_of(data)
    found = fit(mc, measured, names)
    fitted, scores = Comparison(SUMMARIES, measured, means_of(before), found.means), None
    if pipeline:
        from gvdnn.calibration.scores import bulk_of_scores

        scores = bulk_of_scores(pipeline, data, before, found.mc)
    result = Result(
        FORMAT_VERSION,
        settings.reader().known_detector().name,
        found.strengths,
        {name: f"the hits of data.eas lack {' and '.join(columns)}" for name, columns in missing.items()},
        Goodness.of(found.left, fitted, scores),
        {name: dict(zip(names, row.tolist(), strict=True)) for name, row in zip(names, found.correlation, strict=True)},
        counts,
    )
    write_json(Calibration.file_of(output), as_plain(result))
    present(result, fitted, scores, output)

    # The run starts last: a job that is refused on the way then leaves its output free for the corrected command.
    with tracked(settings.logger, output, config, "calibrate") as tracker:
        if settings.model:
            from gvdnn.pipeline.folder import find_model

            tracker.use_files("model", find_model(settings.model))
        tracker.log_files("calibration", Calibration.file_of(output))
        tracker.log_table("closing_figures", ("figure", "value", "error"), closing_figures(result))


def _load_model(settings: Calibrating, output: Path) -> "Pipeline | None":
    """Load the model that checks the fit, if there is one. Without it, torch is not imported."""
    if not settings.model:
        return None
    from gvdnn.core.devices import describe, find_device
    from gvdnn.pipeline.cascade import Pipeline

    pipeline = Pipeline.load(settings.model, settings.device, settings.allow_unfamiliar)
    with naming_file(settings.model):
        pipeline.refuse_other(settings.reader().known_detector())
    record_facts(output, device=(device := describe(find_device(settings.device))))
    say(f"The model that checks the fit runs on {device}.")
    return pipeline


def _bright_enough(events: Events) -> Events:
    n_true = events.count(events.hits.signal) if "signal" in events.hits else events.n_hits
    return events.take(n_true >= MIN_TRUE_HITS)


def _read(sample: Sample, pipeline: "Pipeline | None", chosen: Callable[[Events], Events]) -> Events:
    """Return the chosen events of a sample. Whatever truth the measured ones carry is left behind."""
    chunks = sample.events(needs_truth=False)
    if pipeline:
        from gvdnn.pipeline.familiar import refusing_unfamiliar

        chunks = refusing_unfamiliar(chunks, [pipeline], f"data.{sample.name}")
    columns = (*FEATURES, "string", "index", *(("signal", "distance", "channel") if sample.name == EAS else ()))
    kept = []
    for events in chunks:
        usable = (events.rows.weight > 0) & ~events.rows.get("outside", np.zeros(len(events), bool))
        bare = Events(events.offsets, events.hits.only(*columns), events.rows.only("key", "weight"))
        kept.append(chosen(bare if usable.all() else bare.take(usable)))
    if not kept:
        raise UserError(f"{sample.account.sources[0]}: data.{sample.name} has no events")
    return Events.concatenate(kept)


def _counted(sample: Sample, chosen: Events) -> SampleCounts:
    account = sample.account
    if len(chosen) < MIN_EVENTS:
        raise UserError(
            f"{account.sources[0]}: only {len(chosen):,} of {account.evaluated:,} events in data.{sample.name} have "
            f"{MIN_LIT} modules with causally connected hits, and a fit needs {MIN_EVENTS}"
        )
    drawn = account.read - account.not_drawn
    return SampleCounts(account.sources, account.simulated, drawn, account.excluded, account.repeated, len(chosen))
