"""The events that a run learns from, read once and split by their keys."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from gvdnn.events.keys import Split, split_of
from gvdnn.events.selection import count_clustered
from gvdnn.events.table import FEATURES, Array, Events
from gvdnn.io.part import CHUNK_EVENTS
from gvdnn.io.samples import SampleName, lots_of, require_truth, weights_of
from gvdnn.networks.models import Network
from gvdnn.pipeline.cascade import MAX_HITS
from gvdnn.pipeline.stage import Stage, passes, score
from gvdnn.runs.console import progress, say
from gvdnn.runs.errors import UserError
from gvdnn.simulation.cache import cached
from gvdnn.training.settings import Training

MAX_TRAINING_HITS = 1024  # the backward pass keeps every pair of hits in every layer


@dataclass(frozen=True)
class Sample:
    """One class of events, or the measured ones.

    Labelled events have the hit columns `signal` and `t_res`, and the row columns `neutrino`, `n_true_hits` and
    `weight`. All have `in_domain`: they pass the label-free cut of domain adaptation.
    """

    splits: Mapping[Split, Events]
    trigger_weights: Mapping[Split, Array]  # of all events, before any noise filter; `trigger` indexes them
    seen: Array  # the keys of its training and validation events, also before any noise filter
    sources: list[str]
    simulated: bool

    @property
    def description(self) -> dict[str, object]:
        return {"sources": self.sources} | {split.name.lower(): len(events) for split, events in self.splits.items()}

    def behind(self, noise_filter: Stage, min_hits: int, name: str) -> Self:
        """The hits that the noise filter keeps, in the events that keep enough."""
        splits = {}
        for split, events in self.splits.items():
            logits = scores_of(noise_filter.network, events, f"noise filter on {name}, {split.name.lower()}")[:, 0]
            kept = events.keep_hits(passes(logits, noise_filter.card.threshold.logit))
            splits[split] = kept.take(kept.n_hits >= min_hits)
        return replace(self, splits=splits)


Samples = Mapping[SampleName, Sample]


def scores_of(network: Network, events: Events, description: str) -> Array:
    """`score`, with a progress bar."""
    scores = []
    with progress(description, len(events), leave=False, delay=1) as bar:
        for chunk in np.array_split(np.arange(len(events)), len(events) // CHUNK_EVENTS + 1):
            scores.append(score(network, events.take(chunk)))
            bar.update(len(chunk))
    return np.concatenate(scores)


def load_samples(names: Iterable[SampleName], training: Training) -> Samples:
    """The named classes, and the measured events if there are any."""
    data, reader = training.data, training.reader()
    wanted = list(names)
    if data.has_measured:
        wanted.append("exp")
    for name in wanted:
        if not data.simulated and not getattr(data, name):
            raise UserError(f"data.{name}= is required: the stage's mixture includes that class")
        if not data.events[name]:
            raise UserError(f"data.events.{name}=0 leaves the class {name} with no events")
    parts = {} if data.simulated else {name: reader.parts(getattr(data, name)) for name in wanted}

    samples = {}
    for name in wanted:
        if data.simulated:
            cache = training.cache.expanduser()
            chunks = cached(name, data.events[name], training.seed, reader.known_detector(), training.simulation, cache)
            sources, simulated = ["simulator"], True
        else:
            chunks = drawn(reader.stream(parts[name], f"reading {name}"), data.events[name], name)
            sources, simulated = [part.name for part in parts[name]], any(part.simulated for part in parts[name])
        splits = _split(_usable(chunks, name, training), name, sources)
        splits = {split: events.with_rows(trigger=np.arange(len(events))) for split, events in splits.items()}
        seen = np.concatenate([splits[Split.TRAIN].rows.key, splits[Split.VALIDATION].rows.key])
        samples[name] = Sample(
            splits, {split: events.rows.weight for split, events in splits.items()}, seen, sources, simulated
        )
    _refuse_overlap(samples)
    return samples


def drawn(chunks: Iterable[Events], limit: int, name: str) -> Iterator[Events]:
    """About `limit` events, evenly from all files and all through each: those whose keys hash lowest."""

    def thinned(kept: list[Events]) -> tuple[list[Events], np.uint64]:
        highest = np.partition(np.concatenate([lots_of(events.rows.key) for events in kept]), limit - 1)[limit - 1]
        return [events.take(lots_of(events.rows.key) <= highest) for events in kept], highest

    kept: list[Events] = []
    n_read, n_kept, highest = 0, 0, ~np.uint64(0)
    for events in chunks:
        kept.append(events.take(lots_of(events.rows.key) <= highest))
        n_read, n_kept = n_read + len(events), n_kept + len(kept[-1])
        if n_kept > 1.25 * limit:
            (kept, highest), n_kept = thinned(kept), limit
    if n_read > limit:
        kept, _ = thinned(kept)
        say(f"{name}: drew {sum(map(len, kept)):,} of {n_read:,} events, as data.events.{name} asks.")
    while kept:
        if len(events := kept.pop(0)):
            yield events


def _usable(chunks: Iterable[Events], name: SampleName, training: Training) -> Iterator[Events]:
    """The events that a network can take, with the columns of a `Sample` and no others."""
    n_excluded = n_empty = n_long = n_repaired = 0
    for events in chunks:
        if "excluded" in events.rows:
            n_excluded += events.rows.excluded.sum()
            events = events.take(~events.rows.excluded)
        limit = np.where(split_of(events.rows.key) == Split.TRAIN, MAX_TRAINING_HITS, MAX_HITS)
        empty, long = events.n_hits == 0, events.n_hits > limit
        n_empty, n_long = n_empty + empty.sum(), n_long + long.sum()
        n_repaired += events.rows.n_dropped.sum() + events.rows.n_capped.sum()
        bare = Events(events.offsets, events.hits.only(*FEATURES, "string"), events.rows.only("key"))
        bare = bare.with_rows(
            in_domain=count_clustered(events) >= training.da.min_clustered_hits,
            weight=np.ones(len(events), np.float32),
        )
        yield (bare if name == "exp" else _labelled(bare, events, name)).take(~(empty | long))
    if n_excluded:
        say(f"{name}: left out the {n_excluded:,} events of excluded runs.")
    if n_empty or n_long:
        say(f"{name}: left out {n_empty:,} empty events, and {n_long:,} with over {MAX_TRAINING_HITS:,} hits.")
    if n_repaired:
        say(f"{name}: {n_repaired:,} hits were masked or impossible and dropped, or had their charge capped.")


def _labelled(bare: Events, events: Events, name: SampleName) -> Events:
    require_truth(events, name)
    if name == "eas":  # neutrino weights turn a generated spectrum into a flux, and would let a few events decide
        bare = bare.with_rows(weight=weights_of(events))
    signal = events.hits.signal
    t_res = events.hits.get("t_res", np.full(len(signal), np.nan)).astype(np.float32)
    return bare.with_hits(signal=signal, t_res=t_res).with_rows(
        neutrino=np.full(len(events), name != "eas"),
        n_true_hits=events.count(signal).astype(np.int32),
        up_going=events.rows.get("zenith", np.full(len(events), np.nan)) < 90,
    )


def _split(chunks: Iterable[Events], name: SampleName, sources: list[str]) -> dict[Split, Events]:
    pieces: dict[Split, list[Events]] = {split: [] for split in Split}
    for events in chunks:
        splits = split_of(events.rows.key)
        for split in Split:
            pieces[split].append(events.take(splits == split))
    counts = {split: sum(map(len, pieces[split])) for split in Split}
    if not counts[Split.TRAIN] or (name != "exp" and not counts[Split.VALIDATION]):
        raise UserError(
            f"{sources[0]}: the class {name} has {sum(counts.values())} events with hits, too few to train and validate"
        )
    joined = {split: Events.concatenate(pieces.pop(split)) for split in Split}
    if name != "exp" and not joined[Split.TRAIN].hits.signal.any():
        raise UserError(f"{sources[0]}: no hit is marked as signal, so it cannot be data.{name}")
    if name == "eas" and joined[Split.TRAIN].rows.up_going.mean() > 0.5:
        raise UserError(f"{sources[0]}: most of its events are up-going, so it cannot be data.eas")
    return joined


def _refuse_overlap(samples: Samples) -> None:
    """A whole HDF5 file or a parent folder given as one class would put the same events on both sides."""
    for first, second in combinations([name for name in samples if name != "exp"], 2):
        if np.isin(samples[first].splits[Split.TRAIN].rows.key, samples[second].splits[Split.TRAIN].rows.key).any():
            raise UserError(f"data.{first} and data.{second} hold some of the same events; name one class in each")
