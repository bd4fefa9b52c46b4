"""One description of each stage. The cascade, the table of predictions, the export and the reports follow from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gvdnn.core.registry import Registry
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.models import EventClassifier, HitClassifier, Network
from gvdnn.networks.reconstructor import OUTPUTS, Reconstructor
from gvdnn.pipeline.status import Status

NOISE_FILTER = "noise_filter"  # the stage whose threshold decides which hits are signal
RECONSTRUCTION = "reconstruction"  # the stage that gives direction and energy


@dataclass(frozen=True)
class StageKind:
    label: str  # as it stands within a sentence
    network: Callable[[Architecture], Network]
    outputs: tuple[str, ...]  # the columns of its scores; a threshold applies to the first
    per_hit: bool = False  # it scores each hit, and not each event
    filtered: bool = False  # it sees only the signal hits, and an event needs its selection of those to go on
    stops_as: Status | None = None  # the status of the events below its threshold, if it cuts on events
    names_candidates: bool = False  # with it, an event that no stage stops is a neutrino candidate


STAGE_KINDS = Registry[StageKind]("stage")  # in the cascade's order
STAGE_KINDS["eas_suppression"] = StageKind(
    "EAS suppression", EventClassifier, ("eas_logit",), stops_as=Status.eas_suppressed
)
STAGE_KINDS[NOISE_FILTER] = StageKind("noise filter", HitClassifier, ("hit_logit", "hit_t_res"), per_hit=True)
STAGE_KINDS["nu_selection"] = StageKind(
    "neutrino selection", EventClassifier, ("nu_logit",), filtered=True, stops_as=Status.rejected, names_candidates=True
)
STAGE_KINDS[RECONSTRUCTION] = StageKind("reconstruction", Reconstructor, OUTPUTS, filtered=True)
STAGE_KINDS.seal()


def in_cascade_order(names: Iterable[str]) -> list[str]:
    """Sort the names of stages. One that is not registered is an error that says so."""
    kinds = {name: STAGE_KINDS[name] for name in names}
    return [name for name in STAGE_KINDS if name in kinds]
