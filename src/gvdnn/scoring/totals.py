"""What a sample adds up to: its triggers, its live time, and how many of its events pass h8s3 on filtered hits.

The last needs the noise filter also on the events that an earlier stage has stopped. That would take ten times as long
as the cascade, so it runs on a part of them that their keys choose, and each of those counts for the ones left out.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from gvdnn.core.settings import Settings
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Array, Columns, Events
from gvdnn.io.part import CHUNK_EVENTS
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.pipeline.predictions import Verdicts, is_monte_carlo
from gvdnn.pipeline.status import Status
from gvdnn.samples.drawing import sampling_rank
from gvdnn.scoring.scorer import Task
from gvdnn.statistics.estimates import Estimate, Sums, poisson

LOWEST_CHANCE = 1 / 500  # it costs 2% of the time, and fixes the fraction of 10 million EAS at h8s3 to 2%


class Totals(Settings):
    triggers: Sums = Sums()
    at_reference: Sums = Sums()  # each event's weight is divided by its chance of being looked at
    squares_over_chance: float = 0.0  # of all triggers; it tells how much one more event at h8s3 would add
    live_time: float | None = 0.0  # s; None if some event has none

    @classmethod
    def of(cls, rows: Columns) -> Self:
        """Add up rows with `weight` and `h8s3`, and perhaps with `live_time` and `chance` (otherwise 1)."""
        weights = rows.weight.astype(np.float64)
        chances = rows.get("chance", np.ones(len(weights)))
        found = Sums.of((weights / chances)[rows.h8s3])
        live_time = float(rows.get("live_time", np.full(len(weights), np.nan)).sum(dtype=np.float64))
        return cls(
            triggers=Sums.of(weights),
            at_reference=Sums(round(np.sum(1 / chances[rows.h8s3])), found.weight, found.squares),
            squares_over_chance=float(np.sum(weights**2 / chances)),
            live_time=live_time if np.isfinite(live_time) else None,
        )

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        times = [part.live_time for part in parts if part.live_time is not None]
        return cls(
            triggers=sum((part.triggers for part in parts), Sums()),
            at_reference=sum((part.at_reference for part in parts), Sums()),
            squares_over_chance=sum(part.squares_over_chance for part in parts),
            live_time=sum(times) if len(times) == len(parts) else None,
        )

    @property
    def rate_hz(self) -> float | None:
        return self.triggers.weight / self.live_time if self.live_time else None

    @property
    def fraction_at_reference(self) -> Estimate:
        found, total = self.at_reference, self.triggers.weight
        if not total:
            return Estimate(0, 0, 1)
        unit = max(found.squares / (found.weight or 1), self.squares_over_chance / total)  # the weight of one count
        fraction = poisson(found.weight / unit).times(unit / total)
        return Estimate(min(found.weight / total, 1), min(fraction.low, 1), min(fraction.high or 1, 1))


class Unseen(Settings):
    """The totals of the Monte Carlo that a model has not seen. Its test split never sets a threshold."""

    test: Totals = Totals()
    others: Totals = Totals()

    @classmethod
    def of(cls, rows: Columns) -> Self:
        is_test = split_of(rows.key) == Split.TEST
        return cls(test=Totals.of(rows.take(is_test)), others=Totals.of(rows.take(~is_test)))

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        return cls(test=Totals.joined(part.test for part in parts), others=Totals.joined(part.others for part in parts))


def chances_in(task: Task[Any], events: Events, first: int, lowest: float = LOWEST_CHANCE) -> Array:
    """Return each event's chance of being looked at: 1 for about the input's `first` events, and falling from there.

    The size of the input is not known in advance, and this gives a small one as good an estimate as a larger one.
    """
    places = CHUNK_EVENTS * (task.source_number + task.part_number) + events.rows.entry + 1
    return np.asarray(np.clip(first / places, lowest, 1))


def rows_for_totals(pipeline: Pipeline, events: Events, verdicts: Verdicts, chances: Array) -> Columns:
    """Return the columns that `Totals` and `Unseen` add up, but for `weight`, of events that have been judged."""
    h8s3, unfiltered = verdicts.at_reference, (verdicts.rows.n_signal_hits < 0) & verdicts.scored
    drawn = unfiltered & (sampling_rank(events.rows.key) / 2.0**64 <= chances)
    if drawn.any():
        noise_filter = Pipeline({NOISE_FILTER: pipeline.stages[NOISE_FILTER]})
        h8s3[drawn] = noise_filter.judge(events.take(drawn), cascade=True).at_reference
    return Columns(events.rows.only("key", "live_time"), h8s3=h8s3, chance=np.where(unfiltered, chances, 1))


class RunningTotals:
    """The totals of the chunks that `predict` has scored in one task."""

    def __init__(self) -> None:
        self.scored = Totals()  # without weights
        self.unseen: Unseen | None = Unseen()  # None unless all is Monte Carlo with valid weights

    def add(self, pipeline: Pipeline, events: Events, verdicts: Verdicts, chances: Array) -> None:
        """Monte Carlo must have the row column `seen`."""
        rows = Columns(rows_for_totals(pipeline, events, verdicts, chances), weight=np.ones(len(events)))
        self.scored = Totals.joined([self.scored, Totals.of(rows.take(verdicts.scored))])
        rows |= events.rows.only("weight")
        if self.unseen and is_monte_carlo(events) and np.all(np.isfinite(rows.weight) & (rows.weight >= 0)):
            usable = ~events.rows.seen & (verdicts.status != Status.excluded)
            self.unseen = Unseen.joined([self.unseen, Unseen.of(rows.take(usable))])
        else:
            self.unseen = None
