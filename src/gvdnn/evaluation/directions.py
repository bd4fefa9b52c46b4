"""How well the track fit finds a neutrino's direction, from each method's hits."""

from collections.abc import Iterator

import numpy as np

from gvdnn.evaluation.drawing import LABELS, add_legend
from gvdnn.evaluation.noise import standard_mask
from gvdnn.evaluation.study import Metrics, Study, Tally, neutrinos_in
from gvdnn.reconstruction.track_fit import fit_tracks, unit_vectors
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import BLUE, GREY, RED, panels
from gvdnn.statistics.tails import median_of

ANGLES = np.geomspace(0.1, 180, 40)  # degrees
METHODS = {"network": BLUE, "scan-fit": RED, "true": GREY}


def measure(study: Study) -> Metrics:
    if "noise_filter" not in study.cards:
        return {}
    tallies = {LABELS[name]: tally for name, tally in neutrinos_in(study.samples).items()}
    tallies |= {f"{LABELS[name]} in pseudo-data": tally for name, tally in neutrinos_in(study.pseudo).items()}
    return {name: errors for name, tally in tallies.items() if (errors := _errors(study, tally))}


def _errors(study: Study, tally: Tally) -> Metrics:
    """Of the neutrinos that pass every stage. A fit that fails counts as 180 degrees off."""
    if not len(events := tally.passed.events()):
        return {}
    if not len(events := events.take(np.isfinite(events.rows.zenith + events.rows.azimuth) & (events.rows.weight > 0))):
        return {}
    true, weights, metrics = unit_vectors(events.rows.zenith, events.rows.azimuth), events.rows.weight, {}
    for method, mask in zip(METHODS, (study.signal(events), standard_mask(events), events.hits.signal), strict=True):
        cosines = np.sum(fit_tracks(events.keep_hits(mask))[:, :3] * true, axis=1)
        errors = np.degrees(np.arccos(np.clip(np.nan_to_num(cosines, nan=-1), -1, 1)))
        metrics[method] = {
            "events": len(events),
            "failed": np.isnan(cosines).sum(),
            "median_degrees": median_of(errors, weights),
            "within": {"degrees": ANGLES, "share": (errors <= ANGLES[:, None]) @ weights / weights.sum()},
        }
    return metrics


def blocks(metrics: Metrics) -> Iterator[Block]:
    if not metrics:
        return
    figure, axes = panels(1, len(metrics), height=3, sharey=True)
    rows = []
    for panel, (name, methods) in zip(axes, metrics.items(), strict=True):
        for method, found in methods.items():
            panel.plot(ANGLES[:-1], found["within"]["share"][:-1], color=METHODS[method], label=f"{method} hits")
        panel.set(xscale="log", xlabel="angular error, degrees", title=name, ylim=(0, 1))
        medians = (f"{found['median_degrees']:.1f}" for found in methods.values())
        rows.append((name, *medians, f"{methods['scan-fit']['failed']:,} of {methods['scan-fit']['events']:,}"))
    axes[0].set_ylabel("share within it")
    add_legend(axes[0], loc="lower right")
    caption = "The angle between the fitted track and the true direction, for neutrinos that pass every stage."
    yield Plot("angular_error", caption, figure)
    caption = "The median angular error in degrees, by one and the same fit. No track counts as 180 degrees."
    yield Table(caption, ("class", *(f"{method} hits" for method in METHODS), "scan-fit finds no track"), rows)
