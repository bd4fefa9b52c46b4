"""A cut flow: what is left of a sample after each of a series of cuts.

An event's status is the number of the cut that stopped it, and statuses rise in the order of the cuts. `cuts` maps
them to the cuts' names, as `Pipeline.cuts` does.
"""

from collections.abc import Mapping
from typing import TypeVar

from gvdnn.events.table import Array
from gvdnn.statistics.estimates import Proportion

Status = TypeVar("Status", bound=int)
CutFlow = dict[str, Proportion]  # by the name of the cut


def counted_flow(cuts: Mapping[Status, str], counts: Mapping[Status, int]) -> CutFlow:
    """Return the cut flow from the number of events that have each status."""
    left = {cut: sum(count for status, count in counts.items() if status > stop) for stop, cut in cuts.items()}
    return {cut: Proportion.of(count, sum(counts.values())) for cut, count in left.items()}


def weighted_flow(cuts: Mapping[Status, str], statuses: Array, weights: Array) -> CutFlow:
    """Return the cut flow from the status and the weight of each event."""
    return {cut: Proportion.weighted(statuses > stop, weights) for stop, cut in cuts.items()}


def at_the_end(flow: CutFlow) -> Proportion:
    return flow[next(reversed(flow))]
