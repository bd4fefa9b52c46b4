"""How many neutrinos other selections would keep with the same networks, each at its own threshold for a suppression.

python studies/selection.py SETTING NEUTRINOS

Both are outputs of gvdnn threshold on unweighted events: one has set a threshold, and the other has counted nu_atm.
"""

import sys
from pathlib import Path

import pandas as pd

from gvdnn.core.console import show_table
from gvdnn.core.output import read_json
from gvdnn.statistics.estimates import Proportion, Sums
from gvdnn.statistics.placement import place_threshold
from gvdnn.statistics.thresholds import passes


def tail(output, name):
    """Return the events that reach the last stage, and the figures of their class."""
    events = pd.concat(map(pd.read_parquet, (output / "_tails" / name).glob("part-*"))).dropna(subset="logit")
    return events, read_json(output / "threshold.json")["classes"][name]


setting, measured = map(Path, sys.argv[1:])
(eas, of_eas), (neutrinos, of_neutrinos) = tail(setting, "eas"), tail(measured, "nu_atm")
n_eas = sum(read_json(path)["n_events"] for path in (setting / "_tails/eas/_done").glob("*.json"))
target = of_eas["at_h8s3"]["value"] / read_json(setting / "threshold.json")["target"]
rows = []
for hits, strings in ((8, 3), (8, 2), (7, 2), (6, 1), (5, 1)):
    selected = f"n_signal_hits >= {hits} and n_signal_strings >= {strings}"
    own = eas.query(selected)
    placed = place_threshold(own.logit.to_numpy(), own.weight.to_numpy(), Sums(n_eas, n_eas, n_eas), target)
    n_kept = passes(neutrinos.query(selected).logit.to_numpy(), placed.logit).sum()
    kept = Proportion.of(n_kept, of_neutrinos["passing"]["total"])
    rows.append((f"h{hits}s{strings}", f"{placed.logit:.2f}", placed.method, kept))
show_table(f"Set on {n_eas:,} EAS", ("selection", "threshold", "by", "nu_atm triggers kept"), rows)
