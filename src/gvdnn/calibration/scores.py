"""A check on a calibration by what it was not fitted to: the bulk of a model's scores."""

import numpy as np

from gvdnn.calibration.comparison import Means
from gvdnn.calibration.summaries import Summary, binned
from gvdnn.events.table import Columns, Events
from gvdnn.pipeline.cascade import Pipeline

SCORES = {
    "eas_logit": "logit of the EAS suppression",
    "n_signal_hits": "hits that the noise filter keeps",
    "nu_logit": "logit of the neutrino selection",
}
TAIL = 0.01  # of the calibrated EAS. Neutrinos score higher still, and no event up there is looked at.
QUANTILES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96)


def bulk_of_scores(pipeline: Pipeline, samples: dict[str, Events]) -> tuple[dict[str, Summary], dict[str, Means]]:
    """Summaries whose bins follow the sample `after`, and each sample's means."""
    scores = {name: _scores(pipeline, events) for name, events in samples.items()}
    reference = {name: known for name, column in scores["after"].items() if len(known := column[column > -np.inf])}
    summaries = {
        name: Summary(SCORES[name], tuple(np.unique(np.quantile(values, QUANTILES).round(1)).tolist()))
        for name, values in reference.items()
    }
    ends = {name: np.quantile(values, 1 - TAIL) for name, values in reference.items() if name.endswith("logit")}
    means = {}
    for sample, own in scores.items():
        in_bulk = np.all([np.ones(len(samples[sample]), bool), *(own[name] <= ends[name] for name in ends)], axis=0)
        rows, own = np.arange(in_bulk.sum()), own.take(in_bulk)
        histograms = Columns({name: binned(rows, own[name], summaries[name], len(rows)) for name in summaries})
        means[sample] = Means(histograms, samples[sample].rows.weight[in_bulk])
    return summaries, means


def _scores(pipeline: Pipeline, events: Events) -> Columns:
    """Minus infinity where a stage did not run."""
    verdicts = pipeline.judge(events, cascade=False)
    hits = np.where(verdicts.rows.n_signal_hits < 0, np.nan, verdicts.rows.n_signal_hits)
    columns = {"eas_logit": verdicts.rows.eas_logit, "n_signal_hits": hits, "nu_logit": verdicts.rows.nu_logit}
    return Columns({name: np.nan_to_num(column, nan=-np.inf) for name, column in columns.items()})
