"""A training run: its stages in order, the model folder, and the closing table."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from wandb import Run

from gvdnn.analysis.statistics import CONFIDENCE
from gvdnn.events.detector import Detector
from gvdnn.events.keys import Split
from gvdnn.events.plausibility import Footprint
from gvdnn.io.samples import SampleName
from gvdnn.pipeline.card import FORMAT_VERSION, STAGES, Card, Provenance, StageName
from gvdnn.pipeline.cascade import Pipeline, find_device
from gvdnn.pipeline.stage import Stage, load_stages, weights_hash
from gvdnn.runs.console import say, show_table
from gvdnn.runs.errors import UserError, blame
from gvdnn.runs.output import versions
from gvdnn.runs.tracking import tracked
from gvdnn.training.assessment import Assessment
from gvdnn.training.datamodule import StageData
from gvdnn.training.fitting import fit
from gvdnn.training.modules import MODULES
from gvdnn.training.samples import Samples, load_samples
from gvdnn.training.settings import Training


def train_stages(config: dict[str, Any], output: Path) -> float:
    """Train what `config` asks for. The result is the last stage's loss at its working point, for sweeps."""
    training = Training.parse(config)
    detector = training.reader().known_detector()
    device = find_device(training.trainer.accelerator.replace("gpu", "cuda"))
    stages = _upstream(training, detector, device)
    names = _stages_to_train(training)
    samples = load_samples(_classes(training, names), training)
    if "exp" not in samples:
        say("There are no measured events, so training runs without domain adaptation.")
    if "noise_filter" in names and not _has_t_res(samples):
        say("No signal hit has a t_res, so the noise filter's estimate of it is not trained and means nothing.")

    assessments = {}
    with tracked(training.logger, output, config) as run:
        for name in names:
            if name == "nu_selection":
                samples = _behind(stages["noise_filter"], samples, training)
            stages[name], assessments[name] = _train(name, samples, stages, training, detector, output, run)
            for stage in stages.values():
                stage.save(output / "model")
            run.summary.update({f"{name}/{figure.key}": figure.numbers for figure in assessments[name].figures})
        run.summary["simulated"] = simulated = any(sample.simulated for sample in samples.values())
    _summarise(assessments, simulated, output)
    return assessments[names[-1]].loss


def _upstream(training: Training, detector: Detector, device: torch.device) -> dict[StageName, Stage]:
    """The earlier stages of the upstream model. They are copied, so that the new model is whole."""
    if not training.upstream:
        return {}
    stages = load_stages(training.upstream.expanduser())
    stages.pop("nu_selection", None)
    if "noise_filter" not in stages:
        raise UserError(f"{training.upstream}: the upstream model has no noise_filter")
    with blame(training.upstream):
        Pipeline(stages).refuse_other(detector)
    stages["noise_filter"].network.to(device)
    return stages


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


def _has_t_res(samples: Samples) -> bool:
    labelled = (sample.splits[Split.TRAIN].hits for name, sample in samples.items() if name != "exp")
    return any(np.isfinite(hits.t_res).any() for hits in labelled)


def _behind(noise_filter: Stage, samples: Samples, training: Training) -> Samples:
    min_hits = training.stages.nu_selection.min_hits
    filtered = {name: sample.behind(noise_filter, min_hits, name) for name, sample in samples.items()}
    for name, sample in filtered.items():
        if not len(sample.splits[Split.TRAIN]) or (name != "exp" and not len(sample.splits[Split.VALIDATION])):
            raise UserError(
                f"{sample.sources[0]}: the noise filter leaves {min_hits} hits in too few events of {name} to train "
                "nu_selection; give it more events or more training steps"
            )
    return filtered


def _train(
    name: StageName,
    samples: Samples,
    earlier: dict[StageName, Stage],
    training: Training,
    detector: Detector,
    output: Path,
    run: Run,
) -> tuple[Stage, Assessment]:
    settings, recipe, steps = training.of_stage(name), training.encoder[name], training.steps(name)
    torch.manual_seed(training.seed)
    module = MODULES[name](settings, recipe, steps)
    data = StageData(samples, settings, recipe, steps, training.trainer.validation_events, training.seed)
    best_step = fit(module, data, training.trainer, output, run)
    assessment = module.assess(samples)
    metrics = {figure.key: figure.numbers for figure in assessment.figures}
    if "exp" in samples and (verdict := module.judge_domains(*data.domain_validation())):
        metrics["domain_classifier"] = verdict
    is_last = name == "nu_selection"
    card = Card(
        format_version=FORMAT_VERSION,
        stage=name,
        architecture=recipe.architecture,
        detector=Footprint.of(detector),
        threshold=assessment.threshold,
        selection=settings.selection,
        min_hits=training.stages.nu_selection.min_hits if is_last else 1,
        metrics=metrics,
        weights_sha256=weights_hash(module.network),
        upstream_sha256=earlier["noise_filter"].identity if is_last else None,
        trained_on=Provenance(
            simulated=any(sample.simulated for sample in samples.values()),
            samples={name: sample.description for name, sample in samples.items()},
            adapted="exp" in samples and settings.da.max_lambda * settings.da.weight > 0,
            seed=training.seed,
            steps=steps,
            best_step=best_step,
            settings=settings.model_dump() | recipe.model_dump(exclude={"architecture"}),
        ),
        versions=versions(),
    )
    seen = np.unique(np.concatenate([sample.seen for sample in samples.values()]))
    return Stage(card, module.network, seen), assessment


def _summarise(assessments: dict[StageName, Assessment], simulated: bool, output: Path) -> None:
    show_table(
        f"Figures on {'simulated ' if simulated else ''}test events, with {CONFIDENCE:.0%} intervals",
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
