import numpy as np
import pytest
from scipy.stats import norm

from gvdnn.anais.training.physics import Bin, Grid, Outcome, Scored, best_threshold, set_thresholds, significance
from gvdnn.events.table import Columns


def test_six_years_of_anais_give_four_sigma():
    rate = np.full((9, 4), 2.97)
    assert significance(rate, np.ones((9, 4)), np.ones(4), 0.0102, 12.5 * 2030) == pytest.approx(4.0, abs=0.005)


def test_bins_are_averaged_and_modules_add_inverse_variances():
    rate, efficiency = np.array([[4.0, 1.0], [2.0, 2.0]]), np.array([[0.5, 1.0], [1.0, 1.0]])
    variances = 2 * np.array([(8 * 1 + 1 * 3) / 4, 2]) / (4 * 100)
    assert significance(rate, efficiency, np.array([1.0, 3.0]), 1.0, 100) == pytest.approx(np.sqrt(sum(1 / variances)))


def test_the_threshold_is_the_analytic_optimum():
    quantiles = norm.ppf(np.linspace(0, 1, 200_001)[1:-1])
    cuts = np.linspace(-4, 2, 601)
    optimum = cuts[np.argmin((norm.sf(cuts + 3) + 0.1 * norm.sf(cuts)) / norm.sf(cuts) ** 2)]
    background = np.sort(np.concatenate([quantiles - 3, quantiles[::10]]))
    assert best_threshold(Bin(quantiles, background, 1.5)) == pytest.approx(optimum, abs=0.02)


def test_a_lucky_gap_in_the_background_does_not_set_the_threshold():
    assert best_threshold(Bin(np.linspace(0, 1, 1000), np.linspace(0, 0.89, 120), 1.5)) < 0.1


def test_a_module_with_few_events_takes_the_threshold_of_all():
    detector = np.repeat([0, 1, 2], [100, 100, 5])
    scored = Scored(Columns(detector=detector, energy=np.full(205, 1.5)), detector * 10.0)
    grid = Grid(np.arange(3), np.array([1.0, 2.0]))
    thresholds = set_thresholds(grid, scored, scored, 50, lambda scores: scores.signal.mean())
    assert thresholds.ravel() == pytest.approx([0, 10, scored.score.mean()])


def test_a_bin_holds_its_lower_edge_and_a_score_on_the_threshold_passes():
    grid = Grid(np.array([1, 4]), np.array([1.0, 2.0, 3.0]))
    events = Columns(detector=np.array([1, 4, 4, 2, 9, 1]), energy=np.array([1.0, 2.0, 3.0, 1.5, 1.5, np.nan]))
    assert list(grid.cells(events)) == [0, 3, -1, -1, -1, -1]
    assert list(grid.passes(events, np.ones(6), np.ones((2, 2)))) == [True, True, False, False, False, False]


def test_the_corrected_rate_and_its_interval_cover_the_truth(stage):
    rng, grid = np.random.default_rng(0), Grid(np.arange(2), np.array([1.0, 2.0]))
    neutrons, covered = np.full((2, 1), 400), 0
    for _ in range(200):
        counts = rng.poisson(3.0 * 12.5 * 10 * 0.6, (2, 1))
        rate = Outcome(grid, stage.physics, neutrons, rng.binomial(neutrons, 0.6), counts, 10).rate((1, 2))
        covered += rate.low < 3.0 < rate.high
    assert 168 <= covered <= 192
    assert Outcome(grid, stage.physics, neutrons, 0 * neutrons, counts, 10).rate((1, 2)) is None
