"""Batches, each a pure function of the seed, its number and the rank."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gvdnn.events.table import FEATURES, Array, Columns, Events
from gvdnn.networks.ragged import Ragged, upload
from gvdnn.samples.classes import FLASH
from gvdnn.training.settings import Augmentation
from gvdnn.training.splits import TRUTH

FAINT_BELOW = 6  # true signal hits


class Batch(NamedTuple):
    events: Ragged  # the labelled events, and after them the domain events
    neutrino: Tensor  # (labelled events,)
    eas: Tensor  # (labelled events,)
    flash: Tensor  # (labelled events,)
    n_true_hits: Tensor  # (labelled events,)
    truth: dict[str, Tensor]  # (labelled events,) by the names in `TRUTH`; NaN where the source has none
    weight: Tensor  # (labelled events,) in the loss
    hit_weight: Tensor  # (labelled hits,) their events'
    signal: Tensor  # (labelled hits,)
    t_res: Tensor  # (labelled hits,) ns; NaN where the source has none
    measured: Tensor  # (domain events,) False for Monte Carlo

    def to(self, device: torch.device) -> Self:
        """Lightning calls this. The host does not wait for the copies."""
        tensors = {name: upload(value, device) for name, value in self._asdict().items() if isinstance(value, Tensor)}
        truth = {name: upload(value, device) for name, value in self.truth.items()}
        return type(self)(self.events.to(device), **tensors, truth=truth)


def as_batch(labelled: Events) -> Batch:
    columns = labelled.rows.only(*Batch._fields) | labelled.hits.only(*Batch._fields)
    columns["hit_weight"] = labelled.per_hit(labelled.rows.weight)
    tensors = {name: torch.from_numpy(column) for name, column in columns.items()}
    truth = {name: torch.from_numpy(labelled.rows[name]) for name in TRUTH}
    return Batch(Ragged.of(labelled), **tensors, truth=truth, measured=torch.zeros(0, dtype=torch.bool))


class Draw(NamedTuple):
    """One sample's part of each batch: the next `size` events in `order`, which starts over at its end."""

    name: str
    events: Events
    order: Array
    size: int
    mean_weight: float | None  # if weights enter the loss; each class then keeps its share of it

    def at(self, turn: int) -> Events:
        events = self.events.take(self.order[(turn * self.size + np.arange(self.size)) % max(len(self.order), 1)])
        weight = events.rows.weight / self.mean_weight if self.mean_weight else np.ones(self.size, np.float32)
        return events.with_rows(weight=weight, flash=np.full(len(events), self.name == FLASH))


def shares(mixture: Mapping[str, float], size: int) -> list[int]:
    """Return whole numbers in the mixture's proportions, which add up to `size`."""
    edges = np.round(size * np.cumsum([0, *mixture.values()]) / sum(mixture.values()))
    return list(map(int, np.diff(edges)))


class Batches:
    def __init__(
        self,
        labelled: list[Draw],
        simulated: list[Draw],
        measured: list[Draw],
        augmentation: Augmentation,
        seed: int,
        rank: int,
        n_ranks: int,
    ) -> None:
        self.seed, self.rank, self.n_ranks = seed, rank, n_ranks
        self.labelled, self.domain, self.augmentation = labelled, simulated + measured, augmentation
        sizes = [sum(draw.size for draw in draws) for draws in (simulated, measured)]
        self.measured = torch.from_numpy(np.repeat([False, True], sizes))

    def __getitem__(self, number: int) -> Batch:
        turn = number * self.n_ranks + self.rank
        random = np.random.default_rng([self.seed, number, self.rank])
        labelled = Events.concatenate([draw.at(turn) for draw in self.labelled])
        # Measured events are nearly all down-going. Flipped at random, direction cannot give their domain away.
        domain = [augment(flip_z(draw.at(turn), random), self.augmentation, random) for draw in self.domain]
        labelled = augment(labelled, self.augmentation, random)
        return as_batch(labelled)._replace(
            events=Ragged.of(Events.concatenate([labelled, *domain])), measured=self.measured
        )


def flip_z(events: Events, random: np.random.Generator) -> Events:
    """Turn half of the events upside down, with their true zenith."""
    sign = random.choice(np.array([-1, 1], np.float32), len(events))
    if "zenith" in events.rows:
        events = events.with_rows(zenith=90 + sign * (events.rows.zenith - 90))
    return events.with_hits(z=events.hits.z * events.per_hit(sign))


def augment(events: Events, augmentation: Augmentation, random: np.random.Generator) -> Events:
    """Rotate each event about the vertical, with its true azimuth, and add Gaussian noise to its hits."""
    hits = Columns(events.hits)
    if augmentation.rotate:
        angle = 2 * np.pi * random.random(len(events), np.float32)
        cos, sin = events.per_hit(np.cos(angle)), events.per_hit(np.sin(angle))
        hits.update(x=cos * hits.x - sin * hits.y, y=sin * hits.x + cos * hits.y)
        if "azimuth" in events.rows:
            events = events.with_rows(azimuth=(events.rows.azimuth + np.degrees(angle)) % 360)
    for name, sigma in zip(FEATURES, augmentation.sigma, strict=True):
        if sigma:
            hits[name] = hits[name] + sigma * random.standard_normal(len(hits.t), np.float32)
    hits["q"] = np.maximum(hits.q, 0)
    # Complex numbers sort by their real part first. They are nearly in order, so this is far quicker than lexsort.
    order = np.argsort(events.per_hit(np.arange(len(events))) + 1j * hits.t, kind="stable")
    return Events(events.offsets, hits.take(order), events.rows)
