"""The events to evaluate on, as streams, less all that a model has seen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from gvdnn.core.errors import UserError
from gvdnn.evaluation.settings import Evaluation
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Array, Events
from gvdnn.io.part import EVERYTHING, Part
from gvdnn.io.reading import Reader
from gvdnn.pipeline.stage import Stage
from gvdnn.samples.old import cached
from gvdnn.samples.settings import SampleName, is_drawn, require_truth, sampling_fraction, weights_of
from gvdnn.simulation.samples import simulate

NEUTRINOS = ("nu_atm", "nu_cosm")
CLASSES = ("eas", *NEUTRINOS)
PSEUDO_NEUTRINOS = {"noise_share": 0, "nu_atm_share": 0.8, "nu_cosm_share": 0.2}  # few nu_atm pass a selection


class Seen:
    """The events that shaped any of the stages. Keys come from an event's content, so files may have moved since."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._unlisted_seeds = {stage.card.trained_on.unlisted_seed for stage in stages} - {None}
        self._listed = all(stage.seen is not None for stage in stages)
        self._keys = [stage.seen for stage in stages if stage.seen is not None and len(stage.seen)]

    def are_known(self, sample: "Sample") -> bool:
        return self._listed and not self._unlisted_seeds & sample.seeds

    def among(self, keys: Array, sample: "Sample") -> Array:
        """Where a stage has no record of its events, it may have seen any outside the test split."""
        seen = np.zeros(len(keys), bool) if self.are_known(sample) else split_of(keys) != Split.TEST
        for recorded in self._keys:
            seen |= recorded.take(np.searchsorted(recorded, keys), mode="clip") == keys
        return np.asarray(seen)


@dataclass
class Account:
    """What became of a sample's events."""

    sources: list[str]
    simulated: bool
    read: int = 0
    excluded: int = 0
    not_drawn: int = 0
    seen: int = 0
    evaluated: int = 0
    repaired_hits: int = 0


@dataclass
class Sample:
    name: str
    chunks: Iterable[Events] = field(repr=False)
    account: Account
    share: float = 1.0  # to draw
    seeds: frozenset[int | None] = frozenset()  # of the simulator, if it made the events

    def events(self, seen: Seen, neutrino_weights: bool) -> Iterator[Events]:
        """With the row column `weight`."""
        account, has_signal, has_weight = self.account, False, False
        for events in self.chunks:
            rows, kept = events.rows, np.ones(len(events), bool)
            reasons = {
                "excluded": rows.get("excluded", ~kept),
                "not_drawn": ~is_drawn(rows.key, self.share),
                "seen": ~kept if self.name == "known" else seen.among(rows.key, self),  # no label of theirs was learnt
            }
            for reason, left_out in reasons.items():
                setattr(account, reason, getattr(account, reason) + int(np.sum(kept & left_out)))
                kept &= ~left_out
            account.read += len(events)
            account.evaluated += int(kept.sum())
            account.repaired_hits += int(rows.n_dropped[kept].sum() + rows.n_capped[kept].sum())
            if self.name in CLASSES and len(events):
                self._refuse_other_class(events)
                has_signal |= bool(events.hits.signal.any())
            if kept.any():
                weighted = self.name == "eas" or (self.name in NEUTRINOS and neutrino_weights)
                events = events.with_rows(weight=weights_of(events) if weighted else np.ones(len(events), np.float32))
                has_weight |= bool(events.rows.weight[kept].any())
                yield events if kept.all() else events.take(kept)
        if account.evaluated and not has_weight:
            raise UserError(f"{account.sources[0]}: every event of data.{self.name} has a weight of 0")
        if self.name in CLASSES and account.read and not has_signal:
            raise UserError(f"{account.sources[0]}: no hit is marked as signal, so it cannot be data.{self.name}")

    def _refuse_other_class(self, events: Events) -> None:
        """A single neutrino among the EAS would be the whole of their tail."""
        require_truth(events, cast(SampleName, self.name))
        if self.name == "eas" and "zenith" in events.rows and (events.rows.zenith < 90).any():
            raise UserError(f"{events.rows.source[0]}: holds up-going events, so it cannot be data.eas")


def samples_of(evaluation: Evaluation, reader: Reader) -> list[Sample]:
    """Nothing is simulated or streamed yet, but a missing file is found out."""
    data, samples = evaluation.data, []
    for name, size in data.events.items():
        if size and data.simulated:
            samples.append(_from_simulator(name, size, evaluation, reader))
        elif size and (files := getattr(data, name)):
            samples.append(_from_files(name, reader.parts(files), reader, size))
    if data.simulated and data.has_measured and (size := evaluation.pseudo_neutrinos):
        samples.append(_from_simulator("pseudo_neutrinos", size, evaluation, reader))
    if data.known:
        samples.append(_from_files("known", reader.parts(data.known), reader, len(EVERYTHING)))
    if not samples:
        raise UserError("there are no events to evaluate on: give data.eas, data.nu_atm, data.nu_cosm or data.exp")
    if missing := evaluation.exposure.triggers.keys() - {sample.name for sample in samples}:
        raise UserError(f"exposure.rates_hz.{min(missing)} is given, and data.{min(missing)} is not")
    owners: dict[str, str] = {}
    for sample in (sample for sample in samples if sample.name in CLASSES and not data.simulated):
        for source in sample.account.sources:
            if owners.setdefault(source, sample.name) != sample.name:
                raise UserError(f"{source}: is in both data.{owners[source]} and data.{sample.name}")
    return samples


def _from_simulator(name: str, size: int, evaluation: Evaluation, reader: Reader) -> Sample:
    simulation, detector = evaluation.simulation, reader.known_detector()
    if name == "pseudo_neutrinos":
        simulation = simulation.model_copy(update={"exp": simulation.exp.model_copy(update=PSEUDO_NEUTRINOS)})
    if name in CLASSES:
        chunks = cached(name, size, evaluation.seed, detector, simulation, evaluation.cache)
    else:
        chunks = simulate("exp", size, evaluation.seed, detector, simulation, truth=True)
    return Sample(name, chunks, Account(["simulator"], True), seeds=frozenset([evaluation.seed]))


def _from_files(name: str, parts: list[Part], reader: Reader, limit: int) -> Sample:
    account = Account([part.name for part in parts], any(part.simulated for part in parts))
    chunks, seeds = reader.stream(parts, f"evaluating {name}"), frozenset(part.seed for part in parts)
    return Sample(name, chunks, account, sampling_fraction(parts, limit), seeds)
