"""Whether data looks like Monte Carlo, in toy experiments. `studies/verdicts.py` makes more, on simulated events."""

import numpy as np
import pytest
from support import simulated

from gvdnn.evaluation.agreement import ExcessPoint
from gvdnn.evaluation.headlines import headlines, leading_point
from gvdnn.evaluation.probe import probe, tells_apart, verdict
from gvdnn.evaluation.selected import Selected
from gvdnn.evaluation.separation import SampleSize
from gvdnn.io.parquet import write_events
from gvdnn.statistics.estimates import Estimate
from gvdnn.statistics.tails import Scores


def toy(random, shift=0.0):
    """Return the point that leads a report on weighted EAS and on data whose logits are higher by `shift`."""
    eas = Selected(random.normal(size=3000).astype(np.float32), random.uniform(0.5, 2, 3000))
    data = Selected(random.normal(shift, size=2000).astype(np.float32), np.ones(2000))
    return leading_point([ExcessPoint.at(suppression, eas, data) for suppression in (100, 1000)])


def test_perfect_monte_carlo_passes_although_its_interval_often_misses_one():
    random = np.random.default_rng(0)
    points = [toy(random) for _ in range(300)]
    assert {point.suppression for point in points} == {100}
    assert 10 < sum(not point.excess.low <= 1 <= point.excess.high for point in points) < 45
    assert sum(point.differs for point in points) <= 1


def test_a_threefold_excess_fails():
    random = np.random.default_rng(0)
    assert sum(toy(random, shift=0.5).differs for _ in range(20)) >= 18  # 3.4% of the data is above the EAS's 1%


def test_a_fresh_probe_finds_what_a_blind_domain_classifier_missed_and_invents_nothing():
    latents, same, wider = np.random.default_rng(0).normal(size=(3, 1500, 8))
    wider[:, 0] *= 3  # no linear classifier can see it
    alike, unlike = (probe(latents, measured, np.ones(1500)) for measured in (same, wider))
    assert alike.low < 0.5 < alike.high
    assert unlike.value == pytest.approx(2 / np.pi * np.arctan(3), abs=0.04)
    assert verdict(alike, own_auc=0.5) == "the probe finds no difference"
    assert verdict(unlike, own_auc=0.5) == "data differs, and the domain classifier is blind to it"


def test_an_auc_near_a_half_or_with_a_wide_interval_tells_nothing_apart():
    aucs = Estimate(0.52, 0.519, 0.521), Estimate(0.66, 0.57, 0.75), Estimate(0.6, 0.58, 0.62)
    assert list(map(tells_apart, aucs)) == [False, False, True]


def test_the_first_screen_passes_the_same_simulator_and_fails_data_with_neutrinos(pipeline, files, results, evaluated):
    write_events(simulated("eas", 800, seed=9), files.folder / "other_eas.parquet")
    like = evaluated(pipeline, files.keys[0], f"data.exp={files.folder}/other_eas.parquet", "sizes.fits=1")
    *_, passed = headlines(like.models)
    assert passed.answer == "Within errors"
    assert "tells them apart" not in passed.detail
    assert [*headlines({"model": results})][-1].answer.startswith("No: ")


def test_a_working_point_out_of_reach_says_what_it_would_take():
    logits = np.random.default_rng(0).normal(size=100_000).astype(np.float32)
    size, weights = SampleSize(100_000, 100_000, 1_000_000), np.ones(100_000)
    assert size.basis(Scores(logits, weights).working_point(1e-6)) == "needs 30,000,000 triggers"
    assert size.basis(Scores(np.minimum(logits, 2), weights).working_point(1e-3)).startswith("equal scores")
