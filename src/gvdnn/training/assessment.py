"""What is said of a trained stage: its threshold, set on validation events, and its figures on test events."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.figure import Figure

from gvdnn.events.keys import Split
from gvdnn.events.table import Array, Events
from gvdnn.pipeline.card import Threshold
from gvdnn.samples.classes import CLASSES
from gvdnn.statistics.estimates import Proportion
from gvdnn.thresholding.tail import Tail
from gvdnn.training.settings import StageSettings
from gvdnn.training.splits import Samples, Splits


@dataclass(frozen=True)
class Measurement:
    """One line of the closing table, and one entry of the card's metrics."""

    key: str
    label: str
    text: str
    counts: str
    numbers: dict[str, Any]  # with `value`, and if it has an interval `low` and `high`

    @classmethod
    def of(cls, key: str, label: str, share: Proportion, as_suppression: bool = False) -> Self:
        text = share.as_suppression() if as_suppression else str(share)
        return cls(key, label, text, share.as_counts(), asdict(share))


@dataclass(frozen=True)
class Assessment:
    threshold: Threshold
    measurements: list[Measurement]
    loss: float  # what a sweep should make small; on validation events, so that the test events stay unseen
    figure: Figure | None = None
    tails: dict[str, Tail] | None = None  # of each class's test events, from the stage that names candidates


def counted_weights(events: Events, name: str) -> Array:
    """Return the weights that figures use. Those of neutrinos would leave a few events to decide, so they are 1."""
    return events.rows.weight.astype(np.float64) if CLASSES[name].weighted else np.ones(len(events))


def from_the_trigger(splits: Splits, passed: Array) -> Measurement:
    """Measure the fraction of a class's test triggers that have `passed`."""
    name = splits.sample.name
    share = Proportion.weighted(passed, counted_weights(splits.triggers[Split.TEST], name))
    is_signal, label = CLASSES[name].is_signal, CLASSES[name].label
    if splits.on_noise_of_eas:
        label = f"simulated {label}"
    label += f" {'kept' if is_signal else 'suppression'}, from the trigger"
    return Measurement.of(f"{name}_passing_of_triggers", label, share, as_suppression=not is_signal)


def title_of(samples: Samples, settings: StageSettings) -> str:
    simulated = all(samples[name].sample.account.simulated for name in settings.mixture)
    return f"{'Simulated test' if simulated else 'Test'} events, after {settings.selection}"
