"""One type of forest, whoever trained it, and its scoring."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from gvdnn.core.settings import Settings
from gvdnn.events.jit import kernel
from gvdnn.events.table import Array

BLOCK = 512  # events that go through a tree together, within the first-level cache


class Split(NamedTuple):
    """A tree is a `Split`, or a leaf's value."""

    input: int
    cut: float
    below: "Split | float"
    above: "Split | float"  # where the input is at least the cut, both as float32


class Forest(Settings):
    """The score is the sum of the leaves reached, divided by `norm`, through `link`.

    A tree with k splits has 2k + 1 nodes. The root is 0, and split i sends the events at its node on to the nodes
    2i + 1 (below the cut) and 2i + 2.
    """

    inputs: list[str] = Field(min_length=1)
    splits: list[list[tuple[NonNegativeInt, NonNegativeInt, float]]]  # by tree: node, input, cut
    values: list[list[float]]  # by tree and node
    norm: float = Field(gt=0)
    link: Literal["identity", "tanh"]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if [2 * len(tree) + 1 for tree in self.splits] != [len(tree) for tree in self.values]:
            raise ValueError("the forest's splits and values do not fit together")
        if any(variable >= len(self.inputs) for tree in self.splits for _, variable, _ in tree):
            raise ValueError("a tree cuts on an input that the forest does not have")
        return self

    @classmethod
    def of(
        cls, inputs: Sequence[str], trees: Iterable[Split | float], norm: float = 1.0, link: str = "identity"
    ) -> Self:
        splits: list[list[tuple[int, int, float]]] = []
        values = []
        for tree in trees:
            splits.append([])
            nodes = [tree]
            for number, node in enumerate(nodes):  # the list grows, breadth first
                if isinstance(node, Split):
                    splits[-1].append((number, node.input, float(np.float32(node.cut))))
                    nodes += [node.below, node.above]
            values.append([0.0 if isinstance(node, Split) else float(node) for node in nodes])
        return cls.parse({"inputs": inputs, "splits": splits, "values": values, "norm": norm, "link": link})

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        nodes, inputs, cuts = np.array([split for tree in self.splits for split in tree]).reshape(-1, 3).T
        offsets = np.cumsum([0, *map(len, self.splits)])
        values = np.array([value for tree in self.values for value in tree])
        return offsets, nodes.astype(np.int32), inputs.astype(np.int32), cuts.astype(np.float32), values

    def score(self, events: Mapping[str, Array]) -> Array:
        """Return the scores in double precision, and NaN where an input is NaN."""
        inputs = stack(events, self.inputs)
        score = _sum_leaves(inputs, *self._arrays) / self.norm
        score[np.isnan(inputs).any(axis=0)] = np.nan
        return np.tanh(score) if self.link == "tanh" else score


def stack(events: Mapping[str, Array], inputs: Sequence[str]) -> Array:
    """Return the inputs as (inputs, events), in single precision."""
    with np.errstate(over="ignore"):
        return np.array([events[name] for name in inputs], np.float32)


@kernel
def _sum_leaves(x: Array, offsets: Array, nodes: Array, inputs: Array, cuts: Array, values: Array) -> Array:
    """Sum each event's leaves. Trying every split with vector instructions is faster than walking down a tree."""
    total = np.zeros(x.shape[1])
    places = np.empty(BLOCK, np.int32)
    for start in range(0, len(total), BLOCK):
        sums = total[start : start + BLOCK]
        for tree in range(len(offsets) - 1):
            first = offsets[tree]
            places[:] = 0
            for split in range(first, offsets[tree + 1]):
                row, node, cut = x[inputs[split], start:], nodes[split], cuts[split]
                below, above = np.int32(2 * (split - first) + 1), np.int32(2 * (split - first) + 2)
                for event in range(len(sums)):
                    child = above if row[event] >= cut else below
                    places[event] = child if places[event] == node else places[event]
            leaves = values[2 * first + tree :]
            for event in range(len(sums)):
                sums[event] += leaves[np.uint32(places[event])]
    return total
