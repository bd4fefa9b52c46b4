import numpy as np
import pytest
from scipy.stats import norm

from gvdnn.anais.selection.grid import Grid
from gvdnn.anais.training.physics import Modulation, Outcome
from gvdnn.anais.training.thresholds import Bin, Scored, set_thresholds
from gvdnn.events.table import Columns

QUANTILES = norm.ppf(np.linspace(0, 1, 200_001)[1:-1])


def exact(physics, edges, rate, efficiency):
    """Return the outcome of so many events that its figures are those of the formulas."""
    grid, days = Grid(np.arange(len(rate)), np.array(edges)), np.full(len(rate), 1e8)
    counts = rate * efficiency * np.diff(edges) * physics.masses(grid)[:, None] * 1e8
    return Outcome(grid, physics, np.full(grid.shape, 1e10), efficiency * 1e10, counts, days)


def test_six_years_of_anais_give_four_sigma(stage):
    outcome = exact(stage.physics, [2.0, 3, 4, 5, 6], np.full((9, 4), 2.97), np.ones((9, 4)))
    assert outcome.sensitivity(Modulation(energy=(2, 6), amplitude=0.0102)).value == pytest.approx(4.0, abs=0.005)


def test_bins_are_averaged_and_modules_add_inverse_variances(stage):
    physics = stage.physics.model_copy(update={"mass": [10.0, 5.0], "days": [10.0, 30.0]})
    outcome = exact(physics, [1.0, 2, 5], np.array([[4.0, 1.0], [2.0, 2.0]]), np.array([[0.5, 1.0], [1.0, 1.0]]))
    variances = 2 * np.array([(8 * 1 + 1 * 3) / 4, 2]) / (4 * np.array([100, 150]))
    assert outcome.sensitivity(Modulation(energy=(1, 5), amplitude=1)).value == pytest.approx(sum(1 / variances) ** 0.5)
    assert outcome.rate((1, 5)).value == pytest.approx((10 * 7 / 4 + 5 * 2) / 15)


def test_the_threshold_is_the_analytic_optimum():
    cuts = np.linspace(-4, 2, 601)
    optimum = cuts[np.argmin((norm.sf(cuts + 3) + 0.1 * norm.sf(cuts)) / norm.sf(cuts) ** 2)]
    background = np.sort(np.concatenate([QUANTILES - 3, QUANTILES[::10]]))
    assert Bin(QUANTILES, background).threshold(None) == pytest.approx(optimum, abs=0.02)


def test_a_lucky_gap_in_the_background_does_not_set_the_threshold():
    assert Bin(np.linspace(0, 1, 1000), np.linspace(0, 0.89, 120)).threshold(None) < 0.1


def test_only_a_module_that_differs_gets_its_own_threshold():
    rng, grid = np.random.default_rng(0), Grid(np.arange(9), np.array([1.0, 2.0]))
    detector = np.repeat(np.arange(9), 800)
    events, shift = Columns(detector=detector, energy=np.full(7200, 1.5)), -2.0 * (detector == 4)
    signal = Scored(events, rng.normal(shift))
    background = Scored(events, rng.normal(shift - 3 * (rng.random(7200) < 0.8)))
    for efficiency in (None, np.array([0.8])):
        thresholds = set_thresholds(grid, signal, background, 50, efficiency).ravel()
        assert len(set(np.delete(thresholds, 4))) == 1
        assert thresholds[4] == pytest.approx(thresholds[0] - 2, abs=0.5)
        assert np.mean(signal.score[detector != 4] >= thresholds[0]) == pytest.approx(
            0.8 if efficiency else 0.87, abs=0.06
        )


def test_a_bin_holds_its_lower_edge_and_a_score_on_the_threshold_passes():
    grid = Grid(np.array([1, 4]), np.array([1.0, 2.0, 3.0]))
    events = Columns(detector=np.array([1, 4, 4, 2, 9, 1]), energy=np.array([1.0, 2.0, 3.0, 1.5, 1.5, np.nan]))
    assert list(grid.cells(events)) == [0, 3, -1, -1, -1, -1]
    assert list(grid.passes(events, np.ones(6), np.ones((2, 2)))) == [True, True, False, False, False, False]


@pytest.mark.parametrize(("days", "neutrons"), [(0.5, 800), (2, 800), (2, 30), (50, 100), (50, 30)])
@pytest.mark.parametrize("first_bins", [(0.25, 0.47, 0.67, 0.89), (0.8, 0.9, 0.95, 0.95)])
def test_the_intervals_cover_in_toy_experiments(stage, days, neutrons, first_bins):
    rng, physics, edges = np.random.default_rng(0), stage.physics, stage.physics.bins
    rate, efficiency = np.tile([5, 4, 3.5, 3.3, 3, 2.7, 2.7, 2.7], (9, 1)), np.tile([*first_bins, *[0.99] * 4], (9, 1))
    truth, total = exact(physics, edges, rate, efficiency), np.full((9, 8), neutrons)
    figures = [lambda one: one.rate((1, 2)), lambda one: one.sensitivity(physics.modulation[0])]
    true_values, covered = [figure(truth).value for figure in figures], []
    for _ in range(400):
        counts = rng.poisson(rate * efficiency * np.diff(edges) * 12.5 * days)
        toy = Outcome(truth.grid, physics, total, rng.binomial(total, efficiency), counts, np.full(9, days))
        covered.append([one(toy).low < value < one(toy).high for one, value in zip(figures, true_values, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx([0.9, 0.9], abs=0.045)  # three errors of 400 toys
    assert Outcome(truth.grid, physics, total, 0 * total, counts, toy.live_days).rate((1, 2)) is None
