"""A training job: its stages in order, the model folder, and the closing table."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from gvdnn.core import ranks
from gvdnn.core.config import Config, refuse_unused
from gvdnn.core.console import say, show_table
from gvdnn.core.devices import describe, find_device
from gvdnn.core.errors import UserError
from gvdnn.core.output import MANIFEST, read_json, record_facts, write_json
from gvdnn.core.tracking import Tracker, tracked
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split
from gvdnn.pipeline.folder import find_model, read_card
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.pipeline.stage import Stage, lowest_hit_logit, stages_before_filter
from gvdnn.samples.cache import Cache
from gvdnn.samples.classes import CLASSES, EAS, MAY_BE_EMPTY, MEASURED
from gvdnn.statistics.estimates import CONFIDENCE
from gvdnn.training.assessment import Assessment
from gvdnn.training.cards import described
from gvdnn.training.datamodule import StageData
from gvdnn.training.domains import disagreement, judge_domain_classifier
from gvdnn.training.fitting import check_lightning_settings, fit
from gvdnn.training.mining import mine, streams_of
from gvdnn.training.plans import Plan, plans_of
from gvdnn.training.processes import on_all_devices
from gvdnn.training.settings import Training
from gvdnn.training.splits import Samples, Splits, load_samples
from gvdnn.training.stages import MODULES
from gvdnn.training.stages.base import StageModule
from gvdnn.training.starting import shaped_like, start_from, starting_stages, upstream_stages


def train_stages(training: Training, config: Config, output: Path) -> float:
    """Train what the settings ask for, and return the last stage's figure that a sweep ranks by."""
    refuse_unused(config, "train", ["stages.anais"], f"with stage={training.stage}")
    check_lightning_settings(training)
    device = find_device(training.trainer.accelerator)
    if training.trainer.devices > 1 and not ranks.is_distributed():
        if device.type == "cuda" and training.trainer.devices > torch.cuda.device_count():
            raise UserError(f"trainer.devices={training.trainer.devices}: there are {torch.cuda.device_count()} GPUs")
        record_facts(output, device=f"{training.trainer.devices} times {describe(device)}")
        return on_all_devices(partial(train_stages, training, config, output), device, training.trainer.devices)

    plans = plans_of(training, on_gpu=device.type != "cpu")
    classes = _classes(training, plans)
    stages, starts = upstream_stages(training, plans[0]), starting_stages(training, plans)
    plans = [shaped_like(starts[plan.name], plan, training) if plan.name in starts else plan for plan in plans]
    calibration = None
    if training.calibration:
        calibration = Calibration.read(training.calibration, training.reader().known_detector().name)
        say(f"Monte Carlo is calibrated with {calibration}.")
    record_facts(output, device=describe(device))
    say(f"Training runs on {describe(device)}.")
    with training.open_cache() as cache:
        samples = load_samples(classes, training, cache, calibration)
        plans = _feasible([plan.restricted_to(samples) for plan in plans], samples, training)
        if MEASURED not in samples:
            say("There are no measured events, so training runs without domain adaptation.")
        inputs = {f"sample {name}": splits.fingerprint for name, splits in samples.items()}
        inputs |= {f"model for {name}": stage.identity for name, stage in (*stages.items(), *starts.items())}
        inputs |= {f"batch size of {plan.name} on this device": str(plan.recipe.batch_size) for plan in plans}
        _refuse_changes(inputs := inputs | {"number of processes": str(ranks.count())}, output)
        with tracked(training.logger, output, config) as tracker:
            if ranks.is_first():
                write_json(output / MANIFEST, inputs)
            job = Job(training, output, tracker, device, cache, samples, stages, starts, calibration)
            return job.run(plans)


def _classes(training: Training, plans: list[Plan]) -> list[str]:
    """Return the classes that the stages learn from, or set against the measured events."""
    classes, adapting = [name for plan in plans for name in plan.settings.mixture], training.data.has(MEASURED)
    if adapting:
        classes += [name for plan in plans for name in plan.settings.da.mixture]
    if training.rank_by == "agreement" and not (adapting and EAS in classes):
        raise UserError(f"rank_by=agreement compares data.{MEASURED} with data.{EAS}, so it needs both")
    return list(dict.fromkeys(classes))


def _feasible(plans: list[Plan], samples: Samples, training: Training) -> list[Plan]:
    """Leave out the stages that cannot learn from these samples, unless one was asked for by name."""
    feasible = []
    for plan in plans:
        if not (obstacle := MODULES[plan.name].obstacle(plan.settings, samples)):
            feasible.append(plan)
        elif plan.name == training.stage:
            raise UserError(f"{plan.name} cannot be trained: {obstacle}")
        else:
            say(f"{plan.name} is left out: {obstacle}.")
    return feasible


def _refuse_changes(inputs: dict[str, str], output: Path) -> None:
    """The output folder has seen to it that a resumed job has the same config. These are what the config points to."""
    earlier = read_json(output / MANIFEST) or inputs
    if changed := [name for name in inputs if earlier.get(name) != inputs[name]]:
        raise UserError(f"{output}: the {changed[0]} has changed since this job began; choose another output=")


@dataclass
class Job:
    training: Training
    output: Path
    tracker: Tracker
    device: torch.device
    cache: Cache
    samples: Samples
    stages: dict[str, Stage]  # the model so far
    starts: dict[str, Stage]
    calibration: Calibration | None

    def run(self, plans: list[Plan]) -> float:
        for model in filter(None, (self.training.upstream, self.training.init.model)):
            self.tracker.use_files("model", find_model(model))
        assessments = {plan.name: self._complete(plan) for plan in plans}
        selecting = [plan for plan in plans if plan.kind.names_candidates]
        result = self._result(assessments[(selecting or plans)[-1].name])
        if ranks.is_first():
            self._summarise(assessments, result)
            self.tracker.log_files("model", self.output / "model")
            (self.output / MANIFEST).unlink()  # a finished job is not taken up again
        return result

    def _complete(self, plan: Plan) -> Assessment:
        """Train the stage, unless an earlier attempt at this job did, and add it to the model."""
        training, folder, name = self.training, self.output / "model", plan.name
        samples = self._filtered(plan) if plan.kind.filtered else self.samples
        torch.manual_seed(training.seed)
        module = plan.new_module()
        module.earlier = dict(self.stages)
        if (folder / f"{name}.json").exists():
            say(f"{name} was finished before, and is kept.")
            self.stages[name] = Stage.load(folder, read_card(folder, name))
            module.network = self.stages[name].network.to(self.device)
            assessment = _assess(module, samples)
        else:
            if start := self.starts.get(name):
                start_from(module.network, name, start, training.init.freeze)
            module.adversary.requires_grad_(MEASURED in samples)  # DDP waits for a gradient of all that want one
            data = StageData(samples, plan.settings, plan.recipe, training.trainer.validation_events, training.seed)
            fitted = fit(module, data, training, self.device, self.output, self.tracker)
            assessment = _assess(module, samples)
            metrics = {measurement.key: measurement.numbers for measurement in assessment.measurements}
            if MEASURED in samples and (verdict := judge_domain_classifier(module, *data.domain_validation())):
                metrics["domain_classifier"] = verdict
            self.stages[name] = described(
                module, fitted, assessment, metrics, samples, training, start, self.calibration
            )
        if ranks.is_first():
            for stage in self.stages.values():
                stage.save(folder)
            self.tracker.summarise({f"{name}/{key}": value for key, value in self.stages[name].card.metrics.items()})
            if assessment.figure:
                (path := self.output / f"plots/{name}.png").parent.mkdir(exist_ok=True)
                assessment.figure.savefig(path, dpi=120)
                self.tracker.log_image(f"{name}/working_points", path)
        return assessment

    def _filtered(self, plan: Plan) -> Samples:
        noise_filter, min_hits = self.stages[NOISE_FILTER], plan.settings.min_hits
        for stage in self.stages.values():
            stage.network.to(self.device)
        wanted = {*plan.settings.mixture, *([*plan.settings.da.mixture, MEASURED] if MEASURED in self.samples else [])}
        samples = {name: splits for name, splits in self.samples.items() if name in wanted} | self._mined(plan)
        lowest = lowest_hit_logit(plan.recipe.architecture, noise_filter.card)
        samples = {
            name: splits.filtered_by(noise_filter, min_hits, self.cache, lowest) for name, splits in samples.items()
        }
        for name, splits in samples.items():
            if name in MAY_BE_EMPTY:  # a good filter leaves nothing of noise triggers
                continue
            if not len(splits.events[Split.TRAIN]) or (name in CLASSES and not len(splits.events[Split.VALIDATION])):
                raise UserError(
                    f"{splits.sample.account.sources[0]}: the noise filter leaves {min_hits} hits in too few events of "
                    f"{name} to train {plan.name}; give it more events or more training steps"
                )
        return samples

    def _mined(self, plan: Plan) -> dict[str, Splits]:
        if not (plan.settings.mining and (streams := streams_of(plan.settings.mining, self.samples, self.training))):
            return {}
        if not (cutting := stages_before_filter(self.stages)):
            say(f"{plan.name} has no earlier stage that could tell hard events from others, so none are mined.")
            return {}
        return {
            name: mine(sample, cutting, self.training, self.cache, self.calibration) for name, sample in streams.items()
        }

    def _result(self, assessment: Assessment) -> float:
        if self.training.rank_by == "loss":
            return assessment.loss
        distances = [float(found.numbers["value"]) for found in assessment.measurements if found.key == "disagreement"]
        return distances[0] if distances else 1.0  # the worst there is, if no validation event could be compared

    def _summarise(self, assessments: dict[str, Assessment], result: float) -> None:
        simulated = any(stage.card.trained_on.simulated for name, stage in self.stages.items() if name in assessments)
        rows = [(name, found) for name, assessment in assessments.items() for found in assessment.measurements]
        self.tracker.summarise({"simulated": simulated, "result": result})
        self.tracker.log_table(
            "figures",
            ("stage", "figure", "value", "low", "high", "text", "counts"),
            [
                (name, m.label.strip(), *map(m.numbers.get, ("value", "low", "high")), m.text, m.counts)
                for name, m in rows
            ],
        )
        events = "simulated test events" if simulated else "test events"
        if self.calibration:
            events = f"calibrated {events}"
        show_table(
            f"Figures on {events}, with {CONFIDENCE:.0%} intervals",
            ("stage", "figure", "value", "counts"),
            [(name if m is assessments[name].measurements[0] else "", m.label, m.text, m.counts) for name, m in rows],
        )
        if self.calibration and NOISE_FILTER in assessments:
            say(
                "The calibration's random delays are part of the true t_res, and no network can predict them. So "
                "compare its error with the constant's, and not with that of a model without a calibration."
            )
        for name, assessment in assessments.items():
            if self.stages[name].kind.stops_as or name == NOISE_FILTER:
                say(f"{name} cuts at a logit of {assessment.threshold.logit:.3f}. {assessment.threshold.how}.")
        say(f"The model is in {self.output / 'model'}")


def _assess(module: StageModule[Any], samples: Samples) -> Assessment:
    assessment = module.assess(samples)
    if distance := disagreement(module, samples):
        return replace(assessment, measurements=[*assessment.measurements, distance])
    return assessment
