"""Laying events of any lengths out in a few rectangles, which attention needs. Short events share a row.

This is planned on the host from the events' lengths alone, so a GPU is never waited for.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gvdnn.events.table import Array

SHORTEST_ROW = 16  # for under 13 slots, torch on a CPU multiplies matrices by a loop that is several times slower


class Rectangle(NamedTuple):
    hit: Array  # (rows, length) the hit in each slot; padding holds hit 0
    event: Array  # (rows, length) the event in each slot; padding holds -1
    first: Array  # (rows, events in a row) the flat slots at which they start; a row with fewer repeats its first


class Packing(NamedTuple):
    rectangles: list[Rectangle]
    event_places: Array  # (events,) in the rectangles' `first`, flattened and joined
    hit_places: Array  # (hits,) in the rectangles' `hit`, flattened and joined


def pack(offsets: Array, max_pairs: int, max_waste: int) -> Packing:
    """Lay the events out. A rectangle ends at `max_pairs` of slots, or once shorter rows would save `max_waste`."""
    counts = np.diff(offsets)
    packing = Packing([], np.empty(len(counts), np.int64), np.empty(offsets[-1], np.int64))
    n_firsts = n_slots = 0
    for length, events, starts in _fill_rows(counts, max_pairs, max_waste):
        own, row = counts[events], starts // length
        hits = np.arange(own.sum()) + np.repeat(offsets[events] - (own.cumsum() - own), own)
        slots = hits + np.repeat(starts - offsets[events], own)
        index, event = np.zeros((row[-1] + 1, length), np.int64), np.full((row[-1] + 1, length), -1)
        index.put(slots, hits)
        event.put(slots, np.repeat(events, own))

        place_in_row = np.arange(len(row)) - np.searchsorted(row, row)
        first = np.repeat(length * np.arange(len(index))[:, None], place_in_row.max() + 1, axis=1)
        first[row, place_in_row] = starts

        packing.rectangles.append(Rectangle(index, event, first))
        packing.event_places[events] = n_firsts + row * first.shape[1] + place_in_row
        packing.hit_places[hits] = n_slots + slots
        n_firsts, n_slots = n_firsts + first.size, n_slots + index.size
    return packing


def _fill_rows(counts: Array, max_pairs: int, max_waste: int) -> Iterator[tuple[int, Array, Array]]:
    """Yield each rectangle's row length, its events, and the flat slots at which they start.

    A row takes the longest events that are left, and its last gap is filled with the shortest.
    """
    order = np.argsort(-counts, kind="stable")
    sizes = counts[order].tolist()
    row_lengths = np.maximum(counts[order], SHORTEST_ROW).tolist()
    longest, shortest = 0, len(sizes) - 1
    while longest <= shortest:
        length, taken, starts = row_lengths[longest], [], []
        row_end = waste = 0
        while longest <= shortest and row_end * length < max_pairs and waste <= max_waste:
            waste += length * (length - row_lengths[longest])
            slot, row_end = row_end, row_end + length
            while longest <= shortest and slot + sizes[shortest] <= row_end:
                if slot + sizes[longest] <= row_end:
                    chosen, longest = longest, longest + 1
                else:
                    chosen, shortest = shortest, shortest - 1
                taken.append(chosen)
                starts.append(slot)
                slot += sizes[chosen]
        yield length, order[taken], np.array(starts)
