"""Where an event ended."""

from enum import IntEnum

import numpy as np

from gvdnn.events.table import Array


class Status(IntEnum):
    """The first that applies, in this order. Before `MULTIPLE_HIT`, an event has no score."""

    OK = 0  # so far
    TRUNCATED = 1
    NOT_FINITE = 2
    SATURATED = 3
    EMPTY = 4
    LATE = 5
    UNKNOWN_DETECTOR = 6
    MULTIPLE_HIT = 7
    AFTER_MUON = 8
    NOISY_BASELINE = 9
    OUTSIDE_ENERGY = 10
    REJECTED = 11
    ACCEPTED = 12


NAMES = np.array([status.name.lower() for status in Status])


def end(status: Array, where: Array, reason: Status) -> Array:
    """End the events in `where` that have not ended yet."""
    return np.where((status == Status.OK) & where, np.int8(reason), status)


def tally(status: Array) -> dict[str, int]:
    return {str(NAMES[code]): int(count) for code, count in enumerate(np.bincount(status)) if count}
