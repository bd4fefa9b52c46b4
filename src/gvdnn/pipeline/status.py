"""Where in the cascade an event ended."""

from enum import IntEnum


class Status(IntEnum):
    """They are in the cascade's order. Files hold the names, and never the numbers."""

    excluded = 0
    empty = 1
    outside_detector = 2
    too_many_hits = 3  # up to here, an event has no score
    eas_suppressed = 4
    too_few_signal_hits = 5
    rejected = 6
    candidate = 7
    undecided = 8  # it passed every stage of a model that names no candidates
