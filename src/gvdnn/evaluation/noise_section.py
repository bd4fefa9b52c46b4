"""The report's figures and tables on the noise filter."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from gvdnn.evaluation.drawing import draw_profile
from gvdnn.evaluation.names import label_of, style_of
from gvdnn.evaluation.noise import DIRECT, PROBABILITIES, T_RES_EDGES, NoiseFilter, Residuals
from gvdnn.reports.estimates import as_array, draw_band
from gvdnn.reports.histograms import draw_threshold
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, label_grid, legend_above, panels, say_if_empty


def blocks(found: NoiseFilter | None) -> Iterator[Block]:
    if found and found.classes:
        yield _against_threshold(found)
        yield _against_truth(found)
        yield _against_scan_fit(found)
        yield _against_energy(found)
        if residuals := {name: own.t_res for name, own in found.classes.items() if own.t_res}:
            yield from _residuals(residuals, found.time_distortions)
    if found and (mask := found.against_mask_in_data):
        header = ("of the network's hits, in the mask", "of the mask's hits, kept by the network")
        caption = "The hits that the network keeps in selected data, against the file's scan-fit mask."
        yield Table(caption, header, [[mask.precision, mask.recall]])


def _against_threshold(found: NoiseFilter) -> Plot:
    figure, (*axes, plane) = panels(1, 3, height=3.4)
    for name, own in found.classes.items():
        for panel, (kind, curve) in zip(axes, own.by_threshold.curves.items(), strict=True):
            draw_band(panel, PROBABILITIES, curve, **style_of(name))
            panel.set(xlabel="threshold on the signal probability", ylabel=f"hit {kind}")
        standard, scan, colour = own.scan_fit.standard, own.scan_fit.by_threshold, style_of(name)["color"]
        if standard and scan:
            plane.plot(as_array(scan.curves.recall)[0], as_array(scan.curves.precision)[0], color=colour)
            plane.plot(standard.recall.value, standard.precision.value, "D", color=colour, markersize=6)
    draw_threshold(axes, expit(found.threshold), "the model's threshold")
    plane.plot([], [], "D", color=GREY, label="scan-fit")
    plane.set(xlabel="hit recall", ylabel="hit precision")
    legend_above(figure)
    caption = (
        "The noise filter's precision (the fraction of kept hits that are signal) and recall (the fraction of signal "
        "hits that are kept), as in the paper's figure 8. The right panel has the events in which scan-fit, the "
        "standard method, finds a track."
    )
    return Plot("hit_threshold", caption, figure)


def _against_truth(found: NoiseFilter) -> Table:
    rows = [
        (label_of(name), level, fractions.precision, fractions.recall, fractions.recall.as_counts())
        for name, own in found.classes.items()
        for level, fractions in (
            (f"hits, at the model's {expit(found.threshold):.2g}", own.own_threshold),
            ("hits, at 0.5", own.at_half),
            ("events, at 0.5", own.event_level),
        )
    ]
    caption = (
        f"The precision and recall of the noise filter, in events with {found.selection} on their true hits. "
        f"An event counts as found if its hits above a probability of 0.5 pass {found.selection}."
    )
    return Table(caption, ("class", "counted, at a probability", "precision", "recall", "true ones found"), rows)


def _against_scan_fit(found: NoiseFilter) -> Table:
    rows = []
    for name, own in found.classes.items():
        baseline = own.scan_fit
        for method, fractions, tracks in (
            ("the file's mask" if baseline.from_file else "scan-fit", baseline.standard, baseline.found.as_counts()),
            ("network, at that recall", baseline.at_its_recall, ""),
            ("network, at 0.5", baseline.at_half, ""),
        ):
            if fractions:
                rows.append((label_of(name), method, fractions.precision, fractions.recall, tracks))
    caption = (
        "The standard method and the network, on the events in which the standard method finds a track. "
        "Our scan-fit searches less widely than the published one, so the collaboration's own may do better."
    )
    return Table(caption, ("class", "method", "hit precision", "hit recall", "events with a track"), rows)


def _against_energy(found: NoiseFilter) -> Plot:
    figure, axes = panels(2, 2, height=2.6, sharex=True, subplot_kw={"xscale": "log"})
    for name, own in found.classes.items():
        levels = {"hit": own.by_energy, "event": own.event_level_by_energy}
        profiles = {f"{level} {kind}": profile for level, pair in levels.items() for kind, profile in pair.items()}
        for panel, (label, profile) in zip(axes, profiles.items(), strict=True):
            draw_profile(panel, profile, **style_of(name))
            panel.set_ylabel(label)
    for panel in axes:
        say_if_empty(panel)
    label_grid(figure, x="energy of the primary, GeV (or the unit of the files)")
    caption = (
        "The precision and the recall of the noise filter against energy, at a signal probability of 0.5 (the paper's "
        f"figure 9). The upper panels count hits. The lower ones count events with {found.selection}, on the kept "
        "hits against the true ones. Bins with few events are left out."
    )
    return Plot("hit_energy", caption, figure)


def _residuals(residuals: dict[str, Residuals], time_distortions: dict[str, float]) -> Iterator[Block]:
    if time_distortions:
        yield (
            "The calibration moves the times of hits at random "
            f"({', '.join(f'{name}={value:.3g}' for name, value in time_distortions.items())}), and those moves are "
            "part of the true t_res here, as they would be in measured events. The errors in ns therefore cannot be "
            "compared with those on plain Monte Carlo, such as the paper's. Compare the network with the constant, "
            "which has the same handicap, or evaluate with calibration=none."
        )
    figure, (recall, error) = panels(1, 2, height=3.4, subplot_kw={"xscale": "log"})
    rows = []
    for name, own in residuals.items():
        draw_profile(recall, own.recall, **style_of(name))
        network, constant = np.array([(inside.network, inside.constant) for inside in own.by_t_res], float).T
        for medians, line in ((network, "-"), (constant, ":")):
            error.stairs(medians, T_RES_EDGES, baseline=None, linestyle=line, color=style_of(name)["color"])
        for hits, errors in (("all", own.all), (f"|t_res| < {DIRECT:g} ns", own.direct)):
            if errors.network is not None and errors.constant:
                medians = (errors.network, errors.constant, errors.network / errors.constant)
                rows.append((label_of(name), hits, *(f"{median:.2f}" for median in medians), f"{errors.hits:,}"))
    error.plot([], [], "-", color=GREY, label="network")
    error.plot([], [], ":", color=GREY, label="a constant")
    recall.set(xlim=(0.4, 500), xlabel="true |t_res|, ns", ylabel="hit recall at 0.5")
    error.set(xlim=(0.4, 500), xlabel="true |t_res|, ns", ylabel="median error of |t_res|, ns")
    error.set(yscale="log", ylim=(0.1, 500))
    legend_above(figure)
    caption = (
        "The noise filter against the time residual t_res, which is how far a hit's time is from that of direct light "
        "(the paper's figures 10 and 11). The left panel has the recall of signal hits at a probability of 0.5. The "
        "right one has the median error of the predicted |t_res|, beside that of always guessing the median."
    )
    yield Plot("t_res", caption, figure)
    caption = "The median error of the predicted |t_res|, beside that of a constant: the median of the very same hits."
    yield Table(caption, ("class", "signal hits", "network, ns", "a constant, ns", "ratio", "hits"), rows)
