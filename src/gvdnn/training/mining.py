"""Mining hard negatives: the few air showers of a long stream that the earlier stages take for neutrinos."""

from collections.abc import Sequence

import numpy as np

from gvdnn.core.console import say
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Events
from gvdnn.pipeline.stage import Stage
from gvdnn.samples.cache import Cache
from gvdnn.samples.sample import Sample
from gvdnn.statistics.thresholds import passes
from gvdnn.training.settings import Training
from gvdnn.training.splits import Sieve, Splits, load_sample

MARGIN = 1.0  # of the logit; events so far below a threshold are still hard enough to learn from


def mine(
    eas: Sample, size: int, stages: Sequence[Stage], training: Training, cache: Cache, calibration: Calibration | None
) -> Splits:
    """Stream `size` EAS, and keep the hits of the training events that nearly pass `stages`.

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
    mined = load_sample(eas.streamed(size), training, cache, calibration, sieve=sieve)
    n_hits = mined.triggers[Split.TRAIN].n_hits
    say(f"Mining has found {np.count_nonzero(n_hits):,} hard events among {len(n_hits):,} training EAS.")
    return mined
