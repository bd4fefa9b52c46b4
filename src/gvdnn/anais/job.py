"""What `gvdnn train`, `predict` and `simulate` do for ANAIS-112. Each imports only what it needs."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pydantic import NonNegativeInt, PositiveInt

from gvdnn.anais.simulation.files import write_records
from gvdnn.anais.simulation.simulator import Run, Simulator
from gvdnn.core.console import progress, say, show_table
from gvdnn.core.errors import UserError
from gvdnn.core.output import versions, write_json
from gvdnn.core.settings import Settings
from gvdnn.events.table import Columns

if TYPE_CHECKING:
    from gvdnn.anais.training.study import Study

Config = dict[str, Any]


class Seed(Settings):
    seed: NonNegativeInt


class Size(Seed):
    events: PositiveInt


class Simulation(Settings):
    run: Run
    simulator: Simulator


def train_anais(config: Config, output: Path) -> float:
    """Returns the old cuts' sensitivity over the model's, on the tuning events: a sweep leaves the others unseen."""
    from gvdnn.anais.training import report
    from gvdnn.anais.training.samples import load_samples
    from gvdnn.anais.training.settings import Stage
    from gvdnn.anais.training.study import run_study
    from gvdnn.core.tracking import Tracking, log_model, tracked
    from gvdnn.reports.page import provenance_of

    stage, tracking = Stage.parse(config["stages"]["anais"], "stage"), Tracking.parse(config["logger"], "logger")
    seed = Seed.parse({"seed": config["seed"]}).seed
    samples = load_samples(config["data"], stage, seed)
    say("Training the forests and setting thresholds")
    study = run_study(samples, stage, seed)
    metrics: dict[str, Any] = {"simulated": study.simulated, "model": study.model, "filters": report.metrics_of(study)}
    _save_model(study, metrics, output / "model")
    write_json(output / "metrics.json", metrics)
    page = report.page_of(study, provenance_of(output))
    page.write(output / "report.html", pdfs=output / "figures")
    with tracked(tracking, output, config) as run:
        run.log(metrics | metrics["filters"][study.model])
        log_model(run, output / "model")
    for table in (report.status_table(study), report.summary_table(study)):
        show_table(table.caption, table.header, table.rows)
    say("\n".join([*page.notices, page.title, f"Model: {output / 'model'}", f"Report: {output / 'report.html'}"]))
    return 1 / max(study.gain(study.model, tuned=True) or 0, 1e-6)


def _save_model(study: "Study", metrics: dict[str, Any], folder: Path) -> None:
    from gvdnn.anais.selection.model import FORMAT, Card, Model

    stage, background, classifier = study.stage, study.samples["background"], study.classifiers[study.model]
    card = Card(
        format=FORMAT,
        classifier=study.model,
        simulated=study.simulated,
        input=stage.input.model_copy(update=dict(background.digitizer)),
        pulses=stage.pulses,
        photoelectron=background.charges,
        light_yield=None if background.own_energy else stage.light_yield,
        muon_veto=stage.muon_veto,
        baseline_rms=study.baseline_rms,
        bins=stage.physics.bins,
        thresholds=dict(zip(study.grid.modules.tolist(), study.filters[study.model].thresholds.tolist(), strict=True)),
        training={
            "sources": {run: sample.names for run, sample in study.samples.items()},
            "metrics": metrics["filters"][study.model],
            "versions": versions(),
        },
    )
    Model(card, classifier.forest).save(folder, classifier.native)


def predict_anais(config: Config, output: Path) -> None:
    """A file that cannot be read is named, the others are scored, and the command then fails."""
    from gvdnn.anais.forests.tmva import read_weights
    from gvdnn.anais.inputs.reading import find_sources
    from gvdnn.anais.selection import scoring
    from gvdnn.anais.selection.model import CARD, Model
    from gvdnn.io.shards import write_shards

    overrides, path = scoring.Overrides.parse(config["anais"], "anais"), Path(config["model"]).expanduser()
    sources = find_sources(config["input"])
    read: Callable[..., Iterator[Columns]]
    if path.suffix.lower() == ".xml":
        read, schema = partial(scoring.scored, read_weights(path), names=overrides.names), scoring.TMVA_SCHEMA
    else:
        model = overrides.applied(Model.load(path if (path / CARD).exists() else path / "model"), sources)
        read, schema = partial(scoring.judged, model, ignore_energy=bool(overrides.light_yield)), scoring.SCHEMA
        if model.card.simulated:
            say("The model was trained on simulated events: its thresholds mean nothing for measured ones.")
    statuses: Counter[str] = Counter()
    failures: dict[str, str] = {}

    def tables() -> Iterator[pa.Table]:
        yield schema.empty_table()
        with progress("scoring") as bar:
            for source in sources:
                try:
                    for table in scoring.as_tables(source, read(source), schema):
                        statuses.update(dict(row.values() for row in table["status"].value_counts().to_pylist()))
                        bar.update(len(table))
                        yield table
                except UserError as error:
                    failures[str(source)] = str(error)
        if failures and not statuses:  # nothing is written, and the output stays free
            raise UserError(next(iter(failures.values())))

    write_shards(tables(), output)
    write_json(output / "_summary.json", {"statuses": statuses, "failed": failures})
    show_table(f"{statuses.total():,} events in {output}", ["status", "events"], statuses.most_common())
    if failures:
        first = next(iter(failures.values()))
        raise UserError(
            f"{len(failures)} of {len(sources)} files are missing in whole or part (see _summary.json): {first}"
        )


def simulate_anais(config: Config, output: Path) -> None:
    simulation = Simulation.parse(config["anais"], "anais")
    size = Size.parse({key: config[key] for key in ("seed", "events")})
    simulator = simulation.simulator
    kinds, elapsed = list(simulator.rates(simulation.run)), 0.0
    with progress(f"{simulation.run} events", size.events) as bar:
        for number, records in enumerate(simulator.records(simulation.run, size.events, size.seed)):
            write_records(records, kinds, output / f"part-{number:06d}.parquet")
            bar.update(len(records.time))
            elapsed = records.time[-1]
    say(f"{size.events:,} simulated {simulation.run} events are in {output}.")
    say(f"With a muon veto of 1 s, they make {simulator.live_days(elapsed, 1.0):.4g} live days.")
