"""A stage's samples, as Lightning takes them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np
from lightning import LightningDataModule, Trainer
from torch.utils.data import DataLoader, Dataset

from gvdnn.core.errors import UserError
from gvdnn.core.threads import in_threads
from gvdnn.events.keys import Split
from gvdnn.events.table import Array, Events
from gvdnn.samples.classes import MAY_BE_EMPTY, MEASURED, MINED
from gvdnn.training.batches import FAINT_BELOW, Batch, Batches, Draw, as_batch, flip_z, shares
from gvdnn.training.settings import Recipe, StageSettings
from gvdnn.training.splits import Samples

VALIDATION_BATCH = 1024
GPU_BATCH_THREADS = 4  # they make the next batches while a step runs; on a CPU, one does
BLOCK_EVENTS, WINDOW_BLOCKS = 256, 256  # a window is about 150 MB


class StageData(LightningDataModule):
    """Every step mixes labelled Monte Carlo and, if there are measured events, as many of those as of DA-MC."""

    def __init__(
        self, samples: Samples, settings: StageSettings, recipe: Recipe, validation_events: int, seed: int
    ) -> None:
        super().__init__()
        self.samples, self.settings, self.recipe, self.seed = samples, settings, recipe, seed
        self.random = np.random.default_rng(seed)
        mined = {name: settings.mining.share for name in MINED if name in samples and settings.mining}
        self.labelled = self._draws(settings.mixture | mined, recipe.batch_size, Split.TRAIN)
        self.simulated, self.measured = [], []
        if MEASURED in samples:
            self.simulated = self._draws(settings.da.mixture, recipe.domain_batch_size, Split.TRAIN, domain=True)
            self.measured = self._draws({MEASURED: 1}, recipe.domain_batch_size, Split.TRAIN, domain=True)
            if lacking := [draw.name for draw in (*self.simulated, *self.measured) if not len(draw.order)]:
                raise UserError(
                    f"no event of {lacking[0]} passes the cut of domain adaptation; "
                    "lower da.min_clustered_hits, or train without adaptation by data.events.exp=0"
                )
        self.validation = _once(self._draws(settings.mixture, validation_events, Split.VALIDATION))

    def _draws(self, mixture: Mapping[Any, float], size: int, split: Split, domain: bool = False) -> list[Draw]:
        emptied = [name for name in MAY_BE_EMPTY if name in mixture and not len(self.samples[name].events[split])]
        mixture, draws = {name: share for name, share in mixture.items() if name not in emptied}, []
        for name, share in zip(mixture, shares(mixture, size), strict=True):
            events = self.samples[name].events[split]
            order = self._shuffled(np.flatnonzero(events.rows.in_domain) if domain else self._thinned(events))
            mean_weight = float(events.rows.weight[order].mean()) if self.settings.weighted and not domain else None
            draws.append(Draw(name, events, order, share, mean_weight))
        return draws

    def _shuffled(self, rows: Array) -> Array:
        """Blocks of neighbours in random order, mixed a window of them at a time: a disk then reads each block once."""
        blocks = rows // BLOCK_EVENTS
        window = self.random.permutation(int(blocks.max(initial=0)) + 1)[blocks] // WINDOW_BLOCKS
        return rows.take(np.argsort(window + self.random.random(len(rows))))

    def _thinned(self, events: Events) -> Array:
        """Return all bright events, and a share of the faint ones, which are most of the triggers and teach little."""
        faint = events.rows.n_true_hits < FAINT_BELOW
        some = self.random.permutation(np.flatnonzero(faint))[: math.ceil(self.recipe.faint_share * faint.sum())]
        return np.concatenate([np.flatnonzero(~faint), some])

    def domain_validation(self) -> tuple[Events, Array]:
        """Return validation events of both domains, cut and flipped as in training, and which of them are measured."""
        mixtures: list[Mapping[Any, float]] = [self.settings.da.mixture, {MEASURED: 1}]
        sides = [_once(self._draws(mixture, VALIDATION_BATCH, Split.VALIDATION, domain=True)) for mixture in mixtures]
        return flip_z(Events.concatenate(sides), self.random), np.repeat([False, True], list(map(len, sides)))

    def batches(self, rank: int = 0, n_ranks: int = 1) -> Batches:
        augmentation = self.settings.augmentation
        return Batches(self.labelled, self.simulated, self.measured, augmentation, self.seed, rank, n_ranks)

    def train_dataloader(self) -> "FromStep":
        trainer = self.trainer
        assert trainer
        return FromStep(self.batches(trainer.global_rank, trainer.world_size), trainer)

    def val_dataloader(self) -> DataLoader[Batch]:
        """Each event goes to one rank, once, and every rank has as many batches, or they would wait for each other."""
        assert self.trainer
        rank, n_ranks = self.trainer.global_rank, self.trainer.world_size
        if len(self.validation) < n_ranks:
            raise UserError(f"{len(self.validation)} validation events are too few for {n_ranks} processes")
        n_batches = n_ranks * math.ceil(len(self.validation) / (n_ranks * VALIDATION_BATCH))
        rows = np.arange(len(self.validation))
        batches = [as_batch(self.validation.take(rows[first::n_batches])) for first in range(rank, n_batches, n_ranks)]
        return DataLoader(cast(Dataset[Batch], batches), batch_size=None)


class FromStep:
    """A stage's batches from the step at which its trainer stands. A plain loader would start over on resuming."""

    def __init__(self, batches: Batches, trainer: Trainer) -> None:
        self.batches, self.trainer = batches, trainer

    def __len__(self) -> int:
        return self.trainer.max_steps * self.trainer.accumulate_grad_batches

    def __iter__(self) -> Iterator[Batch]:
        numbers = range(self.trainer.global_step * self.trainer.accumulate_grad_batches, len(self))
        threads = 1 if self.trainer.strategy.root_device.type == "cpu" else GPU_BATCH_THREADS
        return in_threads(self.batches.__getitem__, numbers, threads)


def _once(draws: list[Draw]) -> Events:
    """Return each draw's first batch, without repeating an event where a class has too few."""
    return Events.concatenate([draw._replace(size=min(draw.size, len(draw.order))).at(0) for draw in draws])
