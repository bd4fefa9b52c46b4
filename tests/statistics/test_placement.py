"""Thresholds for very rare backgrounds, against hand counts and against tails whose true shape is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gvdnn.statistics.estimates import Estimate, Proportion, Sums
from gvdnn.statistics.placement import place_threshold

MILLION = Sums(1_000_000, 1e6, 1e6)


def placed(logits, passing, weights=None, total=MILLION):
    """The threshold that so many of the million events are to pass."""
    logits = np.asarray(logits, float)
    return place_threshold(logits, np.ones(len(logits)) if weights is None else weights, total, passing / 1e6)


def test_ten_events_are_just_enough_for_a_count():
    logits = np.arange(40.0)
    firm, weak = placed(logits, 10), placed(logits, 9.9)
    assert (firm.method, firm.logit, firm.counted.passed) == ("count", 30, 10)
    assert (firm.passing.low, firm.passing.high) == pytest.approx((5.425e-6, 16.96e-6), rel=1e-3)  # Garwood's table
    assert (weak.method, weak.counted.passed, weak.passing.value) == ("highest event", 0, None)
    assert 39 < weak.logit < 39.001
    assert weak.passing.high == pytest.approx(-np.log(0.05) / 1e6, rel=1e-3)


def test_a_target_that_the_whole_tail_meets_beyond_doubt_cuts_none_of_it():
    loose, close = placed(np.arange(5.0), 20), placed(np.arange(9.0), 10)
    assert (loose.method, loose.logit, close.method) == ("earlier cuts", 0, "highest event")


def test_tied_scores_never_take_the_count_over_its_target():
    assert placed([*range(2, 14), *[1] * 5, 0], 15).counted.passed == 12


@pytest.mark.parametrize("weights", [[5.0] + [0.5] * 39, [1e-3] * 40], ids=["one heavy", "all light"])
def test_weights_that_leave_few_effective_events_give_no_count(weights):
    assert placed(-np.arange(40.0), 12, np.array(weights)).method != "count"


def test_a_fit_does_not_reach_far_beyond_its_sample():
    logits = np.random.default_rng(0).exponential(size=5000)
    assert [placed(logits, passing).method for passing in (0.25, 0.15)] == ["tail fit", "highest event"]


def test_a_fit_that_smaller_samples_refute_is_given_up_for_a_stricter_threshold():
    logits = np.random.default_rng(0).lognormal(0, 3, 10_000)  # a heavier tail than any that is fitted
    placement = placed(logits, 1)
    assert sum(trial.failed for trial in placement.trials) > len(placement.trials) / 2
    assert (placement.method, placement.counted.passed) == ("highest event", 0)


def test_a_fit_that_lets_a_far_cluster_pass_is_given_up():
    random = np.random.default_rng(0)
    placement = placed(np.concatenate([random.uniform(0, 1, 20_000), random.uniform(3, 4, 8)]), 2)
    assert not any(trial.failed for trial in placement.trials)
    assert (placement.method, placement.counted.passed) == ("highest event", 0)


def test_intervals_cover_and_the_background_meets_its_target_on_average():
    random, methods, under, over, backgrounds = np.random.default_rng(1), set(), [], [], []
    for shape in (stats.norm(), stats.expon(), stats.t(5), stats.beta(2, 4)):
        for spread, size in [(0, 1), (0, 12), (1, 1), (1, 4), (1, 20)] * 8:
            logits = shape.rvs(size=random.poisson(2000), random_state=random)
            weights = random.lognormal(-(spread**2) / 2, spread, len(logits))
            total = Sums(1_000_000, 1e6, 1e6 * np.exp(spread**2))
            placement = place_threshold(logits, weights, total, size / total.effective)
            truth = 2000 / 1e6 * shape.sf(placement.logit)
            methods.add(placement.method)
            under.append(truth < placement.passing.low)
            over.append(truth > placement.passing.high)
            backgrounds.append(truth * total.effective / size)
    assert methods >= {"count", "tail fit"}
    assert max(sum(under), sum(over)) <= stats.binom.ppf(0.99, len(over), 0.05)
    assert sum(under) + sum(over) > 0  # the intervals are not merely wide
    assert np.mean(backgrounds) == pytest.approx(1, abs=0.15)


@given(st.lists(st.tuples(st.booleans(), st.floats(0.01, 100)), min_size=1, max_size=30))
def test_sums_give_the_fraction_that_their_events_give(events):
    passed, weights = map(np.array, zip(*events, strict=True))
    first, second = Proportion.of_sums(Sums.of(weights[passed]), Sums.of(weights)), Proportion.weighted(passed, weights)
    assert (first.value, first.low, first.high) == pytest.approx((second.value, second.low, second.high), abs=1e-6)


def test_relative_errors_add_in_quadrature_and_limits_multiply():
    first, second = Estimate(2, 2 / np.e**3, 2 * np.e**3), Estimate(5, 5 / np.e**4, 5 * np.e**4)
    product = first.times_estimate(second)
    assert (product.value, product.low, product.high) == pytest.approx((10, 10 / np.e**5, 10 * np.e**5))
    assert Estimate(0, 0, 3).times_estimate(Estimate(5, 4, 6)) == Estimate(0, 0, 18)
