"""Training over a range of distortions, for a model that is to be of use on data that it was not tuned to."""

from typing import Self

import numpy as np
from pydantic import model_validator

from gvdnn.core.settings import Settings, Share
from gvdnn.events.calibration import distorted
from gvdnn.events.distortions import Distortions
from gvdnn.events.keys import Split, key_of, split_of
from gvdnn.events.table import Events
from gvdnn.samples.drawing import is_drawn

GROUP = 400  # events that share their strengths; smaller groups cost more calls into numpy than arithmetic


class RandomDistortions(Settings):
    share: Share  # of the training events
    ranges: dict[str, tuple[float, float] | None]

    @property
    def _in_use(self) -> dict[str, tuple[float, float]]:
        return {name: ends for name, ends in self.ranges.items() if ends}

    @model_validator(mode="after")
    def _ends_are_strengths(self) -> Self:
        for end in (0, 1):
            Distortions.only(**{name: ends[end] for name, ends in self._in_use.items()})
        return self

    def apply(self, events: Events) -> Events:
        """Distort a share of the training events, which then come last. Validation and test events stay as they are."""
        if not self.share:
            return events
        keys = events.rows.key
        chosen = (split_of(keys) == Split.TRAIN) & is_drawn(key_of(keys), self.share)
        if not chosen.any():
            return events
        return Events.concatenate([events.take(~chosen), *map(self._distorted, events.take(chosen).chunks(GROUP))])

    def _distorted(self, group: Events) -> Events:
        random = np.random.default_rng(group.rows.key[0])
        return distorted(group, {name: random.uniform(min(ends), max(ends)) for name, ends in self._in_use.items()})
