"""A study's numbers, as `metrics.json` and `efficiencies.csv` hold them. Energy ranges are keys like "1-2 keV"."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from gvdnn.anais.selection.grid import span_of
from gvdnn.anais.training.study import Study
from gvdnn.statistics.estimates import Estimate, Proportion


@dataclass(frozen=True)
class FilterMetrics:
    """Rates and sensitivities are None without a live time, and where too few events pass."""

    efficiency: dict[str, Proportion]
    rate: dict[str, Estimate | None]
    sensitivity: dict[str, Estimate | None]
    gain: float | None
    gain_when_tuning: float | None


@dataclass(frozen=True)
class ClassifierMetrics(FilterMetrics):
    auc: float | None
    overtraining_p: dict[str, float]
    at_papers_efficiency: dict[str, Proportion]


@dataclass(frozen=True)
class Metrics:
    simulated: bool
    model: str
    filters: dict[str, FilterMetrics]

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(study.simulated, study.model, {name: _metrics_of(study, name) for name in study.filters})


def _metrics_of(study: Study, name: str) -> FilterMetrics:
    outcome, physics, is_absolute = study.filters[name].outcome, study.stage.physics, study.live_days is not None
    ranges = (study.stage.populations.neutron_energy, *pairwise(physics.bins))
    common = FilterMetrics(
        efficiency={span_of(energy): outcome.efficiency(energy) for energy in ranges},
        rate={span_of(energy): outcome.rate(energy) if is_absolute else None for energy in ranges},
        sensitivity={str(one): outcome.sensitivity(one) if is_absolute else None for one in physics.modulation},
        gain=study.gain(name),
        gain_when_tuning=study.gain(name, tuned=True),
    )
    if name not in study.classifiers:
        return common
    checks = study.checks[name]
    return ClassifierMetrics(
        **vars(common),
        auc=checks.auc.value,
        overtraining_p=dict(zip(("signal", "noise"), checks.overtraining, strict=True)),
        at_papers_efficiency={"efficiency": checks.efficiency, "noise": checks.noise},
    )


def efficiency_table(study: Study) -> pd.DataFrame:
    """Return a row for each filter, module and energy bin. `pooled` marks those that count all modules' neutrons."""
    rows, edges = [], study.grid.edges
    for name, one in study.filters.items():
        kept, total = one.outcome.trials
        for row, bin_ in np.ndindex(study.grid.shape):
            share = asdict(Proportion.of(int(kept[row, bin_]), int(total[row, bin_])))
            place = {"detector": study.grid.modules[row], "energy_low": edges[bin_], "energy_high": edges[bin_ + 1]}
            figures = {"threshold": one.thresholds[row, bin_], "efficiency": share.pop("value"), **share}
            rows.append({"filter": name, **place, **figures, "pooled": one.outcome.is_thin[row, bin_]})
    return pd.DataFrame(rows)
