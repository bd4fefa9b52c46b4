"""The noise filter against the truth, hit by hit and event by event, and beside the standard method."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit

from gvdnn.evaluation.drawing import (
    COLOURS,
    LABELS,
    add_legend,
    as_sample,
    counts,
    draw_band,
    draw_profile,
    ends,
)
from gvdnn.evaluation.study import Metrics, Study, Tally, classes_in
from gvdnn.events.table import Array, Events
from gvdnn.reconstruction.scan_fit import scan_fit
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, panels
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.tails import Profile, median_of
from gvdnn.statistics.thresholds import passes, threshold_at_recall

PROBABILITIES = np.array([0.01, 0.02, *np.arange(1, 20) / 20, 0.98, 0.99])
T_RES_EDGES = np.array([0, 1, 2, 3, 5, 10, 20, 50, 100, 200, 500.0])  # ns
DIRECT = 5.0  # ns; the paper quotes its error for hits with a smaller |t_res|
KINDS = ("precision", "recall")


def measure(study: Study) -> Metrics:
    if "noise_filter" not in study.cards:
        return {}
    tallies = {name: tally for name, tally in classes_in(study.samples).items() if len(tally.bright.events(1))}
    metrics: Metrics = {"classes": {name: _of_class(study, tally) for name, tally in tallies.items()}}
    if "exp" in study.samples and "scan_fit" in (events := study.samples["exp"].common.events()).hits:
        metrics["against_mask_in_data"] = hit_shares(events, study.signal(events), events.hits.scan_fit)
    return metrics | {"selection": study.cards["noise_filter"].selection}


def standard_mask(events: Events) -> Array:
    return events.hits.scan_fit if "scan_fit" in events.hits else scan_fit(events)


def hit_shares(events: Events, called: Array, true: Array) -> dict[str, Proportion]:
    """The intervals allow for the hits of one event not being independent."""
    both = events.count(called & true)
    trials = zip(KINDS, (called, true), strict=True)
    return {kind: Proportion.weighted(both, events.rows.weight, events.count(hits)) for kind, hits in trials}


def _of_class(study: Study, tally: Tally) -> Metrics:
    events, rows = tally.bright.events(study.evaluation.sizes.hits), tally.rows
    true, called = events.hits.signal, passes(events.hits.logit, 0)
    both = events.count(called & true)
    hit_trials = dict(zip(KINDS, map(events.count, (called, true)), strict=True))
    selected = rows.called & rows.true_for_noise_filter
    event_trials = dict(zip(KINDS, (rows.called, rows.true_for_noise_filter), strict=True))
    return {
        "events": len(events),
        "at_half": hit_shares(events, called, true),
        "own_threshold": hit_shares(events, study.signal(events), true),
        "by_threshold": _by_threshold(events),
        "by_energy": {
            kind: Profile.by_energy(events.rows.energy, both, events.rows.weight, hit_trials[kind]) for kind in KINDS
        },
        "event_level": {kind: Proportion.weighted(selected, rows.weight, event_trials[kind]) for kind in KINDS},
        "event_level_by_energy": {
            kind: Profile.by_energy(rows.energy, selected, rows.weight, event_trials[kind]) for kind in KINDS
        },
        "t_res": _timing(events, called),
        "scan_fit": _baseline(tally.bright.events(study.evaluation.sizes.fits)),
    }


def _by_threshold(events: Events) -> Metrics:
    points = [hit_shares(events, passes(events.hits.logit, logit(p)), events.hits.signal) for p in PROBABILITIES]
    return {"probability": PROBABILITIES} | {kind: [point[kind] for point in points] for kind in KINDS}


def _timing(events: Events, called: Array) -> Metrics:
    if "t_res" not in events.hits or not (timed := events.hits.signal & np.isfinite(events.hits.t_res)).any():
        return {}
    hits = events.with_hits(called=called, weight=events.per_hit(events.rows.weight)).keep_hits(timed)
    t_res, weight = np.abs(hits.hits.t_res), hits.hits.weight

    def median(values: Array, which: Array) -> float | None:
        return median_of(values[which], weight[which]).value

    def errors(which: Array, constant_from: Array) -> Metrics:
        guesses = {"network": hits.hits.predicted_t_res, "constant": median(t_res, constant_from) or 0}
        return {"hits": which.sum()} | {name: median(np.abs(guess - t_res), which) for name, guess in guesses.items()}

    everything = np.ones(len(t_res), bool)
    bins = [np.digitize(t_res, T_RES_EDGES) == number for number in range(1, len(T_RES_EDGES))]
    recalls = [hit_shares(hits, hits.hits.called, inside)["recall"] for inside in bins]
    return {
        "all": errors(everything, everything),
        "direct": errors(t_res < DIRECT, t_res < DIRECT),
        "by_t_res": [errors(inside, everything) for inside in bins],
        "recall": Profile(T_RES_EDGES, recalls),
    }


def _baseline(events: Events) -> Metrics:
    """Both methods on the same events: those where the standard one finds a track, which flatters it."""
    mask = standard_mask(events)
    found = events.count(mask) > 0
    metrics: Metrics = {"from_file": "scan_fit" in events.hits, "found": Proportion.weighted(found, events.rows.weight)}
    events = events.with_hits(mask=mask).take(found)
    hits = events.hits
    standard = hit_shares(events, hits.mask, hits.signal)
    if recall := standard["recall"].value:
        cut = threshold_at_recall(hits.logit[hits.signal], events.per_hit(events.rows.weight)[hits.signal], recall)
        metrics |= {"standard": standard, "at_its_recall": hit_shares(events, passes(hits.logit, cut), hits.signal)}
        metrics |= {
            "at_half": hit_shares(events, passes(hits.logit, 0), hits.signal),
            "by_threshold": _by_threshold(events),
        }
    return metrics


def blocks(metrics: Metrics) -> Iterator[Block]:
    if classes := metrics.get("classes"):
        yield _against_threshold(classes)
        yield from _tables(classes, metrics["selection"])
        yield _against_energy(classes, metrics["selection"])
        if timings := {name: numbers["t_res"] for name, numbers in classes.items() if numbers["t_res"]}:
            yield from _residuals(timings)
    if shares := metrics.get("against_mask_in_data"):
        header = ("of the network's hits, in the mask", "of the mask's hits, kept by the network")
        yield Table("Selected data, against the file's scan-fit mask.", header, [[shares[kind] for kind in KINDS]])


def _against_threshold(classes: Metrics) -> Plot:
    figure, (*axes, plane) = panels(1, 3, height=3.3)
    for name, numbers in classes.items():
        for panel, kind in zip(axes, KINDS, strict=True):
            draw_band(panel, PROBABILITIES, numbers["by_threshold"][kind], **as_sample(name))
            panel.set(xlabel="threshold on the signal probability", ylabel=f"hit {kind}")
        if standard := numbers["scan_fit"].get("standard"):
            shares = numbers["scan_fit"]["by_threshold"]
            plane.plot(ends(shares["recall"])[0], ends(shares["precision"])[0], color=COLOURS[name])
            plane.plot(standard["recall"].value, standard["precision"].value, "D", color=COLOURS[name], markersize=6)
    plane.plot([], [], color=GREY, label="network")
    plane.plot([], [], "D", color=GREY, label="scan-fit")
    plane.set(xlabel="hit recall", ylabel="hit precision", title="where scan-fit finds a track")
    add_legend(axes[0])
    add_legend(plane, loc="lower left")
    return Plot("hit_threshold", "Precision and recall of signal hits (the paper's figure 8).", figure)


def _tables(classes: Metrics, selection: str) -> Iterator[Table]:
    rows, baseline = [], []
    levels = {
        "at_half": "hits, at 0.5",
        "own_threshold": "hits, at the model's threshold",
        "event_level": "events, at 0.5",
    }
    for name, numbers in classes.items():
        for key, level in levels.items():
            rows.append((LABELS[name], level, *map(numbers[key].get, KINDS), counts(numbers[key]["recall"])))
        standard = numbers["scan_fit"]
        method = "the file's mask" if standard["from_file"] else "scan-fit"
        methods = {"standard": method, "at_its_recall": "network, at that recall", "at_half": "network, at 0.5"}
        for key in (key for key in methods if key in standard):
            found = counts(standard["found"]) if key == "standard" else ""
            baseline.append((LABELS[name], methods[key], *map(standard[key].get, KINDS), found))
    caption = f"Hits of events with {selection} on true hits. An event is called if its called hits pass {selection}."
    yield Table(caption, ("class", "", *KINDS, "true ones found"), rows)
    caption = (
        "The standard method and the network, on the events in which the standard method finds a track. "
        "Our scan-fit takes greedy cliques, so the collaboration's own may do better."
    )
    yield Table(caption, ("class", "method", "hit precision", "hit recall", "events with a track"), baseline)


def _against_energy(classes: Metrics, selection: str) -> Plot:
    figure, axes = panels(2, 2, height=2.6, sharex=True)
    plots = [
        (key, level, kind)
        for key, level in (("by_energy", "hit"), ("event_level_by_energy", "event"))
        for kind in KINDS
    ]
    for panel, (key, level, kind) in zip(axes, plots, strict=True):
        for name, numbers in classes.items():
            draw_profile(panel, numbers[key][kind], log=True, **as_sample(name))
        panel.set(ylabel=f"{level} {kind}", xlabel="the primary's energy, as stored" * (level == "event"))
    add_legend(axes[0])
    caption = f"At a threshold of 0.5, for hits and for events with {selection} (the paper's figure 9)."
    return Plot("hit_energy", caption, figure)


def _residuals(timings: Metrics) -> Iterator[Block]:
    figure, (recall, error) = panels(1, 2, height=3.3)
    centres = (T_RES_EDGES[:-1] + T_RES_EDGES[1:]) / 2
    rows = []
    for name, timing in timings.items():
        draw_profile(recall, timing["recall"], **as_sample(name))
        for guess, line in (("network", "o-"), ("constant", ":")):
            medians = np.array([inside[guess] for inside in timing["by_t_res"]], float)
            error.plot(centres, medians, line, color=COLOURS[name])
        for key, hits in (("all", "all"), ("direct", f"|t_res| < {DIRECT:g} ns")):
            if (found := timing[key])["network"] is not None:
                rows.append(
                    (LABELS[name], hits, f"{found['network']:.2f}", f"{found['constant']:.2f}", f"{found['hits']:,}")
                )
    error.plot([], [], "o-", color=GREY, label="network")
    error.plot([], [], ":", color=GREY, label="a constant")
    recall.set(xscale="log", xlim=(0.4, 500), xlabel="true |t_res|, ns", ylabel="hit recall at 0.5")
    error.set(xscale="log", xlim=(0.4, 500), xlabel="true |t_res|, ns", ylabel="median error of |t_res|, ns")
    error.set(yscale="log", ylim=(0.1, 500))
    add_legend(recall)
    add_legend(error)
    yield Plot("t_res", "Recall, and the error of the predicted |t_res| (the paper's figures 10 and 11).", figure)
    caption = "The median error of |t_res|. The constant is the median of the same hits, so it is told their range."
    yield Table(caption, ("class", "signal hits", "network, ns", "a constant, ns", "hits"), rows)
