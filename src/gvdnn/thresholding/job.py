"""A job of `gvdnn threshold`: from the Monte Carlo to a new model folder and a page."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from gvdnn.core.console import say
from gvdnn.core.devices import describe, find_device
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import MANIFEST, record_facts, refuse_existing, write_json
from gvdnn.events.calibration import Calibration
from gvdnn.events.table import Array
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.pipeline.performance import Performance
from gvdnn.pipeline.stage import Stage
from gvdnn.reports.page import provenance_of
from gvdnn.reports.results import as_plain
from gvdnn.samples.classes import CLASSES, EAS, FLASH
from gvdnn.thresholding.cuts import classes_that_set, with_new_cuts
from gvdnn.thresholding.gathered import Gathered
from gvdnn.thresholding.gathering import gather
from gvdnn.thresholding.measuring import measure_performance, metrics_of
from gvdnn.thresholding.report import page_of
from gvdnn.thresholding.results import Results
from gvdnn.thresholding.settings import Thresholding
from gvdnn.thresholding.vetoing import veto_cut_of

TAILS = "_tails"  # the finished tasks of each class
MOST_LISTED = 75_000_000  # seen events, at 8 bytes each in memory and in the model folder


def set_and_measure(settings: Thresholding, output: Path) -> None:
    refuse_existing(output / "model")
    pipeline = Pipeline.load(settings.model, "cpu")
    with naming_file(settings.model):
        pipeline.refuse_other(settings.reader().known_detector())
        if not (last := pipeline.last_selection) or NOISE_FILTER not in pipeline.stages:
            raise UserError("the model has no nu_selection stage, whose threshold this command is for")
    calibration = Calibration.chosen(settings.calibration, last.card.trained_on.calibration, pipeline.detector.name)
    if calibration:
        say(f"Monte Carlo is calibrated with {calibration}.")
    if settings.dask in (None, "local"):
        record_facts(output, device=describe(find_device(settings.device)))
    gathered = _gather_resumably(settings, pipeline, calibration, output)

    setting, used = None, classes_that_set(last, gathered) if settings.suppression else []
    if settings.suppression:
        last, setting = with_new_cuts(last, {name: gathered[name] for name in used}, settings.suppression)
        last = _having_seen(last, [gathered[name] for name in used], calibration)
    gathered = {name: replace(own, veto_cut=veto_cut_of(last)) for name, own in gathered.items()}
    tails = {name: own.tail(is_test=True if name in used else None) for name, own in gathered.items()}
    others = [stage for stage in pipeline.stages.values() if stage.card.stage != last.card.stage]
    logit, target = last.card.threshold.logit, settings.suppression
    fluxes = {name: getattr(settings.simulation, name) for name in settings.to_simulate if CLASSES[name].is_signal}
    measured = measure_performance(tails, logit, target, calibration, [stage.card for stage in others], fluxes)
    last = _with_performance(last, measured)

    results, provenance = Results.of(last, setting, FLASH in used, gathered), provenance_of(output)
    write_json(output / "threshold.json", {"provenance": provenance} | as_plain(results))
    page = page_of(results, last.card, setting, provenance)
    page.write(output / "threshold.html", pdfs=output / "figures")
    _save([*others, last], output / "model")
    page.show_first_screen()
    say(f"\nThe model is in {output / 'model'}, and its page is {output / 'threshold.html'}")


def _gather_resumably(
    settings: Thresholding, pipeline: Pipeline, calibration: Calibration | None, output: Path
) -> dict[str, Gathered]:
    """The manifest lets the same command go on. A job that is refused before any work leaves its output free."""
    write_json(output / MANIFEST, {"tasks": TAILS})
    (output / TAILS).mkdir(exist_ok=True)
    try:
        gathered = gather(settings, pipeline, calibration, output / TAILS)
    except UserError:
        if not any((output / TAILS).iterdir()):
            (output / TAILS).rmdir()
            (output / MANIFEST).unlink()
        raise
    for name, own in gathered.items():
        if not own.tail().totals.triggers.weight:
            raise UserError(f"{own.origin}: data.{name} has no event with a weight that the model has not seen")
    if settings.suppression and not (eas := gathered[EAS]).totals.others.triggers.weight:
        raise UserError(f"{eas.origin}: the model may have seen all EAS that could set a threshold; give it other ones")
    return gathered


def _having_seen(stage: Stage, used: list[Gathered], calibration: Calibration | None) -> Stage:
    """Return the stage with the events that have set its cuts among its seen ones."""
    before = stage.card.trained_on
    trained_on = before.model_copy(
        update={
            "calibration": calibration,
            "threshold_seeds": tuple(sorted(set(before.threshold_seeds).union(*(own.seeds for own in used)))),
            "every_key": before.every_key and all(own.known_in_every_form for own in used),
        }
    )
    return Stage(stage.card.model_copy(update={"trained_on": trained_on}), stage.network, _listed(stage.seen, used))


def _listed(earlier: Array | None, used: list[Gathered]) -> Array | None:
    if earlier is None:
        return None
    if (size := len(earlier) + sum(len(aliases) for own in used for aliases in own.aliases())) > MOST_LISTED:
        say("The seen events are too many to list, so the model will count all events outside the test split as seen.")
        return None
    keys, filled = np.empty(size, np.uint64), len(earlier)
    keys[:filled] = earlier
    for aliases in chain.from_iterable(own.aliases() for own in used):
        keys[filled : filled + len(aliases)] = aliases
        filled += len(aliases)
    keys.sort()
    return keys


def _with_performance(stage: Stage, measured: Performance) -> Stage:
    """The card keeps its figures of the other classes, unless those are for another calibration."""
    card, earlier = stage.card, stage.card.performance
    is_comparable = measured.calibration == (earlier.calibration if earlier else card.trained_on.calibration)
    if earlier:
        classes: Mapping[str, object] = earlier.classes | measured.classes if is_comparable else measured.classes
        measured = measured.model_copy(update={"target": earlier.target, "classes": classes})
    metrics = (card.metrics if is_comparable else {}) | metrics_of(measured, card.threshold.logit)
    figures = {"performance": measured, "metrics": metrics, "measured_at": card.cut_sha256}
    if measured.shortfall(card.threshold.logit):  # a count on other events outweighs what set the threshold
        figures["threshold"] = card.threshold.model_copy(update={"reaches_target": False})
    return replace(stage, card=card.model_copy(update=figures))


def _save(stages: list[Stage], folder: Path) -> None:
    """The folder appears whole or not at all: without its last stage, a model would still load."""
    unfinished = folder.with_name(f".{folder.name}")
    shutil.rmtree(unfinished, ignore_errors=True)
    for stage in stages:
        stage.save(unfinished)
    unfinished.replace(folder)
