"""Mining hard negatives: the few background events of a long stream that the earlier stages take for neutrinos."""

from collections.abc import Sequence

import numpy as np

from gvdnn.core.console import say
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Events
from gvdnn.pipeline.stage import Stage
from gvdnn.samples.cache import Cache
from gvdnn.samples.classes import EAS, MINED, NOISE
from gvdnn.samples.sample import Sample
from gvdnn.statistics.thresholds import passes
from gvdnn.training.settings import Mining, Training
from gvdnn.training.splits import Samples, Sieve, Splits, load_sample

INCLINED = 125.0  # degrees of zenith; nearly all of the highest-scoring EAS are closer to the horizon than this
LOUDER = 2.0  # times the usual noise, which makes hard noise triggers far more frequent
MARGIN = 1.0  # of the logit; events so far below a threshold are still hard enough to learn from


def streams_of(mining: Mining, samples: Samples, training: Training) -> dict[str, Sample]:
    """Open the samples to mine, under the names in `MINED`. Noise triggers need their class among `samples`."""

    def simulating(name: str, **changes: object) -> Training:
        own = getattr(training.simulation, name).model_copy(update=changes)
        return training.model_copy(update={"simulation": training.simulation.model_copy(update={name: own})})

    (plain, inclined, noise), streams = MINED, {}
    if mining.events:
        streams[plain] = Sample(EAS, training, samples[EAS].sample.parts, mining.events, keep=False)
    if mining.inclined:
        streams[inclined] = Sample(EAS, simulating(EAS, zenith=(90.0, INCLINED)), [], mining.inclined, keep=False)
    if mining.noise != 0 and NOISE in samples:
        size = mining.noise or sum(map(len, samples[EAS].triggers.values()))
        louder = simulating(NOISE, scale=LOUDER * training.simulation.noise.scale)
        streams[noise] = Sample(NOISE, louder, samples[NOISE].sample.parts, size, keep=False)
    return streams


def mine(
    sample: Sample, stages: Sequence[Stage], training: Training, cache: Cache, calibration: Calibration | None
) -> Splits:
    """Stream a sample, and keep the hits of the training events that nearly pass `stages`.

    All other training events stay as rows without hits, and so count as seen: a later threshold that left out only the
    hard ones would be far too low. Validation and test events are not looked at.
    """

    def hard_ones(events: Events) -> Events:
        hard = np.ones(len(events), bool)
        for stage in stages:
            hard[hard] = passes(stage.score(events.take(hard))[:, 0], stage.card.threshold.logit - MARGIN)
        return events.keep_hits(events.per_hit(hard))

    sieve = Sieve(
        lambda events: split_of(events.rows.key) == Split.TRAIN,
        hard_ones,
        [MARGIN, *(stage.identity for stage in stages)],
    )
    mined = load_sample(sample, training, cache, calibration, sieve=sieve)
    n_hits = mined.triggers[Split.TRAIN].n_hits
    found = f"{np.count_nonzero(n_hits):,} hard events"
    say(f"Mining has found {found} among {len(n_hits):,} training events of {sample.name}.")
    return mined
