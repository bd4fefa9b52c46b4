"""How well a threshold from a smaller sample holds, on a model's real scores.

python studies/tail_fits.py PROOF

PROOF is an output of gvdnn threshold suppression=null on very many unweighted EAS. They are cut into random parts.
Each part sets a threshold for the model's target, and the other parts count what passes it.
"""

import sys
from pathlib import Path

import numpy as np
from tails import allowed_fraction, tail

from gvdnn.core.console import show_table
from gvdnn.statistics.estimates import Proportion, Sums
from gvdnn.statistics.placement import place_threshold
from gvdnn.statistics.thresholds import passes

CUTTINGS = 20  # they reuse the same events, so they are not independent

proof, random, rows = Path(sys.argv[1]), np.random.default_rng(0), []
(eas, n_eas), target = tail(proof, "eas"), allowed_fraction(proof)
logits = eas.logit.to_numpy()
for n_parts in (15, 8, 4):
    size, ratios, misses = n_eas // n_parts, [], []
    for _ in range(CUTTINGS):
        parts = random.integers(n_parts, size=len(logits))
        for own in (parts == part for part in range(n_parts)):
            placed = place_threshold(logits[own], np.ones(own.sum()), Sums(size, size, size), target)
            counted = Proportion.of(passes(logits[~own], placed.logit).sum(), n_eas - size)
            ratios.append(counted.value / target)
            misses.append(counted.value > placed.passing.high)
    rows.append((f"{size:,}", f"{np.mean(ratios):.1f}", f"{np.quantile(ratios, 0.95):.1f}", f"{np.mean(misses):.1%}"))
header = ("EAS that set it", "mean background over the target", "exceeded 1 time in 20", "above the interval")
show_table(f"Parts of {n_eas:,} EAS", header, rows)
