"""Toy experiments: do the intervals that come with a threshold cover the fraction that really passes it?

    python studies/threshold_coverage.py [experiments]

Each row is one true shape of the tail, with or without weights, at one size of the sample. The size is given as the
effective events that the target lets pass. "Under" and "over" are the experiments in which the truth lies below and
above the 90% interval; each should be at most 5%. The last column is the mean true background over the target.
"""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from gvdnn.core.console import progress, show_table
from gvdnn.events.table import Array
from gvdnn.statistics.estimates import Sums
from gvdnn.statistics.placement import place_threshold

TRIGGERS, TAIL_EVENTS = 5_000_000, 10_000  # the others are stopped before the last stage
SIZES = (0.1, 0.6, 4.0, 12.0)
SHAPES: dict[str, list[tuple[float, Any]]] = {  # the parts of a mixture, each with its fraction
    "Gaussian": [(1, stats.norm())],
    "exponential": [(1, stats.expon())],
    "power law": [(1, stats.t(5))],
    "with an end": [(1, stats.beta(2, 4))],
    "second bump, 1%": [(0.99, stats.norm()), (0.01, stats.norm(2.5, 1))],
    "second bump, 0.05%": [(0.9995, stats.norm()), (0.0005, stats.norm(3.5, 1))],
    "far cluster, 0.05%": [(0.9995, stats.norm()), (0.0005, stats.norm(7, 0.5))],
}
WEIGHTS: dict[str, Callable[[np.random.Generator, int], Array]] = {  # each has a mean of 1
    "none": lambda random, size: np.ones(size),
    "log-normal": lambda random, size: random.lognormal(-0.5, 1, size),
}


def experiment(shape: str, weighting: str, size: float, random: np.random.Generator) -> Counter[str]:
    parts = SHAPES[shape]
    counts = random.poisson([TAIL_EVENTS * fraction for fraction, _ in parts])
    logits = np.concatenate(
        [part.rvs(size=count, random_state=random) for (_, part), count in zip(parts, counts, strict=True)]
    )
    weights = WEIGHTS[weighting](random, len(logits))
    total = Sums(TRIGGERS, TRIGGERS, TRIGGERS * (1 if weighting == "none" else np.e))
    placement = place_threshold(logits, weights, total, target := size / total.effective)
    truth = TAIL_EVENTS / TRIGGERS * sum(fraction * part.sf(placement.logit) for fraction, part in parts)
    under, over = truth < placement.passing.low, truth > (placement.passing.high or 1)
    return Counter({placement.method: 1, "under": int(under), "over": int(over), "background": truth / target})


def main(n_experiments: int = 200) -> None:
    cases, rows = [(shape, weighting, size) for shape in SHAPES for weighting in WEIGHTS for size in SIZES], []
    random, columns = np.random.default_rng(0), ("count", "tail fit", "highest event", "under", "over")
    with progress("toy experiments", len(cases), "cases") as bar:
        for case in cases:
            sums = sum((experiment(*case, random) for _ in range(n_experiments)), Counter[str]())
            fractions = [f"{sums[column] / n_experiments:.0%}" for column in columns]
            rows.append((*case, *fractions, f"{sums['background'] / n_experiments:.2f}"))
            bar.update()
    show_table(f"{n_experiments} experiments a row", ("tail", "weights", "size", *columns, "background"), rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
