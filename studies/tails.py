"""Reading what a job of gvdnn threshold has kept of a class."""

import pandas as pd

from gvdnn.core.output import read_json
from gvdnn.networks.gate import OPEN
from gvdnn.networks.veto import lowered


def tail(output, name):
    """Return the events that reach the last stage, behind the model's veto, and the number of all triggers."""
    folder, cut = output / "_tails" / name, read_json(output / "threshold.json")["veto_cut"] or OPEN
    events = pd.concat(map(pd.read_parquet, folder.glob("part-*")), ignore_index=True).dropna(subset="logit")
    logit = lowered(events.logit.to_numpy(), (events.veto_logit - cut).fillna(1).to_numpy())
    return events.assign(logit=logit), sum(read_json(path)["n_events"] for path in folder.glob("_done/*.json"))


def allowed_fraction(output):
    """Return the fraction of EAS triggers that the model's target lets pass."""
    results = read_json(output / "threshold.json")
    return results["classes"]["eas"]["at_h8s3"]["value"] / results["target"]
