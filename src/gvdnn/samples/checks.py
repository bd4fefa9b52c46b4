"""The one check that events are of the class that the user says they are."""

from collections import Counter

import numpy as np

from gvdnn.core.errors import UserError
from gvdnn.events.table import Array, Events
from gvdnn.samples.classes import CLASSES

# Neutrinos may come from all directions. Of so many events from an even sky, chance leaves fewer than a tenth
# up-going once in 50,000 times.
ENOUGH_DIRECTIONS, FEWEST_UP_GOING = 20, 0.1


class ClassCheck:
    """It follows the chunks of one labelled sample, file by file, since one stray file would be the whole tail."""

    def __init__(self, name: str, needs_truth: bool) -> None:
        self._name, self._class, self._needs_truth = name, CLASSES[name], needs_truth
        self._directions: Counter[str] = Counter()  # by source
        self._up_going: Counter[str] = Counter()
        self._has_truth = self._has_light = False

    def add(self, events: Events, source: str) -> None:
        if "signal" in events.hits:
            self._has_truth = True
            self._has_light |= bool(events.hits.signal.any())
        elif self._needs_truth:
            raise self._refusal(source, "has no truth for its hits")
        zenith = events.rows.get("zenith", np.zeros(0))
        self._directions[source] += int(np.isfinite(zenith).sum())
        self._up_going[source] += int(np.sum(zenith < 90))
        n_known, n_up = self._directions[source], self._up_going[source]
        if self._class.direction == "down" and n_up:
            raise self._refusal(source, "holds up-going events")
        if self._class.direction == "up" and n_known >= ENOUGH_DIRECTIONS and n_up < FEWEST_UP_GOING * n_known:
            raise self._refusal(
                source, f"holds down-going events, as air showers are ({n_known - n_up:,} of {n_known:,})"
            )

    def finish(self, source: str) -> None:
        if self._has_truth and self._class.has_light and not self._has_light:
            raise self._refusal(source, "has no hit that is marked as signal")

    def _refusal(self, source: str, cause: str) -> UserError:
        return UserError(f"{source}: {cause}, so it cannot be data.{self._name}")


def weights_of(events: Events, source: str) -> Array:
    weights = events.rows.get("weight", np.ones(len(events))).astype(np.float32)
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise UserError(f"{source}: has negative or missing event weights")
    return weights
