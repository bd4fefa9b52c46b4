"""A test of domain adaptation. Training's own domain classifier is no test, since it may just have failed to learn."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from gvdnn.evaluation.cut_flow import flow_of
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import JudgedSample, among
from gvdnn.evaluation.names import label_of, stage_label, style_of, triggers_of
from gvdnn.evaluation.noise import hit_fractions
from gvdnn.evaluation.probe import probe, verdict
from gvdnn.evaluation.separation import separation_of
from gvdnn.events.table import Array, Events
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.pipeline.scores import in_batches
from gvdnn.pipeline.stage import lowest_hit_logit
from gvdnn.reports.estimates import percent
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.results import INLINE
from gvdnn.reports.style import legend_above, panels
from gvdnn.samples.classes import CLASSES, EAS, MEASURED
from gvdnn.statistics.cut_flow import at_the_end
from gvdnn.statistics.estimates import Estimate
from gvdnn.statistics.thresholds import passes

MIN_EVENTS = 50  # of each side, for a probe
MAPPED = 1500  # events of each side in a UMAP


@dataclass(frozen=True)
class Probe:
    adapted: bool
    probe_auc: Estimate
    own_auc: float | None  # of the domain classifier
    verdict: str
    eas: int
    exp: int
    umap: dict[str, Array] | None = None  # (events, 2) for each of the two samples


@dataclass(frozen=True)
class Performance:
    """Fractions that need the truth, each under its row's label."""

    recalls: dict[str, Estimate] = field(metadata=INLINE)  # at fixed suppressions
    at_thresholds: dict[str, Estimate] = field(metadata=INLINE)


@dataclass(frozen=True)
class Truth:
    mc: Performance
    pseudo_data: Performance


@dataclass(frozen=True)
class Adaptation:
    probes: dict[str, Probe]  # by stage
    truth: Truth | None = None


def measure(model: Evaluator) -> Adaptation:
    probes, sides = {}, [sample.common.events() for sample in among(model.samples, EAS, MEASURED).values()]
    if len(sides) == 2 and min(map(len, sides)) >= MIN_EVENTS:
        probes = {stage: _probe_of(model, stage, *sides) for stage in model.cascade.stages}
    if not model.pseudo_data:
        return Adaptation(probes)
    return Adaptation(probes, Truth(_performance(model, model.samples), _performance(model, model.pseudo_data)))


def _probe_of(model: Evaluator, name: str, eas: Events, data: Events) -> Probe:
    stage = model.pipeline.stages[name]
    sides = [eas, data]
    if stage.kind.filtered:
        lowest = lowest_hit_logit(stage.card.architecture, model.cards[NOISE_FILTER])
        sides = [side.with_hits(hit_logit=side.hits.logit).keep_hits(passes(side.hits.logit, lowest)) for side in sides]
    simulated, measured = (in_batches(stage.network, side, "latent") for side in sides)
    auc = probe(simulated, measured, eas.rows.weight)
    own_auc = stage.card.metrics.get("domain_classifier", {}).get("auc")
    points = _umap(simulated, measured) if model.settings.umap else None
    return Probe(stage.card.trained_on.adapted, auc, own_auc, verdict(auc, own_auc), len(eas), len(data), points)


def _umap(simulated: Array, measured: Array) -> dict[str, Array]:
    from umap import UMAP

    size, layout = min(MAPPED, len(simulated), len(measured)), UMAP(random_state=0, n_jobs=1, compatibility_layout=True)
    points = layout.fit_transform(np.concatenate([simulated[:size], measured[:size]])).astype(float).round(2)
    return {EAS: points[:size], MEASURED: points[size:]}


def _performance(model: Evaluator, samples: dict[str, JudgedSample]) -> Performance:
    recalls = {
        f"{stage_label(stage)}: recall at a suppression of {row.suppression:,.0f}": row.recall
        for stage in model.event_stages
        for row in separation_of(model, samples, stage).at_suppression
        if not row.point.needed
    }
    fractions: dict[str, Estimate] = {}
    classes = among(samples, *CLASSES)
    for name, sample in classes.items():
        if len(events := sample.bright.events(model.settings.sizes.hits)):
            for kind, fraction in hit_fractions(events, passes(events.hits.logit, 0), events.hits.signal).items():
                fractions[f"noise filter: hit {kind} at 0.5 in {label_of(name)}"] = fraction
    for name, sample in classes.items():
        fractions[f"whole cascade: {triggers_of(name)} that pass"] = at_the_end(flow_of(model, sample))
    return Performance(recalls, fractions)


def blocks(found: Adaptation) -> Iterator[Block]:
    rows = [
        (
            stage_label(stage),
            "yes" if own.adapted else "no",
            "unknown" if own.own_auc is None else f"{own.own_auc:.3f}",
            f"{own.probe_auc:.3f}",
            f"{own.eas:,}, {own.exp:,}",
            own.verdict,
        )
        for stage, own in found.probes.items()
    ]
    caption = (
        "How well data can be told from Monte Carlo by a stage's latent vector, as the area under the ROC curve (AUC): "
        "0.5 is no difference. The domain classifier's AUC is from training, on its own samples. The probe is a small "
        "network that is fitted afresh, to the selected EAS and data."
    )
    yield Table(caption, ("stage", "adapted", "domain classifier", "fresh probe", "EAS, data", "verdict"), rows)
    if maps := {stage: own.umap for stage, own in found.probes.items() if own.umap}:
        figure, axes = panels(1, len(maps))
        for panel, (stage, sides) in zip(axes, maps.items(), strict=True):
            for name, points in sides.items():
                panel.scatter(*points.T, s=7, alpha=0.45, linewidths=0, rasterized=True, **style_of(name))
            panel.set(title=stage_label(stage), xticks=[], yticks=[])
        legend_above(figure, markerscale=3)
        caption = (
            "Each stage's latent vectors of selected EAS and data, mapped to a plane by UMAP (the paper's figure 13). "
            "The axes have no meaning, and weights are not shown. Well adapted samples cover the same regions."
        )
        yield Plot("umap", caption, figure)
    elif found.probes:
        yield "umap=true adds the paper's figure 13, a map of the latent vectors."
    else:
        yield f"The probe and the UMAP need {MIN_EVENTS} selected events in each of data.eas and data.exp."
    if found.truth:
        mc, data = (side.recalls | side.at_thresholds for side in (found.truth.mc, found.truth.pseudo_data))
        cells = [(name, percent(mc[name]) if name in mc else "", percent(fraction)) for name, fraction in data.items()]
        caption = "What the model really does in pseudo-data, whose truth is known, beside what Monte Carlo predicts."
        yield Table(caption, ("", "in MC", "in pseudo-data"), cells)
