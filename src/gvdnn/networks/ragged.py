"""Events of any lengths, cut into padded pieces of similar length."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gvdnn.events.table import FEATURES, Events

# Pairs of hits in a piece. On a CPU its tensors then stay in the cache; a GPU wants to be filled.
PAIR_BUDGET = {"cpu": 1 << 18, "accelerator": 1 << 24}


class Piece(NamedTuple):
    events: Tensor  # (events,) which of the whole
    index: Tensor  # (events, length) which hits of the whole
    mask: Tensor  # (events, length) False for padding
    hits: Tensor  # (events, length, 5)


class Ragged(NamedTuple):
    hits: Tensor  # (hits, 5): q, t, x, y, z, each event's in time order
    offsets: Tensor  # (events + 1,)

    @classmethod
    def of(cls, events: Events) -> Self:
        hits = np.stack([events.hits[name] for name in FEATURES], axis=1, dtype=np.float32)
        return cls(torch.from_numpy(hits), torch.tensor(events.offsets))

    def to(self, device: torch.device) -> Self:
        return type(self)(self.hits.to(device), self.offsets.to(device))

    def pieces(self, attended: int | None) -> Iterator[Piece]:
        """From the longest events down, for an encoder that attends to at most `attended` hits. None may be empty."""
        counts, order = self.offsets.diff().sort(descending=True, stable=True)
        lengths = counts.tolist()
        budget = PAIR_BUDGET["cpu" if self.hits.is_cpu else "accelerator"]
        start = 0
        while start < len(lengths):
            length = lengths[start]
            # Below about 24 hits, the work for each hit outweighs that for its pairs.
            stop = start + max(1, budget // (length * max(24, min(length, attended or length))))
            events, place = order[start:stop], torch.arange(length, device=self.hits.device)
            mask = place < counts[start:stop, None]
            index = self.offsets[events, None] + place * mask  # padding repeats the event's first hit
            yield Piece(events, index, mask, self.hits[index])
            start = stop
