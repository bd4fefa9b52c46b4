"""What all tasks that run a Baikal-GVD model have in common: loading it once, and sharing out the devices."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import torch

from gvdnn.core.devices import find_device
from gvdnn.core.errors import UserError
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.scoring.scorer import PartType, TableMaker

WORKERS_PER_GPU = 4  # one core reads and prepares events more slowly than a GPU is expected to score them
NETWORKS = threading.Lock()  # tasks in threads take turns at the networks, which use all cores and set torch's threads


@dataclass(frozen=True)
class CascadeTasks(TableMaker[PartType]):
    model: Path
    model_identity: str
    device: str

    @property
    def identity(self) -> str:
        return self.model_identity

    @property
    def tasks_at_once(self) -> int:
        return 2

    def pipeline(self, device: str, allow_unfamiliar: bool) -> Pipeline:
        with NETWORKS:
            return _load(self.model, self.identity, device, allow_unfamiliar)

    def n_local_workers(self, n_cores: int) -> int:
        n_gpus = len(self.gpus())
        return n_gpus * min(WORKERS_PER_GPU, max(n_cores // n_gpus, 1)) if n_gpus else n_cores

    def on_worker(self, number: int) -> Self:
        gpus = self.gpus()
        return replace(self, device=gpus[number % len(gpus)]) if gpus else self

    def gpus(self) -> list[str]:
        """Return the GPUs of this machine that the setting `device` stands for."""
        if find_device(self.device).type == "cpu":
            return []
        return [self.device] if ":" in self.device else [f"cuda:{n}" for n in range(torch.cuda.device_count())]


@lru_cache(maxsize=2)
def _load(model: Path, identity: str, device: str, allow_unfamiliar: bool) -> Pipeline:
    pipeline = Pipeline.load(model, device, allow_unfamiliar)
    if pipeline.identity != identity:
        raise UserError(f"{model}: the model changed while it was in use")
    return pipeline
