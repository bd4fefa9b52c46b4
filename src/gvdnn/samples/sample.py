"""The one way to open a sample, from the user's files or from the simulator, with its checks and its account."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from gvdnn.core.console import progress
from gvdnn.core.errors import UserError
from gvdnn.events.keys import content_key
from gvdnn.events.table import Array, Events
from gvdnn.io.part import EVERYTHING, Part
from gvdnn.samples.checks import ClassCheck, weights_of
from gvdnn.samples.classes import CLASSES
from gvdnn.samples.drawing import Draw, draw_from, is_drawn
from gvdnn.samples.seen import KeySet, Seen
from gvdnn.samples.settings import Sampling
from gvdnn.samples.simulated import cached, identity_of

SIMULATOR = "simulator"  # the source of events that come from no file
PEEK_ENTRIES = 16  # at the start of a part; they tell its run


@dataclass
class Account:
    """What became of a sample's events. Each counts under the first reason for which it was left out."""

    sources: list[str]
    simulated: bool
    read: int = 0  # all that the sources hold, also in blocks that were not drawn and so not opened
    excluded: int = 0
    not_drawn: int = 0
    repeated: int = 0  # the very same event came before
    seen: int = 0
    evaluated: int = 0  # those that were given out
    repaired_hits: int = 0


class Sample:
    """A class of labelled events, the measured events, or any other named set. Nothing is read until `events`."""

    def __init__(
        self, name: str, settings: Sampling, parts: list[Part], size: int, truth: bool = False, keep: bool = True
    ) -> None:
        """Without `parts`, the simulator makes the events; `truth` then reveals that of pseudo-data.

        It puts them into the cache if they are to `keep`.
        """
        self.name, self.parts, self.size = name, parts, size
        self._settings, self._reader, self._truth = settings, settings.reader(), truth
        self._keep = keep
        self.seeds = {part.seed for part in parts if part.seed is not None} if parts else {settings.seed}
        self.matched_exclusions: set[str] = set()
        simulated = not parts or any(part.simulated for part in parts)
        self.account = Account([part.name for part in parts] or [SIMULATOR], simulated)

    @classmethod
    def open(cls, name: str, settings: Sampling, truth: bool = False) -> Self:
        """Find the sample that `data.<name>` and `data.events.<name>` describe. Without the latter, all is read."""
        data = settings.data
        if not (size := data.events.get(name, len(EVERYTHING))):
            raise UserError(f"data.events.{name}=0 leaves the sample {name} with no events")
        if not (data.simulated or data.files(name)):
            raise UserError(f"data.{name}= is required")
        return cls(name, settings, settings.reader().parts(data.files(name)) if data.files(name) else [], size, truth)

    @property
    def description(self) -> list[object]:
        """All that decides which events it gives."""
        settings, reading = self._settings, self._reader.description
        if self.parts:
            return [self.name, self.size, reading, [(part.identity, part.stamp()) for part in self.parts]]
        simulator = identity_of(self.name, self._reader.known_detector(), settings.simulation)
        return [self.name, self.size, reading["exclude"], settings.seed, simulator]

    def events(self, seen: Seen | None = None, all_weights: bool = False, needs_truth: bool = True) -> Iterator[Events]:
        """Yield chunks of prepared events, without the excluded, the repeated and those in `seen`.

        They have the row column `weight`. It is 1 unless the class is `weighted`, or is any class and `all_weights`
        is set. A class must have the truth of its hits unless `needs_truth` is off.
        """
        account, event_class, given, has_weight = self.account, CLASSES.get(self.name), KeySet(), False
        check = ClassCheck(self.name, needs_truth) if event_class else None
        draw = draw_from(self.parts, self.size)
        account.read = account.not_drawn = draw.n_skipped
        for events in filter(len, self._from_files(draw) if self.parts else self._simulated()):
            source = events.rows.source[0] if "source" in events.rows else SIMULATOR
            account.read += len(events)
            if check:
                check.add(events, source)
            events = self._without(events, events.rows.get("excluded", np.zeros(len(events), bool)), "excluded")
            events = self._without(events, ~is_drawn(events.rows.key, draw.fraction), "not_drawn")
            if self.parts:
                events = self._without(events, ~given.add(content_key(events)) & (events.n_hits > 0), "repeated")
            if seen:
                events = self._without(events, seen.among(events, self.seeds), "seen")
            weighted = event_class and (event_class.weighted or all_weights)
            weight = weights_of(events, source) if weighted else np.ones(len(events), np.float32)
            has_weight |= bool(weight.any())
            account.evaluated += len(events)
            account.repaired_hits += int(events.rows.n_dropped.sum() + events.rows.n_capped.sum())
            if len(events):
                yield events.with_rows(weight=weight)
        if check:
            check.finish(account.sources[0])
        if account.evaluated and not has_weight:
            raise UserError(f"{account.sources[0]}: every event of data.{self.name} has a weight of 0")

    def _from_files(self, draw: Draw) -> Iterator[Events]:
        reader, matched = self._reader, self.matched_exclusions
        with progress(f"reading {self.name}", draw.n_entries) as bar:
            for part, span in draw.blocks:
                for events in reader.chunks(part, span, matched=matched):
                    yield events
                    bar.update(len(events))
        if draw.n_skipped and (reader.exclusions.runs or reader.exclusions.channels):
            for part in self.parts:  # an excluded run may be one that was not drawn
                next(reader.chunks(part, range(PEEK_ENTRIES), strict=False, matched=matched), None)

    def _simulated(self) -> Iterator[Events]:
        settings, detector = self._settings, self._reader.known_detector()
        with settings.open_cache() as cache:
            yield from cached(
                self.name, self.size, settings.seed, detector, settings.simulation, cache, self._truth, self._keep
            )

    def _without(self, events: Events, left_out: Array, reason: str) -> Events:
        setattr(self.account, reason, getattr(self.account, reason) + int(left_out.sum()))
        return events.take(~left_out) if left_out.any() else events


def open_samples(names: Iterable[str], settings: Sampling, truth: bool = False) -> dict[str, Sample]:
    """Open the samples of one job, and refuse what can be told without reading them."""
    samples = {name: Sample.open(name, settings, truth) for name in names}
    owners: dict[str, str] = {}
    for name in filter(CLASSES.__contains__, samples):
        for part in samples[name].parts:
            if owners.setdefault(part.identity, name) != name:
                raise UserError(f"{part.name}: is in both data.{owners[part.identity]} and data.{name}")
    settings.reader().refuse_unmatchable([part for sample in samples.values() for part in sample.parts])
    return samples


def refuse_unmatched_exclusions(samples: Iterable[Sample], settings: Sampling) -> None:
    """Call this once all samples have been read: an exclusion that has met no event is a mistake."""
    settings.exclude.refuse_unmatched(set().union(*(sample.matched_exclusions for sample in samples)))
