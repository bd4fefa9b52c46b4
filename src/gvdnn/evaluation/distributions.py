"""The distributions of the scores in each sample, and how far those of data are from those of EAS."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit
from scipy.stats import wasserstein_distance

from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import JudgedSample
from gvdnn.evaluation.names import logit_of, stage_label, style_of
from gvdnn.events.table import Array
from gvdnn.networks.gate import DISMISSED
from gvdnn.networks.veto import PENALTY
from gvdnn.pipeline.card import Card
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.reports.histograms import draw_measured, draw_ratio, draw_steps, draw_threshold, ratio_panels
from gvdnn.reports.page import Plot
from gvdnn.reports.style import GREY, legend_above, panels
from gvdnn.samples.classes import EAS, MEASURED
from gvdnn.statistics.comparisons import kolmogorov_distance
from gvdnn.statistics.histograms import from_bins, histogram, normalised

BINS = 40
SIGNAL_HITS, HIT_EDGES = "n_signal_hits", np.arange(0, 83, 2) - 0.5
RATIOS = (0.1, 10)  # the range of the ratio panels

Weighted = tuple[Array, Array]  # values and their weights


@dataclass(frozen=True)
class Binned:
    entries: int
    share: Array  # the fraction in each bin
    error: Array


@dataclass(frozen=True)
class Step:
    """A logit near which a stage's distribution is not smooth, by the design of its network."""

    logit: float
    reason: str

    @classmethod
    def of(cls, card: Card) -> Self | None:
        if card.architecture.gate:
            reason = (
                f"The logits of the {stage_label(card.stage)} have a step at {DISMISSED:g}. A small network, the gate, "
                "scores every event, and those that it dismisses get a logit below that value."
            )
            return cls(DISMISSED, reason)
        if card.architecture.veto:
            reason = (
                f"The {stage_label(card.stage)} has a veto against flashes. It lowers the logits of the events that it "
                f"stops by {PENALTY:g}, and those form the peak on the left."
            )
            return cls(-PENALTY, reason)
        if (screen := getattr(card.architecture.embedding, "screen", None)) is None:
            return None
        reason = (
            f"The logits of hits have a step at {screen:g}. A small network, the screen, scores every hit. Only the "
            f"hits above that logit, a signal probability of {expit(screen):.1%}, go on to attention, which moves "
            "their scores."
        )
        return cls(screen, reason) if card.stage == NOISE_FILTER else None


@dataclass(frozen=True)
class Distribution:
    label: str
    edges: Array
    samples: dict[str, Binned]
    threshold: float | None = None
    wasserstein: float | None = None  # between the probabilities of EAS and data, as in the paper
    kolmogorov: float | None = None
    step: Step | None = None


def measure(model: Evaluator, samples: dict[str, JudgedSample], cut: str) -> dict[str, Distribution]:
    """Return the distribution of each column after the cut `common` or `quality`. Only EAS and data give their hits."""

    def of_rows(column: str, samples: dict[str, JudgedSample]) -> dict[str, Weighted]:
        return {name: (s.rows[column][s.rows[cut]], s.rows.weight[s.rows[cut]]) for name, s in samples.items()}

    found = {}
    for stage, card in model.cards.items():
        label, threshold, step = f"logit of the {stage_label(stage)}", card.threshold.logit, Step.of(card)
        if stage in model.event_stages:
            found[logit_of(stage)] = _distribution(label, of_rows(logit_of(stage), samples), threshold, step)
        elif stage == NOISE_FILTER:
            pair = {name: sample for name, sample in samples.items() if name in (EAS, MEASURED)}
            found[logit_of(stage)] = _distribution("logit of a hit", dict(_hit_logits(pair, cut)), threshold, step)
            found[SIGNAL_HITS] = _distribution("hits that the noise filter keeps", of_rows(SIGNAL_HITS, pair))
    return {column: distribution for column, distribution in found.items() if distribution}


def _hit_logits(samples: dict[str, JudgedSample], cut: str) -> Iterator[tuple[str, Weighted]]:
    for name, sample in samples.items():
        if len(events := (sample.common if cut == "common" else sample.quality).events()):
            yield name, (events.hits.logit, events.per_hit(events.rows.weight))


def _distribution(
    label: str, samples: dict[str, Weighted], threshold: float | None = None, step: Step | None = None
) -> Distribution | None:
    """Bin logits, which have a threshold, or else counts of hits. Events without a score are left out."""
    usable = {name: np.isfinite(values) & (weights > 0) for name, (values, weights) in samples.items()}
    samples = {name: (v[usable[name]], w[usable[name]]) for name, (v, w) in samples.items() if usable[name].any()}
    if not samples:
        return None
    ends = [float(end(values)) for values, _ in samples.values() for end in (np.min, np.max)]
    edges = HIT_EDGES if threshold is None else np.histogram_bin_edges(ends, BINS)
    binned = {}
    for name, (values, weights) in samples.items():
        fractions = normalised(histogram(values, edges, weights))
        binned[name] = Binned(len(values), fractions.values(), np.sqrt(np.asarray(fractions.variances())))
    wasserstein = kolmogorov = None
    if EAS in samples and MEASURED in samples:
        (eas, weights), (data, _) = samples[EAS], samples[MEASURED]
        compared = (values if threshold is None else expit(values.astype(float)) for values in (eas, data))
        wasserstein = float(wasserstein_distance(*compared, weights.astype(float)))
        kolmogorov = kolmogorov_distance(eas, data, weights)
    return Distribution(label, edges, binned, threshold, wasserstein, kolmogorov, step)


def plot(cut: str, described: str, distributions: list[Distribution]) -> Plot:
    figures = "figures 12 and 15" if cut == "common" else "figure 7"
    caption = f"The model's scores after {described} (the paper's {figures}). Each sample adds up to 1."
    if compared := any(found.kolmogorov is not None for found in distributions):
        figure, pairs = ratio_panels(len(distributions), columns=2)
        caption += (
            " Open triangles are upper limits for bins without measured events. "
            "Full triangles mark ratios beyond the frame, and bins without EAS."
        )
    else:
        figure, axes = panels(1, len(distributions))
        pairs = [(panel, panel) for panel in axes]
    for (upper, lower), found in zip(pairs, distributions, strict=True):
        _draw(upper, lower, found)
        if compared:
            lower.set_ylabel("data / EAS")
        if found.step:
            caption += f" {found.step.reason}"
    legend_above(figure, columns=8, columnspacing=1.2, handlelength=1.4)
    return Plot(f"scores_{cut}", caption, figure)


def _draw(upper: Axes, lower: Axes, found: Distribution) -> None:
    filled = {name: from_bins(found.edges, own.share, own.error**2) for name, own in found.samples.items()}
    for name, fractions in filled.items():
        if name == MEASURED:
            draw_measured(upper, fractions, **style_of(name))
        else:
            draw_steps(upper, fractions, band=name == EAS, **style_of(name))
    if found.kolmogorov is not None:
        draw_ratio(lower, filled[MEASURED], filled[EAS], RATIOS)
    if found.threshold is not None:
        draw_threshold({upper, lower}, found.threshold, "the model's threshold")
    if found.step:
        upper.axvline(found.step.logit, color=GREY, linestyle=":", linewidth=1.2, label="see the caption")
    shares = np.concatenate([own.share for own in found.samples.values()])
    upper.set(ylabel="fraction in the bin", yscale="log", ylim=(max(shares[shares > 0].min() / 2, 1e-9), 1.5))
    lower.set_xlabel(found.label)
