"""The first stage's early exit."""

import numpy as np
import pytest
import torch
from support import simulated

import gvdnn
from gvdnn.networks.gate import DISMISSED, RAMP
from gvdnn.pipeline.scores import in_batches, score
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.placement import most_within
from gvdnn.training.gating import MAX_LOSS


@pytest.fixture(scope="module")
def stage():
    return gvdnn.Pipeline.load("pretrained", "cpu").stages["eas_suppression"]


def test_it_dismisses_most_air_showers_and_leaves_the_other_scores_as_they_are(stage):
    events, gate = simulated("eas", 2000), stage.network.gate
    gated, plain, margin = (
        score(stage.network, events),
        in_batches(stage.network, events, "scores"),
        in_batches(gate, events) - gate.cut.item(),
    )
    assert np.mean(margin <= 0) > 0.8
    assert gated[margin <= 0].max() <= DISMISSED < stage.card.threshold.logit
    np.testing.assert_allclose(gated[margin > RAMP], plain[margin > RAMP], atol=1e-4)


def test_it_loses_next_to_none_of_the_neutrinos_that_the_encoder_keeps(stage):
    events, cut = simulated("nu_cosm", 3000), stage.card.threshold.logit
    kept = in_batches(stage.network, events, "scores") >= cut
    assert kept.sum() > 1500
    assert Proportion.of(np.sum(score(stage.network, events)[kept] < cut), kept.sum()).low < MAX_LOSS


def test_a_very_bright_event_always_goes_on(stage):
    events = simulated("eas", 300)
    bright = events.with_hits(q=np.where(events.hit_numbers() == 3, 5000, events.hits.q).astype(np.float32))
    np.testing.assert_allclose(score(stage.network, bright), in_batches(stage.network, bright, "scores"), atol=1e-4)


def test_the_score_has_no_step_at_the_gates_cut(stage):
    gate = stage.network.gate
    scores = gate.blend(gate.cut + torch.linspace(-1, 1, 2001), torch.full((2001,), 4.0))
    assert (scores[0].item(), scores[-1].item()) == pytest.approx((DISMISSED - 1, 4))
    assert 0 <= scores.diff().min() < scores.diff().max() < 0.11


@pytest.mark.parametrize("n_events", [0, 1400, 1500, 5000, 100_000])
def test_the_losses_allowed_are_the_most_whose_upper_limit_meets_the_promise(n_events):
    allowed = most_within(MAX_LOSS, n_events)
    assert allowed < 0 or Proportion.of(allowed, n_events).high <= MAX_LOSS
    assert Proportion.of(allowed + 1, n_events).high > MAX_LOSS
