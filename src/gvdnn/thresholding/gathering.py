"""Getting each class's tail, from files, from the simulator or from earlier predictions."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gvdnn.core.errors import UserError, naming_file, raise_for
from gvdnn.core.output import MANIFEST, read_json
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Columns, Events
from gvdnn.io.sources import Listing, Source
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.folder import find_model
from gvdnn.pipeline.status import Status
from gvdnn.samples.checks import ClassCheck
from gvdnn.samples.classes import EAS, FLASH
from gvdnn.samples.sample import SIMULATOR
from gvdnn.scoring.ledger import SUMMARY
from gvdnn.scoring.loop import run_tasks
from gvdnn.scoring.repeats import find_repeats
from gvdnn.scoring.totals import Unseen
from gvdnn.thresholding.gathered import SCHEMA, Gathered
from gvdnn.thresholding.settings import Thresholding
from gvdnn.thresholding.streams import FileStream, SimulatedSource, SimulatedStream, Stream, StreamNotes


def gather(
    settings: Thresholding, pipeline: Pipeline, calibration: Calibration | None, folder: Path
) -> dict[str, Gathered]:
    """Return every class that the settings name. Tasks that an earlier attempt finished in `folder` are kept."""
    model, reader = find_model(settings.model).absolute(), settings.reader()
    jobs: dict[str, Callable[[], Gathered]] = {}
    owners: dict[Source, str] = {}
    for name in settings.classes:
        files, sets_cut = settings.data.files(name), name in (EAS, FLASH) and settings.suppression is not None
        common = (model, pipeline.identity, settings.device, name, reader, calibration, sets_cut)
        if predictions := [path for path in map(_expanded, files) if (path / MANIFEST).is_file()]:
            if len(files) > 1:
                raise UserError(f"{predictions[0]}: a folder of predictions must be all of data.{name}")
            _refuse_unusable(predictions[0], pipeline, settings, calibration)
            jobs[name] = partial(_from_predictions, predictions[0], name, pipeline)
            continue
        stream: Stream[Any]
        if files:
            listing, stream = Listing(reader.find(files).complete()), FileStream(*common, settings.allow_unfamiliar)
            for source in listing.sources:
                if (owner := owners.setdefault(source.resolved(), name)) != name:
                    raise UserError(f"{source}: is in both data.{owner} and data.{name}")
        else:
            listing, size = Listing([SimulatedSource(SIMULATOR)]), settings.to_simulate[name]
            stream = SimulatedStream(*common, settings.allow_unfamiliar, settings.simulation, settings.seed, size)
        jobs[name] = partial(_streamed, stream, listing, settings, folder / name)
    # The EAS take longest, so a fault in another class should show before them.
    gathered = {name: jobs[name]() for name in sorted(jobs, key=lambda name: name == EAS)}
    settings.exclude.refuse_unmatched(set().union(*(own.matched_exclusions for own in gathered.values())))
    return {name: gathered[name] for name in jobs}


def _expanded(name: str) -> Path:
    return Path(name).expanduser()


def _streamed(stream: Stream[Any], listing: Listing, settings: Thresholding, folder: Path) -> Gathered:
    _, scored = run_tasks(stream, listing, settings, folder, stream.name)
    raise_for([failure.message for failure in scored.failures])
    notes = [StreamNotes(**own) for own in scored.notes]
    if repeated := find_repeats((task.part, task.sample) for task in notes):
        first, again = repeated[0]
        raise UserError(f"{again}: repeats events of {first}, and those would count as independent")
    parts = list(dict.fromkeys(task.part for task in notes)) or [str(listing.sources[0])]
    return Gathered(
        origin=parts[0] if len(parts) == 1 else f"{parts[0]} and {len(parts) - 1:,} more",
        simulated=any(task.simulated for task in notes),
        totals=Unseen.joined(Unseen.parse(task.unseen) for task in notes),
        n_seen=sum(task.n_seen for task in notes),
        seeds={task.seed for task in notes if task.seed is not None},
        tables=scored.tables,
        matched_exclusions=frozenset(name for task in notes for name in task.matched),
    )


def _refuse_unusable(folder: Path, pipeline: Pipeline, settings: Thresholding, calibration: Calibration | None) -> None:
    summary, manifest = read_json(folder / SUMMARY) or {}, read_json(folder / MANIFEST) or {}
    later_cuts = [stage for stage in pipeline.stages.values() if stage.kind.stops_as == Status.rejected]
    faults = {
        "is not a complete folder of predictions": not summary.get("complete"),
        "was scored with another model or threshold": manifest.get("model") != pipeline.identity,
        "is not all Monte Carlo with valid weights, or is from an earlier release": not summary.get("monte_carlo"),
        "holds some events twice": summary.get("repeated"),
        "is unlike the training events": summary.get("unfamiliar") and not settings.allow_unfamiliar,
        "was scored without the calibration; give the events themselves, or calibration=none": calibration,
        "was scored with other exclusions": summary.get("exclude") != settings.exclude.model_dump(mode="json"),
        "does not tell which stage has rejected an event; give the events themselves": len(later_cuts) > 1,
    }
    if fault := next((fault for fault, applies in faults.items() if applies), None):
        raise UserError(f"{folder}: {fault}")


def _from_predictions(folder: Path, name: str, pipeline: Pipeline) -> Gathered:
    assert pipeline.last_selection
    summary, score = read_json(folder / SUMMARY), pipeline.last_selection.kind.outputs[0]
    totals, seeds = Unseen.parse(summary["monte_carlo"]["unseen"]), set(summary["monte_carlo"]["seeds"])
    renamed = {"alias": "key", "logit": score, "zenith": "true_zenith", "energy": "true_energy"}
    columns = {own: renamed.get(own, own) for own in SCHEMA.names if own != "veto_logit"}

    def tables() -> Iterator[pa.Table]:
        check, n_unseen = ClassCheck(name, needs_truth=False), 0
        for shard in sorted(folder.glob("part-*.parquet")):
            with naming_file(shard):
                table = pq.read_table(shard, columns=list({*columns.values(), "seen", "status"}), partitioning=None)
            table = table.filter(~pc.field("seen") & (pc.field("status") != Status.excluded.name))
            n_unseen += len(table)
            truth = Columns(zenith=table["true_zenith"].to_numpy())
            check.add(Events(np.zeros(len(table) + 1, np.int64), Columns(), truth), str(folder))
            rows = {own: table[column] for own, column in columns.items()}
            in_tail = pc.is_in(table["status"], pa.array([Status.rejected.name, Status.candidate.name]))
            listed = (split_of(table["key"].to_numpy()) != Split.TEST) & (not seeds)
            rows |= {"logit": pc.if_else(in_tail, rows["logit"], None), "alias": pc.if_else(listed, rows["key"], None)}
            yield pa.table(rows | {"veto_logit": pa.nulls(len(table), pa.float32())}, SCHEMA)
        if n_unseen != totals.test.triggers.count + totals.others.triggers.count:
            raise UserError(f"{folder}: some of its rows are missing; run `gvdnn predict` on it again")

    n_read = sum(count for status, count in summary["statuses"].items() if status != Status.excluded.name)
    return Gathered(
        origin=f"predictions in {folder}",
        simulated=summary["input_is_simulated"],
        totals=totals,
        n_seen=n_read - totals.test.triggers.count - totals.others.triggers.count,
        seeds=seeds,
        tables=tables,
        known_in_every_form=bool(seeds),
        has_veto_logits=False,
    )
