"""Events of any lengths, worked on in pieces that fit a CPU's cache.

One event alone takes a short cut, with no sorting, padding or loop. An alert waits for that, and it is the export.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gvdnn.events.table import FEATURES, Events

# Pairs of hits in a piece. On a CPU its tensors then stay in the cache; a GPU wants to be filled.
PAIR_BUDGET = {"cpu": 1 << 16, "accelerator": 1 << 22}

# From (events, length) indices of hits, and a mask that is False for padding.
OfPiece = Callable[[Tensor, Tensor], Tensor]
OfPieceAndHits = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class Ragged(NamedTuple):
    hits: Tensor  # (5, hits) as q, t, x, y, z; each event's in time order
    offsets: Tensor  # (events + 1,); no event is empty

    @classmethod
    def of(cls, events: Events) -> Self:
        hits = np.stack([events.hits[name] for name in FEATURES], dtype=np.float32)
        return cls(torch.from_numpy(hits), torch.from_numpy(events.offsets.copy()))

    @classmethod
    def one(cls, hits: Tensor) -> Self:
        return cls(hits, torch.arange(2, device=hits.device) * hits.shape[1])

    def to(self, device: torch.device) -> Self:
        return type(self)(self.hits.to(device), self.offsets.to(device))

    def rows(self) -> Tensor:
        """(hits,) each hit's event."""
        if self._is_one:
            return self.offsets.new_zeros(self.hits.shape[1])
        return torch.repeat_interleave(self.offsets.diff(), output_size=self.hits.shape[1])

    def only(self, index: Tensor) -> Self:
        """The same events with the hits at `index`, which rises."""
        if self._is_one:
            return self.one(self.hits[:, index])
        return type(self)(self.hits[:, index], torch.searchsorted(index, self.offsets))

    def runs(self, partners: int) -> Iterator[Self]:
        """Runs of whole events, each with about the budget's pairs if a hit has so many `partners`."""
        if self._is_one:
            yield self
            return
        run = self.offsets[:-1] // (self._budget // partners)
        edges = [0, *run.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()]
        for (start, first), (stop, last) in pairwise(zip(edges, self.offsets[edges].tolist(), strict=True)):
            yield type(self)(self.hits[:, first:last], self.offsets[start : stop + 1] - first)

    def reduce(self, function: OfPiece) -> Tensor:
        """A result for each event, at a cost that grows as its length."""
        if self._is_one:
            return function(*self._whole())
        order, pieces = self._pieces(all_pairs=False)
        return torch.cat([function(*piece) for piece in pieces])[order.argsort()]

    def map(self, function: OfPieceAndHits) -> tuple[Tensor, Tensor]:
        """A result for each event and one for each hit, at a cost that grows as the square of the length."""
        if self._is_one:
            of_event, of_hits = function(*self._whole())
            return of_event, of_hits[0]
        order, pieces = self._pieces(all_pairs=True)
        of_events, padded = zip(*(function(*piece) for piece in pieces), strict=True)
        place, rows = order.argsort(), self.rows()
        lengths = torch.cat([order.new_full(index.shape[:1], index.shape[1]) for index, _ in pieces])
        shift = (lengths.cumsum(0) - lengths)[place] - self.offsets[:-1]
        real = torch.arange(len(rows), device=rows.device) + shift[rows]
        return torch.cat(of_events)[place], torch.cat([piece.flatten(0, 1) for piece in padded]).index_select(0, real)

    @property
    def _is_one(self) -> bool:
        return self.offsets.shape[0] == 2

    @property
    def _budget(self) -> int:
        return PAIR_BUDGET["cpu" if self.hits.is_cpu else "accelerator"]

    def _whole(self) -> tuple[Tensor, Tensor]:
        index = torch.arange(self.hits.shape[1], device=self.hits.device)[None]
        return index, index >= 0

    def _pieces(self, all_pairs: bool) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """The events from the longest down, and in that order the pieces' indices and masks."""
        counts, order = self.offsets.diff().sort(descending=True, stable=True)
        lengths, pieces, start = counts.cpu().numpy(), [], 0
        costs = lengths * (lengths + 8) if all_pairs else lengths  # in pairs; a token is worth about 8
        while start < len(lengths):
            padding = np.cumsum(costs[start] - costs[start : start + max(1, 2 * self._budget // costs[start])])
            stop = start + int(np.searchsorted(padding, self._budget // 8))  # about what one more piece costs
            place = torch.arange(lengths[start], device=counts.device)
            mask = place < counts[start:stop, None]
            pieces.append((self.offsets[order[start:stop], None] + place * mask, mask))  # padding repeats the first hit
            start = stop
        return order, pieces


def nonzero(values: Tensor) -> Tensor:
    """The places of the values that are not 0, of which there is at least one. NaN counts."""
    index = values.nonzero()[:, 0]
    torch._check(index.shape[0] > 0)  # for the export, which cannot know it
    return index


def gather(values: Tensor, index: Tensor) -> Tensor:
    """`values[index]`, for (hits, width) values. This way its gradient is several times quicker."""
    return values.index_select(0, index.flatten()).view(*index.shape, -1)
