"""The place of this process among those that work side by side. Of one training, only the first speaks and writes."""

import os
from contextvars import ContextVar

sweep_job: ContextVar[int] = ContextVar("sweep_job", default=0)  # its number in the sweep


def is_distributed() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ  # torchrun sets it, with the rank; a bare RANK may be anybody's


def is_first() -> bool:
    return not is_distributed() or os.environ["RANK"] == "0"


def count() -> int:
    """Return the number of processes that train one model together."""
    return int(os.environ["WORLD_SIZE"]) if is_distributed() else 1


def place_on_machine() -> int:
    """Return a number that differs between the ranks of a training, and between the jobs of a sweep."""
    return int(os.environ["LOCAL_RANK"]) if is_distributed() else sweep_job.get()
