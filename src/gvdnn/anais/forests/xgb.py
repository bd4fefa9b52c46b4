"""The default classifier: gradient boosting by XGBoost."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from gvdnn.anais.forests.forest import Forest, Split, stack
from gvdnn.core.settings import Settings
from gvdnn.events.table import Array


class XGBoost(Settings):
    trees: PositiveInt
    depth: PositiveInt
    rate: PositiveFloat
    bins: int = Field(ge=2)

    def fit(self, events: Mapping[str, Array], signal: Array, inputs: Sequence[str]) -> tuple[Forest, Array, bytes]:
        """Return a forest that gives logits, each input's share of the gain, and the model as XGBoost's JSON."""
        import xgboost

        # One thread: this takes under a second, and OpenMP crawls when a sweep's other jobs hold the cores.
        x = stack(events, inputs).T
        table = xgboost.QuantileDMatrix(x, signal, feature_names=list(inputs), max_bin=self.bins, nthread=1)
        parameters = {
            "objective": "binary:logistic",
            "base_score": 0.5,  # a logit of 0, so that the leaves are the whole score
            "max_depth": self.depth,
            "eta": self.rate,
            "max_bin": self.bins,
            "nthread": 1,
        }
        booster = xgboost.train(parameters, table, self.trees)
        stored = bytes(booster.save_raw("json"))
        trees = json.loads(stored)["learner"]["gradient_booster"]["model"]["trees"]
        by_name = booster.get_score(importance_type="total_gain")
        gains = np.array([by_name.get(name, 0.0) for name in inputs])
        return Forest.of(inputs, (_tree(tree, 0) for tree in trees)), gains / (gains.sum() or 1.0), stored


def _tree(tree: dict[str, Any], node: int) -> Split | float:
    value = float(tree["split_conditions"][node])  # a leaf keeps its value there too
    if tree["left_children"][node] < 0:
        return value
    below, above = _tree(tree, tree["left_children"][node]), _tree(tree, tree["right_children"][node])
    return Split(tree["split_indices"][node], value, below, above)
