"""The events that a run learns from: read once, split by their keys, and kept in the cache."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, Self

import numpy as np

from gvdnn.core.console import progress, say
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.fingerprints import fingerprint
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split, split_of
from gvdnn.events.selection import count_clustered
from gvdnn.events.table import FEATURES, Array, Events
from gvdnn.io.part import CHUNK_EVENTS, Part, pieces
from gvdnn.io.reading import Reader
from gvdnn.io.sources import stamp
from gvdnn.pipeline.cascade import MAX_HITS
from gvdnn.pipeline.scores import score
from gvdnn.pipeline.stage import Stage
from gvdnn.samples.settings import SampleName, drawn, require_truth, sampling_fraction, weights_of
from gvdnn.simulation.cache import cached
from gvdnn.statistics.thresholds import passes
from gvdnn.training.settings import Training
from gvdnn.training.store import stored

MAX_TRAINING_HITS = 1024  # the backward pass keeps every pair of hits in every layer


@dataclass(frozen=True)
class Sample:
    """One class of events, or the measured ones.

    Labelled events have the hit columns `signal` and `t_res`, and the row columns `neutrino`, `n_true_hits`,
    `cos_zenith` and `weight`. All have `in_domain`: they pass the label-free cut of domain adaptation.
    """

    splits: Mapping[Split, Events]
    triggers: Mapping[Split, Events]  # the same before any noise filter; behind one, the column `trigger` indexes them
    sources: list[str]
    simulated: bool
    fingerprint: str

    @property
    def seen(self) -> Array:
        return np.concatenate([self.triggers[split].rows.key for split in (Split.TRAIN, Split.VALIDATION)])

    @property
    def description(self) -> dict[str, object]:
        return {"sources": self.sources} | {split.name.lower(): len(events) for split, events in self.splits.items()}

    def filtered_by(self, noise_filter: Stage, min_hits: int, name: str, cache: Path) -> Self:
        """The hits that the noise filter keeps, in the events that keep enough."""

        def filtered(notes: list[str]) -> Iterator[Events]:
            with progress(f"noise filter on {name}", sum(map(len, self.splits.values()))) as bar:
                for events in self.splits.values():
                    for rows in pieces(range(len(events)), CHUNK_EVENTS):
                        chunk = events.take(np.array(rows)).with_rows(trigger=np.array(rows))
                        logits = score(noise_filter.network, chunk)[:, 0]
                        chunk = chunk.keep_hits(passes(logits, noise_filter.card.threshold.logit))
                        yield chunk.take(chunk.n_hits >= min_hits)
                        bar.update(len(rows))

        description = fingerprint([self.fingerprint, noise_filter.identity, min_hits], "networks/*.py")
        return replace(self, splits=stored(cache, description, filtered).splits)


Samples = Mapping[SampleName, Sample]


def load_samples(names: Iterable[SampleName], training: Training, calibration: Calibration | None = None) -> Samples:
    """The named classes, and the measured events if there are any."""
    data, reader = training.data, training.reader()
    wanted: list[SampleName] = [*names, "exp"] if data.has_measured else [*names]
    for name in wanted:
        if not data.simulated and not getattr(data, name):
            raise UserError(f"data.{name}= is required: the stage's mixture includes that class")
        if not data.events[name]:
            raise UserError(f"data.events.{name}=0 leaves the class {name} with no events")
    parts = {name: [] if data.simulated else reader.parts(getattr(data, name)) for name in wanted}
    samples = {
        name: _load(name, parts[name], reader, training, None if name == "exp" else calibration) for name in wanted
    }
    for first, second in combinations([name for name in samples if name != "exp"], 2):
        # A whole HDF5 file or a parent folder, given as one class, would put the same events on both sides.
        if np.isin(samples[first].seen, samples[second].seen).any():
            raise UserError(f"data.{first} and data.{second} hold some of the same events; name one class in each")
    return samples


def _load(
    name: SampleName, parts: Sequence[Part], reader: Reader, training: Training, calibration: Calibration | None
) -> Sample:
    """From `parts`, or from the simulator if there are none."""
    size, detector = training.data.events[name], reader.known_detector()
    origin: list[Any] = [
        reader.description,
        [(part.name, stamp(part.path)) for part in parts],
        calibration and calibration.values,
    ]
    if not parts:
        origin += [training.seed, training.simulation.model_dump()]

    def make(notes: list[str]) -> Iterator[Events]:
        chunks: Iterable[Events]
        if parts:
            if (share := sampling_fraction(parts, size)) < 1:
                notes.append(f"{share:.3%} of the entries are drawn, for about the {size:,} that data.events asks.")
            chunks = drawn(reader.stream(parts, f"reading {name}"), share)
        else:
            chunks = cached(name, size, training.seed, detector, training.simulation, training.cache)
        if calibration:
            chunks = map(calibration.apply, chunks)
        return _usable(chunks, name, training.da.min_clustered_hits, notes)

    splits, notes, stored_as = stored(training.cache, [name, size, training.da.min_clustered_hits, origin], make)
    for note in notes:
        say(f"{name}: {note}")
    sources = [part.name for part in parts] or ["simulator"]
    with naming_file(sources[0]):
        _refuse_unfit(splits, name)
    return Sample(splits, splits, sources, not parts or any(part.simulated for part in parts), stored_as)


def _usable(chunks: Iterable[Events], name: SampleName, min_clustered_hits: int, notes: list[str]) -> Iterator[Events]:
    """The events that a network can take, with the columns of a `Sample` and no others."""
    counts: Counter[str] = Counter()
    for events in filter(len, chunks):
        limit = np.where(split_of(events.rows.key) == Split.TRAIN, MAX_TRAINING_HITS, MAX_HITS)
        left_out = {
            "events of excluded runs are left out.": events.rows.get("excluded", np.zeros(len(events), bool)),
            "empty events are left out.": events.n_hits == 0,
            f"events with over {MAX_TRAINING_HITS:,} hits are left out.": events.n_hits > limit,
        }
        repaired = {
            "masked or impossible hits were dropped.": events.rows.n_dropped,
            "impossible charges were capped.": events.rows.n_capped,
        }
        bare = Events(events.offsets, events.hits.only(*FEATURES, "string"), events.rows.only("key"))
        bare = bare.with_rows(in_domain=count_clustered(events) >= min_clustered_hits)
        if name != "exp":
            bare = _labelled(bare, events, name)
            repaired["signal hits have no t_res to learn from."] = bare.hits.signal & np.isnan(bare.hits.t_res)
        counts.update({note: int(values.sum()) for note, values in (left_out | repaired).items()})
        yield bare.take(~np.any(list(left_out.values()), axis=0))
    notes += [f"{count:,} {note}" for note, count in counts.items() if count]


def _labelled(bare: Events, events: Events, name: SampleName) -> Events:
    require_truth(events, name)
    t_res = events.hits.get("t_res", np.full(len(events.hits.t), np.nan)).astype(np.float32)
    return bare.with_hits(signal=events.hits.signal, t_res=t_res).with_rows(
        neutrino=np.full(len(events), name != "eas"),
        n_true_hits=events.count(events.hits.signal).astype(np.int32),
        weight=weights_of(events),
        cos_zenith=np.cos(np.radians(events.rows.get("zenith", np.full(len(events), np.nan)))).astype(np.float32),
    )


def _refuse_unfit(splits: Mapping[Split, Events], name: SampleName) -> None:
    train = splits[Split.TRAIN]
    if not len(train) or (name != "exp" and not len(splits[Split.VALIDATION])):
        n_events = sum(map(len, splits.values()))
        raise UserError(f"the class {name} has {n_events} events with hits, too few to train and validate")
    if name != "exp" and not train.rows.n_true_hits.any():
        raise UserError(f"no hit is marked as signal, so it cannot be data.{name}")
    if name == "eas" and np.mean(train.rows.cos_zenith > 0) > 0.5:
        raise UserError("most of its events are up-going, so it cannot be data.eas")
