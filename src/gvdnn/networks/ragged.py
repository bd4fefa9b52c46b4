"""Events of any lengths, worked on in padded pieces of similar length."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gvdnn.events.table import FEATURES, Events

# Pairs of hits in a piece. On a CPU its tensors then stay in the cache; a GPU wants to be filled.
PAIR_BUDGET = {"cpu": 1 << 16, "accelerator": 1 << 22}
MIN_PARTNERS = 16  # with fewer, the work for each hit outweighs that for its pairs


class Ragged(NamedTuple):
    values: Tensor  # (hits, columns), each event's in time order
    offsets: Tensor  # (events + 1,); no event is empty

    @classmethod
    def of(cls, events: Events) -> Self:
        """The hits as q, t, x, y, z."""
        hits = np.stack([events.hits[name] for name in FEATURES], axis=1, dtype=np.float32)
        return cls(torch.from_numpy(hits), torch.tensor(events.offsets))

    def to(self, device: torch.device) -> Self:
        return type(self)(self.values.to(device), self.offsets.to(device))

    def batches(self) -> Iterator[Self]:
        """Runs of whole events, each with about as many hits as a piece has pairs."""
        run = self.offsets[:-1] // self._budget
        edges = [0, *run.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()]
        for start, stop in pairwise(edges):
            offsets = self.offsets[start : stop + 1]
            yield type(self)(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def map(self, function: Callable[[Tensor, Tensor], Tensor], all_pairs: bool) -> Tensor:
        """Apply `function` of (events, length, columns) and a mask to each piece, and give its results hit by hit.

        `all_pairs` says that its cost grows as the square of the length.
        """
        indices, results = [], []
        for index, mask in self._pieces(all_pairs):
            padded = self.values.index_select(0, index.flatten()).unflatten(0, index.shape)
            real = mask.flatten().nonzero()[:, 0]
            results.append(function(padded, mask).flatten(0, 1).index_select(0, real))
            indices.append(index.flatten()[real])
        joined = torch.cat(results)
        return torch.empty_like(joined).index_copy(0, torch.cat(indices), joined)

    @property
    def _budget(self) -> int:
        return PAIR_BUDGET["cpu" if self.values.is_cpu else "accelerator"]

    def _pieces(self, all_pairs: bool) -> Iterator[tuple[Tensor, Tensor]]:
        """From the longest events down: (events, length) indices of hits, and a mask that is False for padding."""
        counts, order = self.offsets.diff().sort(descending=True, stable=True)
        lengths = counts.tolist()
        start = 0
        while start < len(lengths):
            length = lengths[start]
            stop = start + max(1, self._budget // (length * max(MIN_PARTNERS, length * all_pairs)))
            place = torch.arange(length, device=self.values.device)
            mask = place < counts[start:stop, None]
            yield self.offsets[order[start:stop], None] + place * mask, mask  # padding repeats the first hit
            start = stop
