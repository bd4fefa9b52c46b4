"""All that a user's own loss, embedding, hit feature or stage needs. docs/extending.md explains it."""

from gvdnn.events.keys import Split
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.embeddings import EMBEDDINGS, HIT_FEATURES, Embedding, Tokens
from gvdnn.networks.encoder import Encoded
from gvdnn.networks.losses import LOSSES
from gvdnn.networks.models import EventClassifier, Network, Output
from gvdnn.networks.ragged import Ragged
from gvdnn.pipeline.card import NO_THRESHOLD, Threshold
from gvdnn.pipeline.kinds import STAGE_KINDS, StageKind
from gvdnn.pipeline.status import Status
from gvdnn.training.assessment import Assessment, Measurement
from gvdnn.training.batches import Batch
from gvdnn.training.settings import StageSettings
from gvdnn.training.splits import Samples
from gvdnn.training.stages import EasSuppression, NoiseFilter, NuSelection
from gvdnn.training.stages.base import StageModule

__all__ = [
    "EMBEDDINGS",
    "HIT_FEATURES",
    "LOSSES",
    "NO_THRESHOLD",
    "STAGE_KINDS",
    "Architecture",
    "Assessment",
    "Batch",
    "EasSuppression",
    "Embedding",
    "Encoded",
    "EventClassifier",
    "Measurement",
    "Network",
    "NoiseFilter",
    "NuSelection",
    "Output",
    "Ragged",
    "Samples",
    "Split",
    "StageKind",
    "StageModule",
    "StageSettings",
    "Status",
    "Threshold",
    "Tokens",
]
