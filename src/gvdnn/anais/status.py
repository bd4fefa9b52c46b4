"""What became of an event."""

from enum import IntEnum, auto

import numpy as np

from gvdnn.events.table import Array


class Status(IntEnum):
    """An event has the first status that applies, in this order. Before `MULTIPLE_HIT`, it has no score."""

    OK = 0  # so far
    EXCLUDED = auto()
    TRUNCATED = auto()
    NOT_FINITE = auto()
    SATURATED = auto()
    EMPTY = auto()
    LATE = auto()
    UNKNOWN_DETECTOR = auto()
    MULTIPLE_HIT = auto()
    AFTER_MUON = auto()
    NOISY_BASELINE = auto()
    OUTSIDE_ENERGY = auto()
    REJECTED = auto()
    ACCEPTED = auto()


NAMES = np.array([status.name.lower() for status in Status])


def mark(status: Array, where: Array, reason: Status) -> Array:
    """Give `reason` to the events in `where` whose status is still OK."""
    return np.where((status == Status.OK) & where, np.int8(reason), status)


def count_statuses(status: Array) -> dict[str, int]:
    return {str(NAMES[code]): int(count) for code, count in enumerate(np.bincount(status)) if count}
