"""What the report calls its samples and stages, and the columns that belong to a stage."""

from typing import Any

from gvdnn.pipeline.kinds import STAGE_KINDS
from gvdnn.reports.style import GREY, RED
from gvdnn.samples.classes import CLASSES, EAS, MEASURED, SIGNALS

KNOWN = "known"  # the sample of candidates that another analysis has found
PSEUDO_NEUTRINOS = "pseudo_neutrinos"  # pseudo-data of neutrinos alone
CANDIDATE = "candidate"  # it stands beside the names of the stages, for all of them in series
MAIN_CLASSES = (EAS, *SIGNALS)  # the figures that need hits are given for these


def label_of(sample: str) -> str:
    if sample in CLASSES:
        return CLASSES[sample].label
    return {MEASURED: "data", PSEUDO_NEUTRINOS: "neutrinos in pseudo-data"}.get(sample, sample)


def triggers_of(sample: str) -> str:
    return f"{label_of(sample).removesuffix(' trigger')} triggers"


def style_of(sample: str) -> dict[str, Any]:
    colour = CLASSES[sample].colour if sample in CLASSES else {MEASURED: "black", KNOWN: RED}.get(sample, GREY)
    return {"color": colour, "label": label_of(sample)}


def stage_label(stage: str) -> str:
    return "whole cascade" if stage == CANDIDATE else STAGE_KINDS[stage].label


def logit_of(stage: str) -> str:
    """Return the column that a stage's threshold applies to."""
    return STAGE_KINDS[stage].outputs[0]


def selection_flag(stage: str) -> str:
    """Return the column that marks the events on which a stage's figures are quoted."""
    return f"selected_for_{stage}"
