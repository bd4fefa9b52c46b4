"""A calibration is checked on something that it was not fitted to, namely the bulk of a model's scores."""

import numpy as np

from gvdnn.calibration.comparison import Means
from gvdnn.calibration.results import Comparison
from gvdnn.calibration.summaries import Summary, binned
from gvdnn.events.table import Columns, Events
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.kinds import NOISE_FILTER

SIGNAL_HITS = "n_signal_hits"
TAIL = 0.01  # of the calibrated EAS. Neutrinos score higher still, and no event up there is looked at.
QUANTILES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96)


def bulk_of_scores(pipeline: Pipeline, data: Events, before: Events, after: Events) -> Comparison | None:
    """Compare the scores of the stages that cut on events, and the number of signal hits. The bins follow `after`."""
    described: dict[str, tuple[str, float | None]] = {}  # the label and the threshold of each column
    for name, stage in pipeline.stages.items():
        if stage.kind.stops_as:
            described[stage.kind.outputs[0]] = f"logit of the {stage.kind.label}", stage.card.threshold.logit
        elif name == NOISE_FILTER:
            described[SIGNAL_HITS] = "hits that the noise filter keeps", None
    scores = [_scores(pipeline, events).only(*described) for events in (data, before, after)]
    reference = {name: known for name, column in scores[-1].items() if len(known := column[column > -np.inf])}
    summaries = {}
    for name, values in reference.items():
        label, threshold = described[name]
        edges = tuple(np.unique(np.quantile(values, QUANTILES).round(1)).tolist())
        summaries[name] = Summary(label, edges, threshold=threshold)
    ends = {name: np.quantile(values, 1 - TAIL) for name, values in reference.items() if name != SIGNAL_HITS}

    def means(events: Events, own: Columns) -> Means:
        in_bulk = np.all([np.ones(len(events), bool), *(own[name] <= end for name, end in ends.items())], axis=0)
        rows, own = np.arange(in_bulk.sum()), own.take(in_bulk)
        histograms = Columns({name: binned(rows, own[name], summary, len(rows)) for name, summary in summaries.items()})
        return Means(histograms, events.rows.weight[in_bulk])

    return Comparison(summaries, *map(means, (data, before, after), scores)) if summaries else None


def _scores(pipeline: Pipeline, events: Events) -> Columns:
    """Return each event's scores, which are minus infinity where a stage did not run."""
    rows = pipeline.judge(events, cascade=False).rows
    rows[SIGNAL_HITS] = np.where(rows[SIGNAL_HITS] < 0, np.nan, rows[SIGNAL_HITS])
    return Columns({name: np.fmax(column, -np.inf) for name, column in rows.items()})
