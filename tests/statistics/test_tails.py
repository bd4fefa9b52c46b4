import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.tails import Profile, Scores, excess, median_of


def gaussian(random, n, mean=0.0, drawn_at=None):
    """Unit Gaussian logits. Drawn around another mean, they get the weights that make up for it."""
    drawn_at = mean if drawn_at is None else drawn_at
    logits = random.normal(drawn_at, 1, n)
    return Scores(logits.astype(np.float32), norm.pdf(logits, mean) / norm.pdf(logits, drawn_at))


def test_asking_one_in_a_million_of_1e5_events_gives_a_limit_and_the_size_it_needs():
    random = np.random.default_rng(0)
    point = gaussian(random, 100_000).working_point(1e-6)
    recall = gaussian(random, 10_000, mean=5).at(point)
    assert recall.value is None
    assert recall.high > norm.sf(norm.isf(1e-6), 5)
    assert f"{recall:.0%}".startswith("at most ")
    assert point.needed == 3_000_000
    assert excess(Proportion.of(5, 1000), point).value is None


def test_three_events_above_the_threshold_are_just_enough():
    random = np.random.default_rng(0)
    assert [gaussian(random, n).working_point(1e-3).needed for n in (2999, 3000)] == [3000, None]


def test_tied_scores_give_a_limit():
    logits = np.minimum(np.random.default_rng(0).normal(size=100_000), 2).astype(np.float32)  # 2.3% are at the top
    eas = Scores(logits, np.ones(len(logits)))
    point = eas.working_point(1e-3)
    assert eas.at(point).value is None
    assert eas.working_point(0.1).needed is None


def test_one_heavy_event_is_not_a_tail():
    weights = np.r_[9.0, np.full(9, 0.1), np.ones(9990)]
    assert Scores(-np.arange(10_000, dtype=np.float32), weights).working_point(1e-3).needed


def test_light_events_cannot_vouch_for_heavy_ones():
    weights = np.r_[np.full(1000, 1e-3), np.ones(1000)]  # of the heavy kind, one in 300 might well score high
    assert Scores(-np.arange(2000, dtype=np.float32), weights).working_point(1e-4).needed == 30_000


@pytest.mark.parametrize(("share", "drawn_at"), [(0.1, 0), (2e-3, 0), (0.02, 0.7), (0.99, 0)])
def test_intervals_cover_the_truth_and_are_not_needlessly_wide(share, drawn_at):
    random, mean = np.random.default_rng(1), norm.isf(share) + 0.5
    found = [
        gaussian(random, 2000, mean).at(gaussian(random, 3000, 0, drawn_at).working_point(share)) for _ in range(150)
    ]
    coverage = np.mean([share.low < norm.cdf(0.5) < share.high for share in found])
    assert coverage > 0.85
    assert coverage < 0.995 or drawn_at  # uneven weights are treated with caution


def test_the_interval_of_the_excess_covers_the_truth():
    random, true, covered = np.random.default_rng(2), norm.sf(norm.isf(0.01), 0.3) / 0.01, []
    for _ in range(150):
        point = gaussian(random, 3000).working_point(0.01)
        found = excess(gaussian(random, 4000, mean=0.3).above(point.threshold), point)
        covered.append(found.low < true < found.high)
    assert 0.85 < np.mean(covered) < 0.995


@given(st.lists(st.tuples(st.integers(-5, 5), st.floats(0.01, 100)), min_size=1, max_size=60), st.floats(1e-4, 0.999))
def test_any_sample_gives_ordered_ends(events, share):
    logits, weights = np.array(events).T
    scores = Scores(logits.astype(np.float32), weights)
    point = scores.working_point(share)
    found = scores.at(point)
    assert point.loosest <= point.strictest
    assert 0 <= found.low <= (found.low if found.value is None else found.value) <= (found.high or 1) <= 1


def test_a_profile_keeps_its_last_edge_and_leaves_out_the_unknown():
    profile = Profile.of(np.array([0, 1, 2, np.nan]), np.arange(3.0), np.array([1, 0, 1, 1]), np.array([1, 1, 3, 1]))
    assert [(share.value, share.total) for share in profile.shares] == [(1, 1), (0.75, 2)]


def test_the_median_follows_the_weights():
    assert median_of(np.arange(5.0), np.array([1, 1, 1, 1, 9.0])).value == 4
