"""`gvdnn.display`: one event as a model sees it."""

import awkward as ak
import numpy as np
from matplotlib.figure import Figure

from gvdnn.core.errors import UserError
from gvdnn.events.arrays import from_awkward
from gvdnn.events.prepare import prepare
from gvdnn.pipeline.cascade import MAX_HITS, Pipeline
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.reconstruction.track_fit import fit_tracks
from gvdnn.reports.display import event_display
from gvdnn.reports.style import styled
from gvdnn.statistics.thresholds import passes


@styled()
def display(pipeline: Pipeline, event: ak.Record) -> Figure:
    """Draw one event, such as `gvdnn.read(...)[0]`, with the noise filter's hits and a track through them."""
    if not isinstance(event, ak.Record):
        raise UserError("gvdnn.display takes one event, such as events[0]")
    if not (noise_filter := pipeline.stages.get(NOISE_FILTER)):
        raise UserError(f"gvdnn.display needs a model with a {NOISE_FILTER}")
    events = prepare(from_awkward(ak.Array(event.layout.array[event.layout.at : event.layout.at + 1])))
    if not 0 < events.n_hits[0] <= MAX_HITS:
        raise UserError(f"the event has {events.n_hits[0]:,} hits, and gvdnn.display takes 1 to {MAX_HITS:,}")
    events = events.with_hits(kept=passes(noise_filter.score(events)[:, 0], noise_filter.card.threshold.logit))
    (track,) = fit_tracks(events.keep_hits(events.hits.kept))
    return event_display(events.hits, track, ringed_hits=np.zeros(0, int))
