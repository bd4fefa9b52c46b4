"""`gvdnn train stage=anais`."""

from dataclasses import asdict
from pathlib import Path

from pydantic import NonNegativeInt

from gvdnn.anais.inputs.exclusions import Exclusions
from gvdnn.anais.selection.card import FORMAT, Card
from gvdnn.anais.selection.model import Model
from gvdnn.anais.simulation.simulator import RUNS
from gvdnn.anais.training import report
from gvdnn.anais.training.metrics import Metrics, efficiency_table
from gvdnn.anais.training.samples import read_samples, simulate_sample
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.training.study import Study, run_study
from gvdnn.anais.waveforms.pulses import Digitizer
from gvdnn.core.config import Config, compose, refuse_unused
from gvdnn.core.console import say
from gvdnn.core.errors import UserError
from gvdnn.core.output import versions, write_json
from gvdnn.core.settings import Settings
from gvdnn.core.tracking import Tracking, tracked
from gvdnn.reports.page import provenance_of

FILE_KEYS = ("live_days", "blank_module", *(f"input.{key}" for key in ("detector", "vetoed", *Digitizer.model_fields)))
SIMULATOR_KEYS = ("simulator", "simulated_events")


class Training(Settings):
    seed: NonNegativeInt
    exclude: Exclusions
    logger: Tracking


def train(config: Config, output: Path) -> float:
    """Return the baseline's sensitivity over the model's, on the tuning events: a sweep leaves the others unseen."""
    stage = Stage.parse(config["stages"]["anais"], "stage")
    training = Training.parse({key: config[key] for key in Training.model_fields})
    _refuse_unused(config, stage, training)
    if config["data"]["simulated"]:
        samples = {run: simulate_sample(run, stage, training.seed) for run in RUNS}
    else:
        samples = read_samples(config["data"], stage, training.exclude)
    say("Training the forests and setting thresholds")
    study = run_study(samples, stage, training.seed)
    metrics = Metrics.of(study)
    own = asdict(metrics.filters[study.model])
    card = _card_of(study, {"metrics": own})
    classifier = study.classifiers[study.model]
    Model(card, classifier.forest, study.seen).save(output / "model", classifier.native)
    write_json(output / "metrics.json", asdict(metrics))
    efficiency_table(study).to_csv(output / "efficiencies.csv", index=False)
    page = report.page_of(study, provenance_of(output))
    page.write(output / "report.html", pdfs=output / "figures")
    with tracked(training.logger, output, config) as tracker:
        tracker.summarise(asdict(metrics) | own)
        tracker.log_files("model", output / "model")
    report.status_table(study).show()
    report.summary_table(study).show()
    say("\n".join([*page.notices, page.title, f"Model: {output / 'model'}", f"Report: {output / 'report.html'}"]))
    return 1 / max(study.gain(study.model, tuned=True) or 0, 1e-6)


def _refuse_unused(config: Config, stage: Stage, training: Training) -> None:
    data = config["data"]
    unused = [key for key in config if key not in ("stage", "stages", "data", "cache", *Training.model_fields)]
    unused += [f"stages.{name}" for name in config["stages"] if name != "anais"]
    refuse_unused(config, "train", [*unused, "data"] if data["simulated"] else unused, "with stage=anais")
    if training.logger.other_loggers:
        raise UserError("stage=anais does not run on Lightning, so W&B is its only logger")
    if data["simulated"]:
        refuse_unused(config, "train", ["exclude", *(f"stages.anais.{key}" for key in FILE_KEYS)], "on the simulator")
    else:
        default = compose("train", ["data=files"])["data"]
        if changed := [key for key in data if key not in RUNS and data[key] != default.get(key)]:
            raise UserError(f"data.{changed[0]} has no effect with stage=anais")
        refuse_unused(config, "train", [f"stages.anais.{key}" for key in SIMULATOR_KEYS], "on files")
    if stage.baseline.is_given:
        refuse_unused(config, "train", ["stages.anais.old_cuts"], "with a baseline of your own")


def _card_of(study: Study, figures: dict[str, object]) -> Card:
    stage, background, own = study.stage, study.samples["background"], study.filters[study.model]
    modules, (kept, total) = study.grid.modules.tolist(), own.outcome.trials
    return Card(
        format=FORMAT,
        classifier=study.model,
        simulated=study.simulated,
        input=stage.input.model_copy(update=dict(background.digitizer)),
        pulses=stage.pulses,
        photoelectron=background.charges,
        by_period=bool(background.gains) and stage.photoelectron == "measure",
        periods=stage.periods,
        light_yield=None if background.own_energy else stage.light_yield,
        muon_veto=stage.muon_veto,
        baseline_rms=study.baseline_rms,
        reference=background.reference,
        bins=stage.physics.bins,
        thresholds=dict(zip(modules, own.thresholds.tolist(), strict=True)),
        efficiencies=dict(zip(modules, (kept / total.clip(1)).tolist(), strict=True)),
        mass=dict(zip(modules, stage.physics.masses(study.grid).tolist(), strict=True)),
        training={"sources": {run: one.names for run, one in study.samples.items()}, **figures, "versions": versions()},
    )
