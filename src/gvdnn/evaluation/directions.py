"""How well the track fit finds a neutrino's direction, from each method's hits, beside the reconstruction."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import JudgedSample, among
from gvdnn.evaluation.names import label_of
from gvdnn.evaluation.noise import standard_mask
from gvdnn.evaluation.reconstruction import reconstructed
from gvdnn.events.selection import REFERENCE
from gvdnn.events.table import Array
from gvdnn.pipeline.kinds import RECONSTRUCTION
from gvdnn.reconstruction.accuracy import angular_error
from gvdnn.reconstruction.track_fit import fit_tracks, unit_vectors
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import BLUE, GREEN, GREY, RED, legend_above, panels
from gvdnn.samples.classes import SIGNALS
from gvdnn.statistics.estimates import Estimate
from gvdnn.statistics.tails import median_of

ANGLES = np.geomspace(0.1, 180, 40)  # degrees
METHODS = {"network": BLUE, "scan-fit": RED, "true": GREY}


@dataclass(frozen=True)
class Cumulative:
    degrees: Array
    share: Array  # the fraction of events with a smaller error


@dataclass(frozen=True)
class AngularErrors:
    """The errors of the candidates that have the reference selection. A fit that fails counts as 180 degrees off."""

    events: int
    failed: int
    median_degrees: Estimate
    within: Cumulative

    @classmethod
    def of(cls, errors: Array, weights: Array, failed: int) -> Self:
        within = Cumulative(ANGLES, (errors <= ANGLES[:, None]) @ weights / (weights.sum() or 1))
        return cls(len(errors), failed, median_of(errors, weights), within)


Directions = dict[str, dict[str, AngularErrors]]  # by the sample's label, and then by method


def measure(model: Evaluator) -> Directions:
    samples = {label_of(name): sample for name, sample in among(model.samples, *SIGNALS).items()}
    samples |= {f"{label_of(name)} in pseudo-data": own for name, own in among(model.pseudo_data, *SIGNALS).items()}
    return {label: errors for label, sample in samples.items() if (errors := _errors(model, sample))}


def _errors(model: Evaluator, sample: JudgedSample) -> dict[str, AngularErrors]:
    if not len(events := sample.passed.events()):
        return {}
    if not len(events := events.take(np.isfinite(events.rows.zenith + events.rows.azimuth) & (events.rows.weight > 0))):
        return {}
    true, weights, found = unit_vectors(events.rows.zenith, events.rows.azimuth), events.rows.weight, {}
    masks = model.kept_hits(events), standard_mask(events), events.hits.signal
    for method, mask in zip(METHODS, masks, strict=True):
        cosines = np.sum(fit_tracks(events.keep_hits(mask))[:, :3] * true, axis=1)
        errors = np.degrees(np.arccos(np.clip(np.nan_to_num(cosines, nan=-1), -1, 1)))
        found[method] = AngularErrors.of(errors, weights, failed=int(np.isnan(cosines).sum()))
    if RECONSTRUCTION in model.cards:
        rows = reconstructed(model, events)
        found[RECONSTRUCTION] = AngularErrors.of(angular_error(rows), rows.weight, failed=0)
    return found


def blocks(found: Directions) -> Iterator[Block]:
    if not found:
        return
    figure, axes = panels(1, len(found), height=3.2, sharey=True)
    rows = []
    for panel, (label, methods) in zip(axes, found.items(), strict=True):
        for method, errors in methods.items():
            panel.plot(ANGLES[:-1], errors.within.share[:-1], color=METHODS.get(method, GREEN), label=_label(method))
        panel.set(xscale="log", xlabel="angular error, degrees", title=label, ylim=(0, 1))
        medians = (f"{errors.median_degrees:.1f}" for errors in methods.values())
        rows.append((label, *medians, f"{methods['scan-fit'].failed:,} of {methods['scan-fit'].events:,}"))
    axes[0].set_ylabel("fraction with a smaller error")
    legend_above(figure)
    caption = (
        f"The angle between a track fit and the true direction, for the neutrinos that pass every stage and have "
        f"{REFERENCE}. The same fit is given the hits that the noise filter keeps, those of the standard method "
        "(scan-fit), and the true signal hits."
    )
    yield Plot("angular_error", caption, figure)
    caption = (
        "The median angular error of the track fit in degrees, from each method's hits. An event in which no track "
        "is found counts as 180 degrees off."
    )
    yield Table(caption, ("class", *map(_label, methods), "scan-fit finds no track"), rows)


def _label(method: str) -> str:
    return f"{method} hits" if method in METHODS else "reconstruction stage"
