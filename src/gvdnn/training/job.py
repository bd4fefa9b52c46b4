"""A training run: its stages in order, the model folder, and the closing table."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gvdnn.core import ranks
from gvdnn.core.console import say, show_table
from gvdnn.core.devices import find_device
from gvdnn.core.errors import UserError
from gvdnn.core.output import MANIFEST, versions, write_json
from gvdnn.core.tracking import Tracker, log_model, tracked
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split
from gvdnn.events.plausibility import Footprint
from gvdnn.networks.models import Network
from gvdnn.pipeline.card import FORMAT_VERSION, STAGES, Card, Provenance, StageName
from gvdnn.pipeline.folder import read_card
from gvdnn.pipeline.stage import Stage, weights_hash
from gvdnn.samples.settings import SampleName
from gvdnn.statistics.estimates import CONFIDENCE
from gvdnn.training.assessment import Assessment
from gvdnn.training.datamodule import StageData
from gvdnn.training.fitting import fit, n_ranks
from gvdnn.training.modules import MODULES
from gvdnn.training.processes import on_all_devices
from gvdnn.training.samples import Samples, load_samples
from gvdnn.training.settings import Training
from gvdnn.training.starting import start_from, starting_stages, upstream_stages


def train_stages(config: dict[str, Any], output: Path) -> float:
    """Train what `config` asks for. The result is the last stage's loss at its working point, for sweeps."""
    training = Training.parse(config)
    device = find_device(training.trainer.accelerator.replace("gpu", "cuda"))
    if training.trainer.devices > 1 and not ranks.is_distributed():
        if device.type == "cuda" and training.trainer.devices > torch.cuda.device_count():
            raise UserError(f"trainer.devices={training.trainer.devices}: there are {torch.cuda.device_count()} GPUs")
        return on_all_devices(partial(train_stages, config, output), training.trainer.devices)

    names = _stages_to_train(training)
    stages, starts = upstream_stages(training), starting_stages(training, names)
    calibration = None
    if training.calibration:
        calibration = Calibration.read(training.calibration, training.reader().known_detector().name)
        say(f"Monte Carlo is calibrated with {calibration}.")
    samples = load_samples(_classes(training, names), training, calibration)
    if "exp" not in samples:
        say("There are no measured events, so training runs without domain adaptation.")
    inputs = {name: sample.fingerprint for name, sample in samples.items()} | {"number of processes": str(n_ranks())}
    inputs |= {f"model for {name}": stage.identity for name, stage in (*stages.items(), *starts.items())}
    _refuse_changes(inputs, output)

    assessments = {}
    with tracked(training.logger, output, config) as run:
        if ranks.is_first():
            write_json(output / MANIFEST, inputs)
        job = Job(training, output, run, device, stages, starts, calibration)
        for name in names:
            if name == "nu_selection":
                samples = job.behind_the_filter(samples)
            assessments[name] = job.complete(name, samples)
        simulated = any(sample.simulated for sample in samples.values())
        run.summarise({"simulated": simulated, "result": (result := assessments[names[-1]].loss)})
        if ranks.is_first():
            log_model(run, output / "model")
            (output / MANIFEST).unlink()  # a finished run is not taken up again
    _summarise(assessments, "calibrated " * bool(calibration) + "simulated " * simulated, output)
    return result


def _stages_to_train(training: Training) -> list[StageName]:
    if training.stage == "nu_selection" and not training.upstream:
        say("nu_selection needs a noise filter and no upstream= model is given, so noise_filter is trained first.")
        return ["noise_filter", "nu_selection"]
    return [name for name in STAGES if training.stage in (name, "all")]


def _classes(training: Training, names: list[StageName]) -> list[SampleName]:
    classes: dict[SampleName, None] = {}
    for settings in map(training.of_stage, names):
        classes |= dict.fromkeys([*settings.mixture, *(settings.da.mixture if training.data.has_measured else ())])
    return list(classes)


def _refuse_changes(inputs: dict[str, str], output: Path) -> None:
    """The output folder has seen to it that a resumed run has the same config. These are what the config points to."""
    earlier = json.loads((output / MANIFEST).read_bytes()) if (output / MANIFEST).exists() else inputs
    if changed := [name for name in inputs if earlier.get(name) != inputs[name]]:
        raise UserError(
            f"{output}: the {changed[0]} or gvdnn itself changed since this run began; choose another output="
        )


@dataclass
class Job:
    training: Training
    output: Path
    run: Tracker
    device: torch.device
    stages: dict[StageName, Stage]  # the model so far
    starts: dict[StageName, Stage]
    calibration: Calibration | None

    def behind_the_filter(self, samples: Samples) -> Samples:
        noise_filter, min_hits = self.stages["noise_filter"], self.training.stages.nu_selection.min_hits
        if next(noise_filter.network.parameters()).is_cpu:
            noise_filter.network.to(self.device)
        behind = {name: s.filtered_by(noise_filter, min_hits, name, self.training.cache) for name, s in samples.items()}
        for name, sample in behind.items():
            if not len(sample.splits[Split.TRAIN]) or (name != "exp" and not len(sample.splits[Split.VALIDATION])):
                raise UserError(
                    f"{sample.sources[0]}: the noise filter leaves {min_hits} hits in too few events of {name} to "
                    "train nu_selection; give it more events or more training steps"
                )
        return behind

    def complete(self, name: StageName, samples: Samples) -> Assessment:
        """Train the stage, unless an earlier attempt at this run did, and add it to the model and to W&B."""
        training, folder = self.training, self.output / "model"
        settings, recipe, steps = training.of_stage(name), training.encoder[name], training.steps(name, n_ranks())
        torch.manual_seed(training.seed)
        module = MODULES[name](settings, recipe, steps)
        if (folder / f"{name}.json").exists():
            say(f"{name} was finished before, and is kept.")
            self.stages[name] = Stage.load(folder, read_card(folder, name))
            module.network = self.stages[name].network.to(self.device)
            assessment = module.assess(samples)
        else:
            if name in self.starts:
                start_from(module.network, name, self.starts[name])
                module.network.encoder.requires_grad_(not training.init.freeze)
            module.adversary.requires_grad_("exp" in samples)  # DDP waits for a gradient of all that want one
            data = StageData(samples, settings, recipe, steps, training.trainer.validation_events, training.seed)
            best_step = fit(module, data, training.trainer, self.output, self.run.run)
            assessment = module.assess(samples)
            metrics = {figure.key: figure.numbers for figure in assessment.figures}
            if "exp" in samples and (verdict := module.judge_domains(*data.domain_validation())):
                metrics["domain_classifier"] = verdict
            self.stages[name] = self._described(name, module.network, assessment, metrics, samples, steps, best_step)
        if ranks.is_first():
            for stage in self.stages.values():
                stage.save(folder)
            (picture := self.output / f"plots/{name}.png").parent.mkdir(exist_ok=True)
            assessment.picture.savefig(picture, dpi=120)
            self.run.log_image(f"{name}/working_points", picture)
            self.run.summarise({f"{name}/{key}": value for key, value in self.stages[name].card.metrics.items()})
        return assessment

    def _described(
        self,
        name: StageName,
        network: Network,
        assessment: Assessment,
        metrics: dict[str, Any],
        samples: Samples,
        steps: int,
        best_step: int,
    ) -> Stage:
        training, start, is_last = self.training, self.starts.get(name), name == "nu_selection"
        settings, recipe = training.of_stage(name), training.encoder[name]
        card = Card(
            format_version=FORMAT_VERSION,
            stage=name,
            architecture=recipe.architecture,
            detector=Footprint.of(training.reader().known_detector()),
            threshold=assessment.threshold,
            selection=settings.selection,
            min_hits=training.stages.nu_selection.min_hits if is_last else 1,
            metrics=metrics,
            weights_sha256=weights_hash(network),
            upstream_sha256=self.stages["noise_filter"].identity if is_last else None,
            trained_on=Provenance(
                simulated=any(sample.simulated for sample in samples.values()),
                samples={name: sample.description for name, sample in samples.items()},
                adapted="exp" in samples
                and settings.da.max_lambda * settings.da.weight > 0
                and not training.init.freeze,
                calibration=self.calibration,
                seed=training.seed,
                steps=steps,
                best_step=best_step,
                settings=settings.model_dump() | recipe.model_dump(exclude={"architecture"}),
                unlisted_seed=start.card.trained_on.unlisted_seed if start else None,
                started_from=start.card.weights_sha256 if start else None,
            ),
            versions=versions(),
        )
        keys = [sample.seen for sample in samples.values()]
        if start and start.seen is None:  # what it has seen cannot be known, so neither can this stage's
            return Stage(card, network, None)
        return Stage(card, network, np.unique(np.concatenate([*keys, *([start.seen] if start else [])])))


def _summarise(assessments: dict[StageName, Assessment], kind: str, output: Path) -> None:
    show_table(
        f"Figures on {kind}test events, with {CONFIDENCE:.0%} intervals",
        ("stage", "figure", "value", "passed"),
        [
            (name if place == 0 else "", figure.label, figure.text, figure.counts)
            for name, assessment in assessments.items()
            for place, figure in enumerate(assessment.figures)
        ],
    )
    for name, assessment in assessments.items():
        say(f"{name} cuts at a logit of {assessment.threshold.logit:.3f}: {assessment.threshold.how}.")
    say(f"The model is in {output / 'model'}")
