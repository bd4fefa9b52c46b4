"""A stage's samples, as Lightning takes them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from gvdnn.events.keys import Split
from gvdnn.events.table import Array, Events
from gvdnn.runs.errors import UserError
from gvdnn.training.batches import Batch, Batches, Draw, flip_z, shares
from gvdnn.training.samples import Samples
from gvdnn.training.settings import Recipe, StageSettings

VALIDATION_BATCH = 1024
FAINT_BELOW = 6  # true signal hits


class StageData(LightningDataModule):
    """Every step mixes labelled Monte Carlo and, if there are measured events, as many of those as of DA-MC."""

    def __init__(
        self, samples: Samples, settings: StageSettings, recipe: Recipe, steps: int, validation_events: int, seed: int
    ) -> None:
        super().__init__()
        self.samples, self.augmentation, self.steps, self.seed = samples, settings.augmentation, steps, seed
        self.da_mixture = settings.da.mixture
        self.faint_share = recipe.faint_share
        self.random = np.random.default_rng(seed)
        self.labelled = self._draws(settings.mixture, recipe.batch_size, Split.TRAIN)
        self.simulated, self.measured = [], []
        if "exp" in samples:
            self.simulated = self._draws(settings.da.mixture, recipe.domain_batch_size, Split.TRAIN, domain=True)
            self.measured = self._draws({"exp": 1}, recipe.domain_batch_size, Split.TRAIN, domain=True)
        available = sum(len(samples[name].splits[Split.VALIDATION]) for name in settings.mixture)
        self.validation = self._draws(settings.mixture, min(VALIDATION_BATCH, max(available, 4)), Split.VALIDATION)
        self.validation_steps = -(-min(validation_events, available) // VALIDATION_BATCH)

    def _draws(self, mixture: Mapping[Any, float], size: int, split: Split, domain: bool = False) -> list[Draw]:
        draws = []
        for name, share in zip(mixture, shares(mixture, size), strict=True):
            events = self.samples[name].splits[split]
            eligible = np.flatnonzero(events.rows.in_domain) if domain else self._thinned(events)
            if not len(eligible):
                raise UserError(
                    f"{self.samples[name].sources[0]}: no event of {name} passes the cut of domain adaptation; "
                    "lower da.min_clustered_hits, or train without adaptation by data.events.exp=0"
                )
            draws.append(Draw(events, self.random.permutation(eligible), share))
        return draws

    def _thinned(self, events: Events) -> Array:
        """All bright events, and a share of the faint ones, which are most of the triggers and teach little."""
        faint = events.rows.n_true_hits < FAINT_BELOW
        some = self.random.permutation(np.flatnonzero(faint))[: math.ceil(self.faint_share * faint.sum())]
        return np.concatenate([np.flatnonzero(~faint), some])

    def domain_validation(self) -> tuple[Events, Array]:
        """Validation events of both domains, cut and flipped as in training, and which of them are measured."""
        sides = []
        mixtures: list[Mapping[Any, float]] = [self.da_mixture, {"exp": 1}]
        for mixture in mixtures:
            pools = [self.samples[name].splits[Split.VALIDATION] for name in mixture]
            sizes = shares(mixture, VALIDATION_BATCH)
            drawn = [pool.take(np.flatnonzero(pool.rows.in_domain)[:n]) for pool, n in zip(pools, sizes, strict=True)]
            sides.append(Events.concatenate(drawn))
        events = flip_z(Events.concatenate(sides), np.random.default_rng(self.seed))
        return events, np.repeat([False, True], list(map(len, sides)))

    def batches(self, rank: int = 0, n_ranks: int = 1) -> Batches:
        return Batches(
            self.steps, self.labelled, self.simulated, self.measured, self.augmentation, self.seed, rank, n_ranks
        )

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer
        return DataLoader(self.batches(self.trainer.global_rank, self.trainer.world_size), batch_size=None)

    def val_dataloader(self) -> DataLoader[Batch]:
        batches = Batches(self.validation_steps, self.validation, [], [], None, self.seed, rank=0, n_ranks=1)
        return DataLoader(batches, batch_size=None)
