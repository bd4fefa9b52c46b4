"""The tail of a sample: the few events that pass every cut but the last threshold."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gvdnn.events.table import Columns
from gvdnn.scoring.totals import Totals


@dataclass(frozen=True)
class Tail:
    """Its chunks have `logit`, `weight` and `h8s3`, and perhaps the true `zenith` and `energy`. They are read once."""

    totals: Totals  # of the whole sample
    chunks: Iterable[Columns]
    simulated: bool

    @classmethod
    def of(cls, rows: Columns, simulated: bool) -> Self:
        """Take the tail from one row for each trigger, with the columns above and perhaps `live_time`.

        `logit` is NaN where another cut stops the event, and `h8s3` is set whichever stage stops it.
        """
        return cls(Totals.of(rows), [rows.take(np.isfinite(rows.logit))], simulated)

    def highest(self, count: int, *columns: str) -> Columns:
        """Return `logit` and the named columns of the `count` highest events that have a weight, in no order."""
        kept: list[Columns] = []
        for rows in self.chunks:
            kept.append(rows.only("logit", *columns).take(rows.weight > 0))
            if sum(len(part.logit) for part in kept) > 2 * count:
                kept = [_highest(Columns.concatenate(kept), count)]
        return _highest(Columns.concatenate(kept), count)


def _highest(rows: Columns, count: int) -> Columns:
    return rows.take(np.argpartition(-rows.logit, count)[:count]) if len(rows.logit) > count else rows
