"""Whether domain adaptation worked. A domain classifier that was fought to a standstill cannot tell."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import ndtri
from torch.nn.functional import binary_cross_entropy_with_logits

from gvdnn.evaluation.cut_flow import flow_of
from gvdnn.evaluation.drawing import LABELS, STAGE_LABELS, add_legend, as_sample, percent
from gvdnn.evaluation.noise import hit_shares
from gvdnn.evaluation.separation import at_working_points
from gvdnn.evaluation.study import Metrics, Study, Tally, classes_in
from gvdnn.events.table import Array, Events
from gvdnn.networks.models import perceptron
from gvdnn.pipeline.card import StageName
from gvdnn.pipeline.scores import in_batches
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import panels
from gvdnn.statistics.estimates import TAIL, Estimate
from gvdnn.statistics.thresholds import passes

MIN_EVENTS = 50  # of each side, for a probe
BLIND = 0.55  # an AUC below this is taken for no difference
MAPPED = 1500  # events of each side in a UMAP
PROBE_WIDTHS, PROBE_STEPS = (32, 16, 1), 200  # the shape of the paper's domain classifier


def measure(study: Study) -> Metrics:
    metrics: Metrics = {"probes": {}}
    sides = [tally.common.events() for tally in classes_in(study.samples, ("eas", "exp")).values()]
    if len(sides) == 2 and min(map(len, sides)) >= MIN_EVENTS:
        metrics["probes"] = {stage: _of_stage(study, stage, *sides) for stage in study.cards}
    if study.pseudo:
        metrics["truth"] = {"mc": _performance(study, study.samples), "pseudo_data": _performance(study, study.pseudo)}
    return metrics


def _of_stage(study: Study, stage: StageName, eas: Events, data: Events) -> Metrics:
    card, latents = study.cards[stage], [_latents(study, stage, events) for events in (eas, data)]
    auc = probe(latents[0], latents[1], eas.rows.weight)
    own = card.metrics.get("domain_classifier", {}).get("auc")
    metrics = {"adapted": card.trained_on.adapted, "probe_auc": auc, "own_auc": own, "verdict": verdict(auc, own)}
    metrics |= {"eas": len(eas), "exp": len(data)}
    if study.evaluation.umap:
        from umap import UMAP

        size, layout = min(MAPPED, len(eas), len(data)), UMAP(random_state=0, n_jobs=1, compatibility_layout=True)
        points = layout.fit_transform(np.concatenate([side[:size] for side in latents]))
        metrics["umap"] = dict(zip(("eas", "exp"), np.split(points.astype(float).round(2), 2), strict=True))
    return metrics


def _latents(study: Study, stage: StageName, events: Events) -> Array:
    network = study.pipeline.stages[stage].network
    events = events.keep_hits(study.signal(events)) if stage == "nu_selection" else events
    return in_batches(network, events, "latent")


def probe(simulated: Array, measured: Array, weights: Array) -> Estimate:
    """The AUC of a fresh classifier of latent vectors. Each event is judged by a fit to the other half."""
    latents = np.concatenate([simulated, measured])
    inputs = torch.tensor((latents - latents.mean(axis=0)) / (latents.std(axis=0) + 1e-6), dtype=torch.float32)
    is_data = torch.arange(len(inputs)) >= len(simulated)
    weight = torch.tensor(np.concatenate([weights / weights.sum(), np.full(len(measured), 1 / len(measured))])).float()
    logits, place = torch.zeros(len(inputs)), torch.arange(len(inputs))

    def loss(network: torch.nn.Module, which: torch.Tensor) -> torch.Tensor:
        terms = binary_cross_entropy_with_logits(network(inputs[which])[:, 0], is_data[which].float(), reduction="none")
        return terms @ weight[which] / weight[which].sum()

    for judged in (place % 2 == 0, place % 2 == 1):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = perceptron((inputs.shape[1], *PROBE_WIDTHS), torch.nn.ReLU)
        watched = ~judged & (place // 2 % 5 == 0)  # they say when the fit starts to learn its events by heart
        optimizer, best = torch.optim.Adam(network.parameters(), 5e-3), np.inf
        for _ in range(PROBE_STEPS):
            optimizer.zero_grad()
            loss(network, ~judged & ~watched).backward()
            optimizer.step()
            with torch.no_grad():
                if (current := loss(network, watched).item()) < best:
                    best, logits[judged] = current, network(inputs[judged])[:, 0]
    return area_under_curve(logits[~is_data].numpy(), logits[is_data].numpy(), weights)


def area_under_curve(low: Array, high: Array, low_weights: Array) -> Estimate:
    """The chance that one of `high` outranks one of the weighted `low`, with DeLong's interval."""

    def share_below(values: Array, among: Array, weights: Array) -> Array:
        order = np.argsort(among)
        running = np.concatenate([[0], np.cumsum(weights[order])])
        return np.asarray(sum(running[np.searchsorted(among[order], values, side)] for side in ("left", "right")) / 2)

    weights, equal = low_weights / low_weights.sum(dtype=np.float64), np.full(len(high), 1 / len(high))
    of_high, of_low = share_below(high, low, weights), 1 - share_below(low, high, equal)
    auc = float(of_high.mean())
    margin = float(-ndtri(TAIL) * np.sqrt(of_high.var() / len(high) + np.sum((weights * (of_low - auc)) ** 2)))
    return Estimate(auc, max(auc - margin, 0), min(auc + margin, 1))


def verdict(auc: Estimate, own: float | None) -> str:
    if auc.high is not None and auc.high < BLIND:
        return "the probe finds no difference"
    if auc.low <= BLIND:
        return "a small difference, if any"
    return "data differs" + (", and the domain classifier is blind to it" if own is not None and own < BLIND else "")


def _performance(study: Study, tallies: dict[str, Tally]) -> dict[str, object]:
    """Figures that need the truth, under the same names for MC and for pseudo-data."""
    figures: dict[str, object] = {}
    for stage in study.event_stages:
        for row in at_working_points(study, tallies, stage)["at_suppression"]:
            if not row["point"].needed:
                figures[f"{STAGE_LABELS[stage]}: recall at a suppression of {row['suppression']:,.0f}"] = row["recall"]
    for name, tally in classes_in(tallies).items():
        if "noise_filter" in study.cards and len(events := tally.bright.events(study.evaluation.sizes.hits)):
            for kind, share in hit_shares(events, passes(events.hits.logit, 0), events.hits.signal).items():
                figures[f"noise filter: hit {kind} at 0.5 in {LABELS[name]}"] = share
    for name, tally in classes_in(tallies, ("nu_atm", "nu_cosm", "eas", "noise")).items():
        figures[f"all stages: {LABELS[name]} triggers that pass"] = [*flow_of(study, tally).values()][-1]
    return figures


def blocks(metrics: Metrics) -> Iterator[Block]:
    probes = metrics["probes"]
    rows = [
        (
            STAGE_LABELS[stage],
            "yes" if found["adapted"] else "no",
            "unknown" if found["own_auc"] is None else f"{found['own_auc']:.3f}",
            f"{found['probe_auc']:.3f}",
            f"{found['eas']:,}, {found['exp']:,}",
            found["verdict"],
        )
        for stage, found in probes.items()
    ]
    caption = (
        "AUCs for telling data from MC by a stage's latent vector; 0.5 is no difference. The domain classifier's is "
        "from training, on its own samples. The probe is fitted afresh, to EAS and data after the common selection."
    )
    yield Table(caption, ("stage", "adapted", "domain classifier", "fresh probe", "EAS, data", "verdict"), rows)
    if maps := {stage: found["umap"] for stage, found in probes.items() if "umap" in found}:
        figure, axes = panels(1, len(maps))
        for panel, (stage, sides) in zip(axes, maps.items(), strict=True):
            for name, points in sides.items():
                panel.scatter(*points.T, s=7, alpha=0.45, linewidths=0, rasterized=True, **as_sample(name))
            panel.set(title=STAGE_LABELS[stage], xticks=[], yticks=[])
        add_legend(axes[0], markerscale=3)
        yield Plot("umap", "UMAP of the latent vectors, without weights (the paper's figure 13).", figure)
    elif probes:
        yield "umap=true adds the paper's figure 13, a map of the latent vectors."
    else:
        yield f"The probe and the UMAP need {MIN_EVENTS} selected events in each of data.eas and data.exp."
    if truth := metrics.get("truth"):
        promised = {name: percent(share) for name, share in truth["mc"].items()}
        cells = [(name, promised.get(name, ""), percent(share)) for name, share in truth["pseudo_data"].items()]
        caption = "Pseudo-data has a truth, so this is what the model really does there, beside what the MC promises."
        yield Table(caption, ("", "in MC", "in pseudo-data"), cells)
