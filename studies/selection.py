"""How many neutrinos other selections would keep with the same networks, each at its own threshold for a suppression.

python studies/selection.py SETTING PROOF NEUTRINOS

All are outputs of gvdnn threshold on unweighted events: one has set the threshold, the second has counted fresh EAS,
and the third nu_atm.
"""

import sys
from pathlib import Path

from tails import allowed_fraction, tail

from gvdnn.core.console import show_table
from gvdnn.core.output import read_json
from gvdnn.events.keys import Split, split_of
from gvdnn.statistics.estimates import Proportion, Sums
from gvdnn.statistics.placement import place_threshold
from gvdnn.statistics.thresholds import passes

setting, proof, measured = map(Path, sys.argv[1:])
(eas, n_eas), (fresh, n_fresh), (neutrinos, n_neutrinos) = (
    tail(setting, "eas"),
    tail(proof, "eas"),
    tail(measured, "nu_atm"),
)
eas = eas[split_of(eas.key.to_numpy()) != Split.TEST]
n_eas -= read_json(setting / "threshold.json")["classes"]["eas"]["passing"]["total"]

selections = {
    f"h{hits}s{strings}": [f"n_signal_hits >= {hits} and n_signal_strings >= {strings}"]
    for hits, strings in ((8, 3), (8, 2), (7, 2), (6, 1), (5, 1))
}
selections["h8s3 and the rest apart"] = ["h8s3", "not h8s3"]  # each group gets half of the background
rows, n_counted = [], read_json(proof / "threshold.json")["classes"]["eas"]["passing"]["passed"]
for name, groups in selections.items():
    thresholds, n_false, n_kept = [], 0, 0
    for group in groups:
        own, target = eas.query(group), allowed_fraction(setting) / len(groups)
        placed = place_threshold(own.logit.to_numpy(), own.weight.to_numpy(), Sums(n_eas, n_eas, n_eas), target)
        thresholds.append(f"{placed.logit:.2f} by {placed.method}")
        n_false += passes(fresh.query(group).logit.to_numpy(), placed.logit).sum()
        n_kept += passes(neutrinos.query(group).logit.to_numpy(), placed.logit).sum()
    at_count = ""
    if len(groups) == 1:  # midway between the fresh EAS that are to pass and the next
        logit = fresh.query(groups[0]).logit.nlargest(n_counted + 1).iloc[-2:].mean()
        at_count = Proportion.of(passes(neutrinos.query(groups[0]).logit.to_numpy(), logit).sum(), n_neutrinos)
    rows.append((name, ", ".join(thresholds), n_false, Proportion.of(n_kept, n_neutrinos), at_count))
header = (
    "selection",
    "threshold",
    f"of {n_fresh:,} fresh EAS",
    "nu_atm triggers kept",
    f"if {n_counted} fresh EAS pass",
)
show_table(f"Set on {n_eas:,} EAS", header, rows)
