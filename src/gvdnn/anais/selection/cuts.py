"""The fixed cuts, which hold with every filter. An event passes one whose column it lacks."""

import numpy as np

from gvdnn.events.table import Array, Columns

RMS = {"rms0", "rms1"}


def single_hit(events: Columns) -> Array:
    return events.get("multiplicity", np.ones(len(events.status))) <= 1


def after_veto(events: Columns, muon_veto: float) -> Array:
    if not muon_veto or "since_muon" not in events:
        return np.ones(len(events.status), bool)
    return events.since_muon > muon_veto


def quiet(events: Columns, baseline_rms: float | None) -> Array:
    """Return which events have a quiet baseline. Training leaves out the others, so no classifier rejects them."""
    if baseline_rms is None or not events.keys() >= RMS:
        return np.ones(len(events.status), bool)
    return np.asarray(np.maximum(events.rms0, events.rms1) < baseline_rms)
