"""A noise filter that was trained on ORCA6 hits, beside the detector's own `triggered` flag, on held-out events.

python studies/orca6.py MODEL orca6_numu_hits.parquet
"""

import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.statistics.estimates import Proportion

model, table = sys.argv[1:]
pipeline = gvdnn.Pipeline.load(model)
events = gvdnn.read(table, format=Path(__file__).parents[1] / "docs/examples/orca6_hits.yaml")
events = events[~np.isin(np.asarray(events.key), pipeline.stages["noise_filter"].seen)]

flags = pd.read_parquet(table).groupby("event").triggered.agg(list)
triggered = ak.Array([flags[int(name)] for name in events.event_id])[events.hits["index"]]
signal, rows = events.hits.signal, []
for name, called in {"noise filter at 0.5": pipeline(events, hits=True).hit_logit >= 0, "triggered": triggered}.items():
    right = np.asarray(ak.sum(called & signal, axis=1))
    shares = [Proportion.weighted(right, np.ones(len(right)), np.asarray(ak.sum(n, axis=1))) for n in (called, signal)]
    rows.append((name, *(f"{share}, {share.passed:,} of {share.total:,}" for share in shares)))
show_table(f"Hits of {len(events)} held-out events, with 90% intervals", ("", "precision", "recall"), rows)
