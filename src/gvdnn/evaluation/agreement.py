"""Measured events against simulated EAS, always after one and the same selection."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit
from scipy.stats import wasserstein_distance

from gvdnn.evaluation.drawing import STAGE_LABELS, add_legend, as_sample, counts, draw_band, draw_points
from gvdnn.evaluation.separation import CURVE, needs
from gvdnn.evaluation.study import LOGITS, Metrics, Study, Tally, classes_in
from gvdnn.events.table import Array
from gvdnn.pipeline.card import StageName
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, RED, literal, panels
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.tails import Scores, excess
from gvdnn.statistics.thresholds import passes

QUANTITIES = {
    "eas_logit": "logit of the EAS suppression",
    "hit_logit": "logit of a hit",
    "n_signal_hits": "signal hits",
    "nu_logit": "logit of the neutrino selection",
}
BINS = 40
MOST_HITS = 80  # in the histogram; more are in its last bin
EXCESS_TICKS = [0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 100, 1000]
NAMED_RUNS = 24  # of more, the figure shows numbers

Weighted = tuple[Array, Array]


def measure(study: Study) -> Metrics:
    samples, metrics = study.samples, Metrics(selection=study.common_cut, distributions={}, excess={})
    tallies = classes_in(samples, ("eas", "nu_atm", "nu_cosm", "exp"))
    metrics["distributions"]["common"] = _distributions(study, tallies, "common")
    if "exp" not in samples or "eas" not in samples:
        return metrics
    pair = classes_in(samples, ("eas", "exp"))
    metrics["reconstructed"] = [name for name, tally in pair.items() if tally.reconstructed]
    if len(metrics["reconstructed"]) == len(pair):
        metrics["distributions"]["quality"] = _distributions(study, pair, "quality")
    for stage in study.event_stages:
        eas, data = (tally.scores(stage, tally.rows.common) for tally in pair.values())
        if len(eas) and len(data):
            metrics["excess"][stage] = _excess(study, eas, data)
            metrics["runs"] = _by_run(study, stage, eas)  # those of the last stage stay
    return metrics


def _values(study: Study, tally: Tally, cut: str) -> dict[str, Weighted]:
    rows, values = tally.rows.only("weight", "n_signal_hits", *LOGITS.values()).take(tally.rows[cut]), {}
    for name in (LOGITS[stage] for stage in study.event_stages):
        values[name] = rows[name], rows.weight
    if "noise_filter" in study.cards and len(events := getattr(tally, cut).events()):
        values["n_signal_hits"] = rows.n_signal_hits, rows.weight
        values["hit_logit"] = events.hits.logit, events.per_hit(events.rows.weight)
    # After the quality cuts, the last stage has not scored the events in which the filter left too few hits.
    usable = {name: np.isfinite(value) & (weight > 0) for name, (value, weight) in values.items()}
    return {
        name: (v[usable[name]], w[usable[name]].astype(float)) for name, (v, w) in values.items() if usable[name].any()
    }


def _distributions(study: Study, tallies: dict[str, Tally], cut: str) -> Metrics:
    values, metrics = {name: _values(study, tally, cut) for name, tally in tallies.items()}, {}
    for quantity in QUANTITIES:
        names = [name for name in values if quantity in LOGITS.values() or name in ("eas", "exp")]
        if not (samples := {name: values[name][quantity] for name in names if quantity in values[name]}):
            continue
        if quantity == "n_signal_hits":
            edges = np.arange(0, MOST_HITS + 3, 2) - 0.5
        else:
            edges = np.histogram_bin_edges(
                [float(end(v)) for v, _ in samples.values() for end in (np.min, np.max)], BINS
            )
        metrics[quantity] = {"edges": edges, "samples": {name: _histogram(*s, edges) for name, s in samples.items()}}
        if "eas" in samples and "exp" in samples:
            metrics[quantity] |= distances(samples["eas"], samples["exp"], logits=quantity != "n_signal_hits")
    return metrics


def _histogram(values: Array, weights: Array, edges: Array) -> Metrics:
    values, shares = np.clip(values.astype(float), edges[0], edges[-1]), weights / weights.sum()
    share, variance = (np.histogram(values, edges, weights=w)[0] for w in (shares, shares**2))
    return {"entries": len(values), "share": share, "error": np.sqrt(variance)}


def distances(first: Weighted, second: Weighted, logits: bool) -> dict[str, float]:
    """Wasserstein's, between probabilities as in the paper, and Kolmogorov's, which rescaled logits do not change."""
    values = [expit(v.astype(float)) if logits else v for v, _ in (first, second)]
    _, place = np.unique(np.concatenate([first[0], second[0]]), return_inverse=True)
    steps = np.bincount(place, np.concatenate([first[1] / first[1].sum(), -second[1] / second[1].sum()]))
    return {
        "wasserstein": float(wasserstein_distance(*values, first[1], second[1])),
        "kolmogorov": float(np.abs(np.cumsum(steps)).max()),
    }


def _excess(study: Study, eas: Scores, data: Scores) -> Metrics:
    def at(suppression: float) -> Metrics:
        point = eas.working_point(1 / suppression)
        passing = data.above(point.threshold)
        return {"suppression": suppression, "point": point, "data": passing, "excess": excess(passing, point)}

    triggers = len(study.samples["eas"].rows.weight)
    return {
        "eas": {"selected": len(eas), "effective": eas.effective, "triggers": triggers},
        "points": [at(suppression) for suppression in sorted(study.evaluation.suppressions)],
        "curve": [row for row in map(at, CURVE[eas.effective > CURVE]) if not row["point"].needed],
    }


def _by_run(study: Study, stage: StageName, eas: Scores) -> Metrics:
    tally, suppression = study.samples["exp"], study.evaluation.run_suppression
    point, rows = eas.working_point(1 / suppression), tally.rows
    above = rows.common & passes(rows[LOGITS[stage]], point.threshold)
    passed, selected = (np.bincount(rows.run[which], minlength=len(tally.runs)) for which in (above, rows.common))
    clusters = np.array([cluster for _, cluster in tally.runs])

    def group(name: str, which: Any) -> Metrics:
        share = Proportion.of(passed[which].sum(), selected[which].sum())
        return {"name": name, "data": share, "excess": excess(share, point)}

    return {
        "stage": stage,
        "suppression": suppression,
        "point": point,
        "runs": [group(name, number) for (name, _), number in sorted(tally.runs.items())],
        "clusters": [group(f"cluster {number}", clusters == number) for number in np.unique(clusters[clusters >= 0])],
    }


def blocks(metrics: Metrics) -> Iterator[Block]:
    if metrics["excess"]:
        yield from _excess_blocks(metrics["excess"], metrics["selection"])
        if len(metrics["runs"]["runs"]) > 1:
            yield from _run_blocks(metrics["runs"])
    cuts, rows = {"common": metrics["selection"], "quality": "the ten quality cuts"}, []
    for cut, quantities in metrics["distributions"].items():
        if quantities:
            yield _histograms(cut, cuts[cut], quantities)
        for quantity, found in quantities.items():
            if "wasserstein" in found:
                entries = (f"{found['samples'][name]['entries']:,}" for name in ("eas", "exp"))
                numbers = f"{found['wasserstein']:.4f}", f"{found['kolmogorov']:.4f}", *entries
                rows.append((cuts[cut], QUANTITIES[quantity].replace("logit", "score"), *numbers))
    caption = (
        "Distances between EAS and data. Wasserstein's is between probabilities, as in the paper, and changes if "
        "logits are rescaled. Compare models by Kolmogorov's, which does not."
    )
    yield Table(caption, ("after", "quantity", "Wasserstein", "Kolmogorov", "in EAS", "in data"), rows)
    if len(metrics.get("reconstructed", [])) == 1:
        yield "The ten quality cuts are not applied: only one of data.eas and data.exp has the standard reconstruction."


def _excess_blocks(stages: Metrics, selection: str) -> Iterator[Block]:
    figure, axes = panels(1, len(stages), height=3.2)
    rows = []
    for panel, (stage, numbers) in zip(axes, stages.items(), strict=True):
        draw_excess(panel, stage, numbers, color=RED, label="data / EAS")
        add_legend(panel, loc="upper left")
        for row in numbers["points"]:
            point = row["point"]
            found = (f"{row['excess']:.2f}", counts(row["data"]), counts(point.passing))
            rows.append((STAGE_LABELS[stage], f"{row['suppression']:,.0f}", *found))
            if point.needed:
                rows[-1] = (*rows[-1][:2], "unknown", "", needs(row, numbers["eas"]))
                break
    caption = (
        f"The excess: the share of data above a threshold over that of simulated EAS, both after {selection}. "
        "True neutrinos in the data add to it."
    )
    yield Plot("excess", caption, figure)
    yield Table("The excess at fixed working points.", ("stage", "suppression", "excess", "data", "EAS"), rows)


def draw_excess(axes: Any, stage: str, numbers: Metrics, **style: Any) -> None:
    if curve := numbers["curve"]:
        draw_band(axes, [row["suppression"] for row in curve], [row["excess"] for row in curve], **style)
        axes.set_xscale("log")
        axes.update_datalim([(1, 1), (100, 1)])  # two decades have ticks to read
    axes.axhline(1, color=GREY, linewidth=1)
    axes.set(xlabel="working point: suppression of simulated EAS", ylabel="excess", title=STAGE_LABELS[stage])
    axes.set_yscale("log")
    axes.set_yticks(EXCESS_TICKS, [f"{tick:g}" for tick in EXCESS_TICKS])
    axes.minorticks_off()
    drawn = np.concatenate([line.get_ydata() for line in axes.lines])  # of every model so far
    axes.set_ylim(min(0.4, drawn[drawn > 0].min() / 1.5), max(6, 1.5 * drawn.max()))


def _run_blocks(numbers: Metrics) -> Iterator[Block]:
    if numbers["point"].needed:
        yield "There are too few EAS for run_suppression, so runs are not compared."
        return
    groups = {kind: numbers[kind] for kind in ("runs", "clusters") if numbers[kind]}
    figure, axes = panels(1, len(groups), sharey=True, width_ratios=[3, 1][: len(groups)])
    for panel, (kind, rows) in zip(axes, groups.items(), strict=True):
        places = np.arange(1, len(rows) + 1)
        draw_points(panel, places, [row["excess"] for row in rows], color=RED)
        panel.axhline(1, color=GREY, linewidth=1)
        panel.set(xlim=(0.3, len(rows) + 0.7), xlabel=f"{kind}, in the table's order" * (len(rows) > NAMED_RUNS))
        if len(rows) <= NAMED_RUNS:
            labels = [literal(row["name"][-24:]) for row in rows]
            panel.set_xticks(places, labels, rotation=45, ha="right", fontsize="small")
    axes[0].set(ylabel="excess", title=STAGE_LABELS[numbers["stage"]])
    at = f"at a suppression of {numbers['suppression']:,.0f}"
    caption = f"The excess by run and cluster, {at}. All points share one sample of EAS, and so part of their error."
    yield Plot("excess_by_run", caption, figure)
    cells = [(row["name"], f"{row['excess']:.2f}", counts(row["data"])) for rows in groups.values() for row in rows]
    yield Table(f"The excess of each run and cluster, {at}", ("", "excess", "data"), cells, folded=True)


def _histograms(cut: str, described: str, quantities: Metrics) -> Plot:
    columns = min(len(quantities), 2)
    figure, axes = panels(-(-len(quantities) // columns), columns, height=3)
    for panel, (quantity, found) in zip(axes, quantities.items(), strict=False):
        edges = found["edges"]
        for name, histogram in found["samples"].items():
            share = np.where(histogram["share"] > 0, histogram["share"], np.nan)
            if name == "exp":
                centres = (edges[:-1] + edges[1:]) / 2
                panel.errorbar(centres, share, histogram["error"], fmt=".", elinewidth=0.8, **as_sample(name))
            else:
                panel.stairs(histogram["share"], edges, **as_sample(name))
        panel.set(xlabel=QUANTITIES[quantity], ylabel="share in the bin", yscale="log")
        shares = np.concatenate([histogram["share"] for histogram in found["samples"].values()])
        panel.set_ylim(max(shares[shares > 0].min() / 2, 1e-9), 4)
        add_legend(panel, ncols=4, loc="upper center", columnspacing=1, handlelength=1.2)
    for unused in axes[len(quantities) :]:
        unused.remove()
    figures = "figures 12 and 15" if cut == "common" else "figure 7"
    return Plot(f"scores_{cut}", f"Scores and signal hits after {described} (the paper's {figures}).", figure)
