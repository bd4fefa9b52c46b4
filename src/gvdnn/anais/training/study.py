"""One training: the baseline, the paper's BDT and the chosen classifier, each tuned and then judged on other events."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.stats import ks_2samp

from gvdnn.anais.forests.adaboost import COUNTS, separation
from gvdnn.anais.forests.forest import Forest
from gvdnn.anais.modules import of_modules
from gvdnn.anais.selection.cuts import RMS, quiet
from gvdnn.anais.selection.grid import Grid
from gvdnn.anais.simulation.simulator import Run
from gvdnn.anais.training.baselines import Rule
from gvdnn.anais.training.modules import grid_of, refuse_unequal_live_times
from gvdnn.anais.training.physics import Outcome
from gvdnn.anais.training.populations import REPORTED, Populations, select
from gvdnn.anais.training.samples import Sample
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.training.thresholds import Scored, efficiency_line, set_thresholds
from gvdnn.anais.waveforms.features import EXTRA, PAPER
from gvdnn.events.table import Array, Columns
from gvdnn.statistics.comparisons import area_under_curve
from gvdnn.statistics.estimates import Estimate, Proportion

PAPERS_BDT = "paper's BDT"


class Filter(NamedTuple):
    score: Callable[[Columns], Array]  # -inf where a fixed cut fails
    thresholds: Array
    tuned: Outcome  # on the events that set the thresholds
    outcome: Outcome  # on the others


class Classifier(NamedTuple):
    forest: Forest
    importance: Array
    native: bytes | None = None  # XGBoost's own file


class Checks(NamedTuple):
    """How a classifier does on the test population."""

    auc: Estimate
    overtraining: tuple[float, float]  # Kolmogorov-Smirnov p-values of train against test: signal, noise
    efficiency: Proportion  # at thresholds set to give the efficiency of the paper's BDT
    noise: Proportion  # blank events that pass them


@dataclass(frozen=True)
class Study:
    stage: Stage
    samples: dict[Run, Sample]
    populations: Populations
    grid: Grid
    live_days: Array | None  # by module
    baseline_rms: float | None
    classifiers: dict[str, Classifier]
    filters: dict[str, Filter]  # the first is the baseline, and the last is the model

    @property
    def model(self) -> str:
        return list(self.filters)[-1]

    @property
    def baseline(self) -> str:
        return next(iter(self.filters))

    @property
    def seen(self) -> Array:
        """The sorted keys of the events that trained the forest or set a threshold."""
        tuning = (self.populations.neutron.tuning, self.populations.background.tuning)
        keys = [self.populations.train.key, *(events.key[self.grid.cells(events) >= 0] for events in tuning)]
        return np.unique(np.concatenate(keys))

    @property
    def simulated(self) -> bool:
        return any(sample.simulated for sample in self.samples.values())

    @property
    def has_truth(self) -> bool:
        return "kind" in self.samples["background"].events

    def gain(self, name: str, tuned: bool = False) -> float | None:
        """Return the sensitivity in the first modulation range, as a multiple of the baseline's."""
        outcomes = (self.filters[one].tuned if tuned else self.filters[one].outcome for one in (name, self.baseline))
        own, old = (outcome.sensitivity(self.stage.physics.modulation[0]) for outcome in outcomes)
        return own.value / old.value if own and old and own.value and old.value else None

    def truth(self, name: str) -> tuple[Proportion, dict[str, int]]:
        """Return the true efficiency in the training's range, and the passing events by kind, of a simulated run."""
        events, one = self.populations.background.reported, self.filters[name]
        bins = self.grid.within(self.stage.populations.neutron_energy)
        passes = self.grid.passes(events, one.score(events), one.thresholds)
        kinds = list(self.stage.simulator.rates("background"))
        passing = {
            kind: int(self.grid.count(events, passes & (events.kind == code))[:, bins].sum())
            for code, kind in enumerate(kinds)
        }
        total = self.grid.count(events, events.kind == kinds.index("scintillation"))[:, bins].sum()
        return Proportion.of(passing["scintillation"], int(total)), passing

    def separations(self) -> dict[str, float]:
        train, inputs = self.populations.train, self.classifiers[self.model].forest.inputs
        return {name: separation(train[name], train.signal, name in COUNTS) for name in inputs}

    @cached_property
    def checks(self) -> dict[str, Checks]:
        return {name: self._checks(name) for name in self.classifiers}

    def _checks(self, name: str) -> Checks:
        score, train, test = self.classifiers[name].forest.score, self.populations.train, self.populations.test
        seen, unseen = score(train), score(test)
        signal, noise = unseen[test.signal], unseen[~test.signal]
        tests = (
            ks_2samp(seen[train.signal], signal, method="asymp"),
            ks_2samp(seen[~train.signal], noise, method="asymp"),
        )
        efficiency, passing = self.at_papers_efficiency(name, test.take(~test.signal))
        return Checks(
            auc=area_under_curve(noise, signal),
            overtraining=(float(tests[0].pvalue), float(tests[1].pvalue)),
            efficiency=efficiency,
            noise=passing,
        )

    def at_papers_efficiency(self, name: str, noise: Columns) -> tuple[Proportion, Proportion]:
        """Return the fractions of neutrons and of `noise` that pass in the training's energy range.

        Each bin has the threshold at which the tuning neutrons pass as often as they pass the paper's BDT. One
        threshold for all energies would reward a classifier for learning that noise has less energy.
        """
        score, (tuning, reported) = self.filters[name].score, self.populations.neutron
        papers, scores, cells = self.filters[PAPERS_BDT].tuned, score(tuning), self.grid.cells(tuning)
        bins = self.grid.within(self.stage.populations.neutron_energy)
        thresholds = np.full(self.grid.shape, np.nan)
        for bin_ in np.flatnonzero(bins):
            ranked = np.sort(scores[(cells >= 0) & (cells % len(bins) == bin_)])
            thresholds[:, bin_] = ranked[-papers.kept[:, bin_].sum()]
        shares = []
        for events in (reported, Columns(noise | {"detector": np.full_like(noise.detector, self.grid.modules[0])})):
            passed = self.grid.passes(events, score(events), thresholds)
            shares.append(Proportion.of(int(passed.sum()), int(self.grid.count(events)[:, bins].sum())))
        return shares[0], shares[1]


def run_study(samples: dict[Run, Sample], stage: Stage, seed: int) -> Study:
    neutron, blank, background = samples["neutron"].events, samples["blank"].events, samples["background"].events
    populations = select(neutron, blank, background, stage.populations, stage.muon_veto, seed)
    grid = grid_of(background, Columns.concatenate(populations.neutron), stage.physics.bins)
    live_days = _live_days(samples["background"], stage, grid)

    train = populations.train
    extra = [name for name in EXTRA if stage.features == "all" and name in train and name in background]
    classifiers = {PAPERS_BDT: Classifier(*stage.adaboost.fit(train, train.signal, PAPER))}
    if stage.classifier == "xgboost":
        classifiers["XGBoost"] = Classifier(*stage.xgboost.fit(train, train.signal, [*PAPER, *extra]))
    elif extra:
        classifiers["AdaBoost"] = Classifier(*stage.adaboost.fit(train, train.signal, [*PAPER, *extra]))

    baseline_rms = stage.populations.baseline_rms if background.keys() >= RMS else None
    days = np.ones(len(grid.modules)) if live_days is None else live_days

    def tune(rule: Rule) -> Filter:
        def score(events: Columns) -> Array:
            return np.where(quiet(events, baseline_rms), np.fmax(rule.score(events), -np.inf), -np.inf)

        tuning, reported = (
            (Scored(signal, score(signal)), Scored(events, score(events)))
            for signal, events in zip(populations.neutron, populations.background, strict=True)
        )
        if rule.thresholds is None:
            thresholds = set_thresholds(grid, *tuning, stage.physics.min_events, rule.efficiency)
        else:
            thresholds = np.broadcast_to(rule.thresholds, grid.shape)
        tuned = Outcome.of(grid, stage.physics, thresholds, *tuning, days * (1 - REPORTED))
        return Filter(score, thresholds, tuned, Outcome.of(grid, stage.physics, thresholds, *reported, days * REPORTED))

    baseline = stage.baseline.rule(grid) or stage.old_cuts.rule(train.take(train.signal), grid)
    filters = {stage.baseline.name: tune(baseline)}
    efficiency = efficiency_line(stage.efficiency, grid) if stage.efficiency else None
    for name, classifier in classifiers.items():
        filters[name] = tune(Rule(classifier.forest.score, efficiency=efficiency))
    return Study(stage, samples, populations, grid, live_days, baseline_rms, classifiers, filters)


def _live_days(background: Sample, stage: Stage, grid: Grid) -> Array | None:
    if not background.sources:
        return np.full(len(grid.modules), stage.simulator.live_days(background.events.time.max(), stage.muon_veto))
    if stage.live_days is None:
        return None
    if not isinstance(stage.live_days, list):
        refuse_unequal_live_times(grid, background.events, stage.populations.slow_p1, stage.physics.masses(grid))
    return of_modules(stage.live_days, grid.modules, "stage.live_days")
