from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, ks_2samp, mannwhitneyu

from gvdnn.statistics.comparisons import area_under_curve, kolmogorov_distance
from gvdnn.statistics.cut_flow import at_the_end, counted_flow, weighted_flow
from gvdnn.statistics.estimates import Estimate, Proportion, poisson
from gvdnn.statistics.thresholds import threshold_at_recall, threshold_at_suppression

logits = st.lists(st.integers(-20, 60), min_size=1, max_size=200).map(lambda values: np.float32(values))


@pytest.mark.parametrize(("passed", "total"), [(0, 50), (3, 1000), (20, 20)])
def test_intervals_are_clopper_pearson_with_or_without_equal_weights(passed, total):
    expected = tuple(binomtest(passed, total).proportion_ci(0.9))
    for share in (Proportion.of(passed, total), Proportion.weighted(np.arange(total) < passed, np.full(total, 0.3))):
        assert (share.low, share.high) == pytest.approx(expected)


def test_hits_that_stand_and_fall_with_their_event_count_once():
    passed = np.arange(100) < 30
    by_hits, by_events = Proportion.weighted(10 * passed, np.ones(100), np.full(100, 10)), Proportion.of(30, 100)
    assert (by_hits.low, by_hits.high) == pytest.approx((by_events.low, by_events.high))


def test_no_passing_event_gives_a_limit_and_no_event_gives_no_figure():
    assert Proportion.of(0, 100_000).as_suppression() == "over 33,381-fold"  # 100,000 / -ln(0.05)
    assert Proportion.weighted(np.zeros(0), np.zeros(0)).value is None


@given(logits, st.sampled_from([0.5, 0.9, 0.99]))
def test_the_recall_threshold_is_the_highest_that_keeps_the_recall(logits, recall):
    threshold = threshold_at_recall(logits, np.ones(len(logits)), recall)
    assert np.mean(logits >= threshold) >= recall > np.mean(logits > threshold)


@given(logits, st.sampled_from([2, 10, 1e6]))
def test_the_suppression_threshold_is_the_lowest_that_suppresses_enough_even_with_ties(logits, suppression):
    threshold, reached = threshold_at_suppression(logits, np.ones(len(logits)), suppression)
    n_passing = np.sum(logits >= np.float32(threshold))
    assert n_passing * suppression <= len(logits) < np.sum(logits >= threshold - 0.5) * suppression
    assert reached == (n_passing > 0)


def test_one_in_a_million_needs_a_million_events():
    scores = np.arange(2_000_000, dtype=np.float32)
    assert threshold_at_suppression(scores, np.ones(len(scores)), 1e6) == (pytest.approx(1_999_997, abs=0.5), True)
    assert threshold_at_suppression(scores[:100_000], np.ones(100_000), 1e6) == (pytest.approx(99_999, abs=0.5), False)


def test_light_events_in_the_tail_do_not_vouch_for_heavy_ones():
    scores = np.arange(2000, dtype=np.float32)
    weights = np.where(scores >= 1000, 1e-4, 1)
    assert not threshold_at_suppression(scores, weights, 1e6)[1]
    assert Proportion.weighted(scores >= 1995, weights).high == pytest.approx(Proportion.of(0, 1000).high, rel=0.01)


def test_an_estimate_is_written_with_its_interval_or_as_a_limit():
    assert f"{Estimate(2, 1, 4).times(10):.0f}" == "20 (10 to 40)"
    assert f"{Estimate(0.5, 0.25, 1).inverse():.0f}" == "2 (1 to 4)"
    assert f"{Proportion.of(0, 1000).inverse():.0f}" == "at least 334"
    assert f"{poisson(0).limit_if_zero():.1f}" == "at most 3.0"
    assert f"{Proportion.of(1, 4)}" == "25.00% (1.27% to 75.14%)"


def test_a_cut_flow_from_counts_is_that_from_events_of_equal_weight():
    cuts, counts = {1: "first", 3: "second"}, {0: 5, 1: 10, 3: 20, 4: 65}
    counted = counted_flow(cuts, counts)
    assert {cut: left.as_counts() for cut, left in counted.items()} == {"first": "85 of 100", "second": "65 of 100"}
    weighted = weighted_flow(cuts, np.repeat(list(counts), list(counts.values())), np.full(100, 0.2))
    assert astuple(at_the_end(weighted)) == pytest.approx(astuple(counted["second"]))


def test_the_kolmogorov_distance_and_the_auc_agree_with_scipy():
    random = np.random.default_rng(0)
    low, high, repeats = random.poisson(5, 300), random.poisson(6, 200), random.integers(1, 4, 300)
    unrolled = low.repeat(repeats)
    assert kolmogorov_distance(low, high, repeats) == pytest.approx(ks_2samp(unrolled, high).statistic)
    auc = mannwhitneyu(high, unrolled).statistic / len(high) / len(unrolled)
    assert area_under_curve(low, high, repeats).value == pytest.approx(auc)
