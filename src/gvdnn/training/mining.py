"""Mining hard negatives: the few air showers of a long stream that the earlier stages take for neutrinos."""

from collections.abc import Sequence

import numpy as np

from gvdnn.core.console import say
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Events
from gvdnn.pipeline.stage import Stage
from gvdnn.samples.cache import Cache
from gvdnn.samples.classes import EAS, MINED
from gvdnn.samples.sample import Sample
from gvdnn.statistics.thresholds import passes
from gvdnn.training.settings import Mining, Training
from gvdnn.training.splits import Sieve, Splits, load_sample

INCLINED = 125.0  # degrees of zenith; nearly all of the highest-scoring EAS are closer to the horizon than this
MARGIN = 1.0  # of the logit; events so far below a threshold are still hard enough to learn from


def streams_of(mining: Mining, training: Training) -> dict[str, Sample]:
    """Open the samples of EAS that are to be mined, under the names in `MINED`."""
    plain, inclined = MINED
    streams = {}
    if mining.events:
        parts = Sample.open(EAS, training).parts
        streams[plain] = Sample(EAS, training, parts, mining.events, keep=False)
    if mining.inclined:
        simulation = training.simulation
        showers = simulation.eas.model_copy(update={"zenith": (90.0, INCLINED)})
        settings = training.model_copy(update={"simulation": simulation.model_copy(update={"eas": showers})})
        streams[inclined] = Sample(EAS, settings, [], mining.inclined, keep=False)
    return streams


def mine(
    eas: Sample, stages: Sequence[Stage], training: Training, cache: Cache, calibration: Calibration | None
) -> Splits:
    """Stream EAS, and keep the hits of the training events that nearly pass `stages`.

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
    mined = load_sample(eas, training, cache, calibration, sieve=sieve)
    n_hits = mined.triggers[Split.TRAIN].n_hits
    say(f"Mining has found {np.count_nonzero(n_hits):,} hard events among {len(n_hits):,} training EAS.")
    return mined
