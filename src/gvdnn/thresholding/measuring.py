"""Counting what passes a threshold, and the thresholds around it, on events that have not set it."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from gvdnn.events.calibration import Calibration
from gvdnn.events.table import Array, Columns
from gvdnn.pipeline.card import NO_THRESHOLD, Card
from gvdnn.pipeline.kinds import NOISE_FILTER, STAGE_KINDS
from gvdnn.pipeline.performance import ClassPerformance, Kept, Performance
from gvdnn.samples.classes import CLASSES
from gvdnn.simulation.settings import Neutrinos
from gvdnn.statistics.estimates import Proportion, Sums, effective_trials
from gvdnn.statistics.thresholds import passes
from gvdnn.thresholding.tail import Tail

OFFSETS = np.arange(-40, 321) / 8  # of the stored logits from the threshold
COS_ZENITH_EDGES = np.arange(-10, 11) / 10
LOG10_ENERGY_EDGES = np.arange(2, 17) / 2  # GeV


def measure_performance(
    tails: Mapping[str, Tail],
    logit: float,
    target: float | None,
    calibration: Calibration | None,
    others: Iterable[Card],
    fluxes: Mapping[str, Neutrinos],
) -> Performance:
    """Count each class at the threshold `logit`, behind the stages `others`. A class without weight is left out.

    `fluxes` has the simulator's settings for the neutrinos that have come straight from it.
    """
    cutting = [card for card in others if card.stage == NOISE_FILTER or STAGE_KINDS[card.stage].stops_as]
    return Performance(
        classes={
            name: _measured(name, tail, logit, fluxes.get(name))
            for name, tail in tails.items()
            if tail.totals.triggers.weight
        },
        target=target,
        calibration=calibration,
        other_cuts={card.stage: card.cut_sha256 for card in cutting},
    )


def metrics_of(performance: Performance, logit: float) -> dict[str, Any]:
    """Return the figures at the threshold, under the keys that a card's `metrics` have for them."""
    return {f"{name}_passing_of_triggers": asdict(own.passing(logit)) for name, own in performance.classes.items()}


def _measured(name: str, tail: Tail, threshold: float, flux: Neutrinos | None) -> ClassPerformance:
    around = np.float32(threshold) + OFFSETS.astype(np.float32)
    logits = np.unique([NO_THRESHOLD.logit, *map(float, around), threshold, -NO_THRESHOLD.logit])
    binned, at_reference = np.zeros((3, len(logits))), Sums()  # the three sums, from each logit to the next
    kept = np.zeros((len(COS_ZENITH_EDGES) - 1, len(LOG10_ENERGY_EDGES) - 1))
    for rows in tail.chunks:
        bins = np.searchsorted(logits.astype(np.float32), rows.logit, "right") - 1
        binned += [np.bincount(bins, rows.weight.astype(np.float64) ** power, len(logits)) for power in range(3)]
        candidates = rows.take(passes(rows.logit, threshold))
        at_reference += Sums.of(candidates.weight[candidates.h8s3])
        kept += _by_truth(candidates)

    totals, triggers = tail.totals, tail.totals.triggers
    passing = [Sums(round(count), *sums) for count, *sums in binned[:, ::-1].cumsum(axis=1)[:, ::-1].T.tolist()]
    end = 1 + max(sum(sums.count > 0 for sums in passing), int(np.searchsorted(logits, threshold)))
    has_truth = CLASSES[name].is_signal and np.isfinite(kept).all()
    return ClassPerformance(
        simulated=tail.simulated,
        triggers=triggers.count,
        rate_hz=totals.rate_hz,
        at_reference=totals.fraction_at_reference,
        kept_at_reference=Proportion.of_sums(at_reference, triggers),
        recall_at_reference=Proportion.of_sums(at_reference, totals.at_reference),
        logits=logits[:end].tolist(),
        counts=tuple(sums.count for sums in passing[:end]),
        fractions=tuple(min(sums.weight / triggers.weight, 1) for sums in passing[:end]),
        trials=tuple(effective_trials(sums, triggers) for sums in passing[:end]),
        kept=_as_kept(kept / triggers.weight) if has_truth else None,
        flux=flux,
    )


def _by_truth(rows: Columns) -> Array | float:
    """Return the events' weight by zenith and energy, or NaN if one of them lacks its truth."""
    zenith, energy = (rows.get(name, np.full(len(rows.weight), np.nan)) for name in ("zenith", "energy"))
    if not np.all(np.isfinite(zenith) & (energy > 0)):
        return np.nan
    log10_energy = np.clip(np.log10(energy), LOG10_ENERGY_EDGES[0], LOG10_ENERGY_EDGES[-1])
    edges = (COS_ZENITH_EDGES, LOG10_ENERGY_EDGES)
    return np.asarray(np.histogram2d(np.cos(np.radians(zenith)), log10_energy, edges, weights=rows.weight)[0])


def _as_kept(fractions: Array) -> Kept:
    return Kept(
        cos_zenith_edges=COS_ZENITH_EDGES.tolist(),
        log10_energy_edges=LOG10_ENERGY_EDGES.tolist(),
        fractions=fractions.tolist(),
    )
