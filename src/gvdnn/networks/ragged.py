"""Events of any lengths, worked on in pieces that fit a CPU's cache or fill a GPU.

The offsets stay on the host, which therefore knows every shape without waiting for a GPU. One event alone takes a
short cut, with no sorting, padding or loop. An alert waits for that, and it is the export.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gvdnn.events.table import FEATURES, Array, Events
from gvdnn.networks.packing import pack

# Pairs of hits in a piece. On a CPU its tensors then stay in the cache; a GPU wants to be filled.
PAIR_BUDGET = {"cpu": 1 << 16, "accelerator": 1 << 22}
# The padding, in pairs, that costs about as much as the calls into torch for one more piece.
PIECE_COST = {"cpu": 1 << 13, "accelerator": 1 << 22}


class Piece(NamedTuple):
    """A `packing.Rectangle` on the device of the hits."""

    hit: Tensor
    event: Tensor
    first: Tensor


class Ragged(NamedTuple):
    hits: Tensor  # (5, hits) as q, t, x, y, z; each event's in time order
    offsets: Tensor  # (events + 1,) on the host; no event is empty
    hit_logit: Tensor | None = None  # (hits,) the noise filter's, for a stage behind it

    @classmethod
    def of(cls, events: Events) -> Self:
        hits = np.stack([events.hits[name] for name in FEATURES], dtype=np.float32)
        hit_logit = torch.tensor(events.hits.hit_logit) if "hit_logit" in events.hits else None
        return cls(torch.from_numpy(hits), torch.from_numpy(events.offsets.copy()), hit_logit)

    @classmethod
    def one(cls, hits: Tensor) -> Self:
        return cls(hits, torch.arange(2) * hits.shape[1])

    def to(self, device: torch.device) -> Self:
        hit_logit = None if self.hit_logit is None else upload(self.hit_logit, device)
        return type(self)(upload(self.hits, device), self.offsets, hit_logit)

    def upload(self, values: Tensor | Array) -> Tensor:
        """Return values of the host on the device of the hits."""
        tensor = values if isinstance(values, Tensor) else torch.from_numpy(values)
        return tensor if self.hits.is_cpu else upload(tensor, self.hits.device)

    def rows(self) -> Tensor:
        """Return (hits,) the number of each hit's event."""
        if self._is_one:
            return self.hits.new_zeros(self.hits.shape[1], dtype=torch.int64)
        return torch.repeat_interleave(self.upload(self.offsets.diff()), output_size=self.hits.shape[1])

    def may_exceed(self, n_hits: int) -> bool:
        """Tell whether an event may have more hits than this. An export must serve any event."""
        return torch.compiler.is_exporting() or bool(np.diff(self.offsets.numpy()).max() > n_hits)

    def where(self, weight: Tensor) -> tuple[Self, Tensor]:
        """Return the events with the hits whose weight is not 0, and their index. The host waits for a GPU here."""
        if self._is_one:
            index = nonzero(weight)
            return self.one(self.hits.index_select(1, index)), index
        kept = np.flatnonzero(weight.bool().cpu().numpy())
        index, offsets = self.upload(kept), np.searchsorted(kept, self.offsets.numpy())
        return type(self)(self.hits.index_select(1, index), torch.from_numpy(offsets)), index

    def runs(self, partners: int) -> Iterator[Self]:
        """Yield runs of whole events, each with about the budget's pairs if a hit has so many `partners`."""
        if self._is_one:
            yield self
            return
        offsets = self.offsets.numpy()
        starts = np.flatnonzero(np.diff(offsets[:-1] // (PAIR_BUDGET[self._kind] // partners), prepend=-1))
        for start, stop in pairwise([*starts, len(offsets) - 1]):
            own = offsets[start : stop + 1]
            hit_logit = None if self.hit_logit is None else self.hit_logit[own[0] : own[-1]]
            yield type(self)(self.hits[:, own[0] : own[-1]], torch.from_numpy(own - own[0]), hit_logit)

    def reduce(self, function: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """Return a result for each event, at a cost that grows as its length.

        The function takes (events, length) indices of hits, and a mask that is False for padding.
        """
        if self._is_one:
            index = self._all_hits()
            return function(index, index >= 0)
        offsets = self.offsets.numpy()
        counts = np.diff(offsets)
        order = np.argsort(-counts, kind="stable")
        results, left = [], order
        while len(left):
            length = counts[left[0]]
            padding = np.cumsum(length - counts[left[: max(1, 2 * PAIR_BUDGET[self._kind] // length)]])
            rows, left = np.split(left, [np.searchsorted(padding, PIECE_COST[self._kind])])
            mask = np.arange(length) < counts[rows, None]
            index = offsets[rows, None] + np.arange(length) * mask  # padding repeats the first hit
            results.append(function(self.upload(index), self.upload(mask)))
        return joined(results).index_select(0, self.upload(np.argsort(order)))

    def map(self, function: Callable[[Piece], tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        """Return a result for each event and one for each hit, at a cost that grows as the square of the length.

        The function gives flat results: one for each entry of a piece's `first`, and one for each of its slots.
        """
        if self._is_one:
            index = self._all_hits()
            return function(Piece(index, torch.zeros_like(index), index[:, :1]))
        packing = pack(self.offsets.numpy(), 2 * PAIR_BUDGET[self._kind], PIECE_COST[self._kind])
        results = [function(Piece(*map(self.upload, rectangle))) for rectangle in packing.rectangles]
        return (
            joined([of_events for of_events, _ in results]).index_select(0, self.upload(packing.event_places)),
            joined([of_hits for _, of_hits in results]).index_select(0, self.upload(packing.hit_places)),
        )

    @property
    def _is_one(self) -> bool:
        return self.offsets.shape[0] == 2

    @property
    def _kind(self) -> str:
        return "cpu" if self.hits.is_cpu else "accelerator"

    def _all_hits(self) -> Tensor:
        return torch.arange(self.hits.shape[1], device=self.hits.device)[None]


def upload(values: Tensor, device: torch.device) -> Tensor:
    """Copy to a device without waiting for it, which CUDA allows only from pinned memory."""
    if not values.is_cpu:
        return values.to(device)
    return (values.pin_memory() if device.type == "cuda" else values).to(device, non_blocking=True)


def joined(parts: list[Tensor], dim: int = 0) -> Tensor:
    """Concatenate, without copying a lone part."""
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim)


def nonzero(values: Tensor) -> Tensor:
    """Return the places of the values that are not 0, of which there is at least one. NaN counts."""
    index = values.nonzero()[:, 0]
    if torch.compiler.is_exporting():  # it cannot know that; elsewhere the check would take a second to import
        torch._check(index.shape[0] > 0)
    return index


def gather(values: Tensor, index: Tensor) -> Tensor:
    """Return `values[index]`, in a way whose gradient is several times quicker."""
    return values.index_select(0, index.flatten()).view(*index.shape, *values.shape[1:])
