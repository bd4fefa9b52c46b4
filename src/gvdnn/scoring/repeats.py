"""Finding input that holds the same events twice, from a few events of each chunk."""

from collections.abc import Iterable

import numpy as np

from gvdnn.events.keys import key_of_hits
from gvdnn.events.table import Events

SAMPLED = 4  # of a chunk's first events, and as many again of those with the lowest keys
FEWEST_HITS = 4  # smaller events can be equal by chance


def sample_of(events: Events) -> list[int]:
    """Return hashes of the hits of a few events, which are chosen so that a copy of the chunk gives the same ones."""
    is_excluded = events.rows.get("excluded", np.zeros(len(events), bool))
    (eligible,) = ((events.n_hits >= FEWEST_HITS) & ~is_excluded).nonzero()
    by_key = eligible[np.argsort(events.rows.key[eligible], kind="stable")]
    return list(map(int, key_of_hits(events.take(np.union1d(eligible[:SAMPLED], by_key[:SAMPLED])))))


def find_repeats(samples: Iterable[tuple[str, list[int]]]) -> list[tuple[str, str]]:
    """Return the pairs of parts whose samples share an event. A part that holds one twice is paired with itself."""
    first_parts: dict[int, str] = {}
    pairs = []
    for part, hashes in samples:
        for event in hashes:
            if event in first_parts:
                pairs.append((first_parts[event], part))
            first_parts.setdefault(event, part)
    return list(dict.fromkeys(pairs))
