"""The events that a job learns from: read once, split by their keys, and kept in the cache."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from gvdnn.core.console import progress, say
from gvdnn.core.errors import UserError
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split, aliases, split_of
from gvdnn.events.selection import count_clustered
from gvdnn.events.table import FEATURES, Array, Columns, Events
from gvdnn.io.part import CHUNK_EVENTS
from gvdnn.pipeline.cascade import MAX_HITS
from gvdnn.pipeline.stage import Stage
from gvdnn.samples.cache import Cache
from gvdnn.samples.classes import CLASSES, EAS, EXTRA_BACKGROUNDS, MEASURED
from gvdnn.samples.extras import open_extras, with_noise_of
from gvdnn.samples.sample import Sample, open_samples, refuse_unmatched_exclusions
from gvdnn.samples.store import Remarks, stored
from gvdnn.statistics.thresholds import passes
from gvdnn.training.settings import Training

MAX_TRAINING_HITS = 1024  # the backward pass keeps every pair of hits in every layer
TRUTH = ("zenith", "azimuth", "energy", "muon_energy")  # row columns that a stage may learn; NaN where there is none
ALIAS = "alias_"  # it starts the names of the row columns that hold an event's keys


@dataclass(frozen=True)
class Splits:
    """One sample, as its training, validation and test events.

    Labelled events have the hit columns `signal` and `t_res`, and the row columns `neutrino`, `eas`,
    `n_true_hits`, `weight` and `TRUTH`. All have `in_domain`: they pass the label-free cut of domain adaptation.
    Behind a noise filter, hits have its `hit_logit`, and `kept` if that passes its threshold.
    """

    sample: Sample
    events: Mapping[Split, Events]
    triggers: Mapping[Split, Events]  # the same before any noise filter; behind one, the column `trigger` indexes them
    fingerprint: str
    on_noise_of_eas: bool  # a simulated background that has the noise hits of the user's EAS in place of its own

    @property
    def seen(self) -> Array:
        """Every key of the training and validation events."""
        rows = [self.triggers[split].rows for split in (Split.TRAIN, Split.VALIDATION)]
        return np.unique(np.concatenate([own[name] for own in rows for name in own if name.startswith(ALIAS)]))

    @property
    def description(self) -> dict[str, object]:
        sizes = {split.name.lower(): len(events) for split, events in self.events.items()}
        overlay = {"noise_hits_from": f"data.{EAS}"} if self.on_noise_of_eas else {}
        return {"sources": self.sample.account.sources, **overlay, **sizes}

    def filtered_by(self, noise_filter: Stage, min_hits: int, cache: Cache, lowest: float | None = None) -> Self:
        """Return the events of which the noise filter keeps enough hits, with those or all from the logit `lowest`."""
        threshold = noise_filter.card.threshold.logit

        def scored(_: Remarks) -> Iterator[Events]:
            with progress(f"noise filter on {self.sample.name}", sum(map(len, self.triggers.values()))) as bar:
                for chunk in (chunk for events in self.triggers.values() for chunk in events.chunks(CHUNK_EVENTS)):
                    logits = noise_filter.score(chunk if chunk.n_hits.all() else chunk.take(chunk.n_hits > 0))[:, 0]
                    yield Events(chunk.offsets, Columns(hit_logit=logits), chunk.rows.only("key"))
                    bar.update(len(chunk))

        def filtered(_: Remarks) -> Iterator[Events]:
            for events in triggers.values():
                for chunk in events.with_rows(trigger=np.arange(len(events))).chunks(CHUNK_EVENTS):
                    chunk = chunk.keep_hits(passes(chunk.hits.hit_logit, threshold if lowest is None else lowest))
                    kept = passes(chunk.hits.hit_logit, threshold)
                    yield chunk.with_hits(kept=kept).take(chunk.count(kept) >= min_hits)

        scores = stored(cache, [self.fingerprint, noise_filter.identity], scored).splits  # all later stages share them
        triggers = {split: events.with_hits(**scores[split].hits) for split, events in self.triggers.items()}
        description = [self.fingerprint, noise_filter.identity, min_hits, lowest]
        return replace(self, triggers=triggers, events=stored(cache, description, filtered).splits)


class Sieve(NamedTuple):
    """How a long stream is made small enough to store."""

    is_wanted: Callable[[Events], Array]  # of events as they are read
    thinned: Callable[[Events], Events]  # from events as they would be stored
    description: object


Samples = Mapping[str, Splits]


def load_samples(names: Sequence[str], training: Training, cache: Cache, calibration: Calibration | None) -> Samples:
    """Return the named classes, and the measured events if there are any. An extra background may be missing."""
    extras = [name for name in names if name in EXTRA_BACKGROUNDS and not training.data.files(name)]
    names = [name for name in dict.fromkeys([EAS, *names] if extras else names) if name not in extras]
    opened = open_samples([*names, MEASURED] if training.data.has(MEASURED) else names, training)
    samples = {
        name: load_sample(sample, training, cache, calibration if name in CLASSES else None)
        for name, sample in opened.items()
    }
    refuse_unmatched_exclusions(opened.values(), training)
    keys = {name: samples[name].events[Split.TRAIN].rows.key for name in names}
    for first, second in combinations(names, 2):  # a copy of one file would put the same events into both
        if np.isin(keys[first], keys[second]).any():
            raise UserError(f"data.{first} and data.{second} hold some of the same events; name one class in each")
    if extras and training.data.extra_backgrounds:
        samples |= _extras(extras, samples[EAS], training, cache, calibration)
    return samples


def _extras(
    names: list[str], eas: Splits, training: Training, cache: Cache, calibration: Calibration | None
) -> Samples:
    """Return those of the extra backgrounds that can be simulated. The noise of EAS from files replaces theirs."""
    opened = open_extras(names, training, sum(map(len, eas.events.values())))
    if opened:
        on_noise = f", on the noise hits of data.{EAS}" if eas.sample.parts else ""
        say(f"The simulator adds {', '.join(opened)}{on_noise}. data.extra_backgrounds=false trains without them.")
    donor = eas if eas.sample.parts else None
    return {name: load_sample(sample, training, cache, calibration, donor) for name, sample in opened.items()}


def load_sample(
    sample: Sample,
    training: Training,
    cache: Cache,
    calibration: Calibration | None,
    donor: Splits | None = None,
    sieve: Sieve | None = None,
) -> Splits:
    """Return the sample from the cache, where it is put if need be. Its events get the noise hits of `donor`."""

    def make(remarks: Remarks) -> Iterator[Events]:
        chunks: Iterable[Events] = sample.events(all_weights=True)
        if sieve:
            chunks = (events.take(sieve.is_wanted(events)) for events in chunks)
        chunks = map(_with_aliases, chunks)
        if calibration:
            chunks = map(calibration.apply, chunks)
        if sample.name in CLASSES:
            chunks = map(training.distort.apply, chunks)
        if donor:
            chunks = with_noise_of(donor.events[Split.TRAIN], chunks, training)
        counts: Counter[str] = Counter()
        for events in chunks:
            usable = _usable(events, sample.name, training.da.min_clustered_hits, counts)
            yield sieve.thinned(usable) if sieve else usable
        account = sample.account
        counts |= {
            f"of {account.read:,} events are not drawn, since data.events asks for {sample.size:,}.": account.not_drawn,
            "events of excluded runs are left out.": account.excluded,
            "events are left out, since they repeat earlier ones.": account.repeated,
            "masked or impossible hits were dropped, or had their charge capped.": account.repaired_hits,
        }
        remarks.notes += [f"{count:,} {note}" for note, count in counts.items() if count]
        remarks.matched_exclusions += sorted(sample.matched_exclusions)

    description = [sample.description, training.da.min_clustered_hits, calibration and calibration.values]
    if training.distort.share and sample.name in CLASSES:
        description.append(training.distort.model_dump())
    if donor:
        description.append(donor.fingerprint)
    if sieve:
        description.append(sieve.description)
    splits, remarks, fingerprint = stored(cache, description, make)
    sample.matched_exclusions.update(remarks.matched_exclusions)
    for note in remarks.notes:
        say(f"{sample.name}: {note}")
    if not len(splits[Split.TRAIN]) or (sample.name in CLASSES and not sieve and not len(splits[Split.VALIDATION])):
        raise UserError(
            f"{sample.account.sources[0]}: the sample {sample.name} has {sum(map(len, splits.values()))} events with "
            "hits, too few to train and validate"
        )
    return Splits(sample, splits, splits, fingerprint, on_noise_of_eas=donor is not None)


def _with_aliases(events: Events) -> Events:
    return events.with_rows(**{f"{ALIAS}{number}": keys for number, keys in enumerate(aliases(events))})


def _usable(events: Events, name: str, min_clustered_hits: int, counts: Counter[str]) -> Events:
    """Return the events that a network can take, with the columns of `Splits` and no others. Count what is lost."""
    rows, none = events.rows, np.zeros(len(events), bool)
    limit = np.where(split_of(rows.key) == Split.TRAIN, MAX_TRAINING_HITS, MAX_HITS)
    unread = rows.get("n_unread", none) > 0
    left_out = {
        "empty events are left out.": (events.n_hits == 0) & ~unread,
        "events with a hit outside the detector are left out.": rows.get("outside", none),
        f"events with over {MAX_TRAINING_HITS:,} hits are left out.": (events.n_hits > limit) | unread,
    }
    counts.update({note: int(which.sum()) for note, which in left_out.items()})
    keys = rows.only("key", "weight", "live_time", *(column for column in rows if column.startswith(ALIAS)))
    usable = Events(events.offsets, events.hits.only(*FEATURES, "string"), keys)
    usable = usable.with_rows(in_domain=count_clustered(events) >= min_clustered_hits)
    if name in CLASSES:
        t_res = events.hits.get("t_res", np.full(len(events.hits.t), np.nan)).astype(np.float32)
        usable = usable.with_hits(signal=events.hits.signal, t_res=t_res).with_rows(
            neutrino=np.full(len(events), CLASSES[name].is_signal),
            eas=np.full(len(events), name == EAS),
            n_true_hits=events.count(events.hits.signal).astype(np.int32),
            **{column: rows.get(column, np.full(len(events), np.nan)).astype(np.float32) for column in TRUTH},
        )
        counts["signal hits have no t_res to learn from."] += int(np.sum(events.hits.signal & np.isnan(t_res)))
    return usable.take(~np.any(list(left_out.values()), axis=0))
