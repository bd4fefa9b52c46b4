import math
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import config_of, random_events
from training.cases import STAGES

from gvdnn.events.light import GROUP_VELOCITY
from gvdnn.events.prepare import prepare
from gvdnn.events.table import offsets_of
from gvdnn.networks import geometry, ragged
from gvdnn.networks.adversary import reverse_gradient
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.encoder import Block
from gvdnn.networks.losses import focal_loss, t_res_loss
from gvdnn.networks.packing import pack
from gvdnn.networks.ragged import Ragged
from gvdnn.pipeline.scores import score
from gvdnn.pipeline.stage import build_network

ENCODERS = {name: config_of("train", f"encoder={name}")["encoder"] for name in ("paper", "lightcone")}


def architecture(encoder, stage, **changes):
    return Architecture.parse(ENCODERS[encoder][stage]["architecture"] | changes)


def network(encoder, stage, **changes):
    torch.manual_seed(0)
    return build_network(stage, architecture(encoder, stage, **changes)).eval()


def scored_events(counts):
    """Prepared events with a noise filter's logits, which the last stage reads."""
    events = prepare(random_events(counts))
    return events.with_hits(hit_logit=np.linspace(-2, 6, sum(counts), dtype=np.float32))


def test_the_published_event_network_has_the_published_size():
    assert sum(p.numel() for p in network("paper", "eas_suppression").parameters()) == 404_161


def test_the_published_block_is_torchs_stock_layer():
    block = Block(architecture("paper", "eas_suppression"))
    stock = torch.nn.TransformerEncoderLayer(128, 4, 128, dropout=0, batch_first=True)
    torch.nn.utils.vector_to_parameters(torch.nn.utils.parameters_to_vector(block.parameters()), stock.parameters())
    tokens, padding = torch.randn(2, 9, 128), torch.arange(9) >= torch.tensor([[9], [4]])
    bias = torch.zeros(2, 1, 1, 9).masked_fill(padding[:, None, None], -torch.inf)
    expected = stock(tokens, src_key_padding_mask=padding).flatten(0, 1)
    torch.testing.assert_close(block(tokens.flatten(0, 1), bias, None), expected)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    ("encoder", "pooling"),
    [("paper", "class_token"), ("paper", "mean"), ("lightcone", "mean"), ("lightcone", "attention")],
)
def test_an_event_scores_alike_alone_and_in_any_company(encoder, stage, pooling):
    model, events = network(encoder, stage, pooling=pooling), scored_events([30, 1, 500, 7, 80, 16, 17])
    alone = np.concatenate([score(model, events.take(np.array([row]))) for row in range(len(events))])
    np.testing.assert_allclose(score(model, events), alone, atol=1e-4)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_every_weight_gets_a_finite_gradient_in_mixed_precision_too(encoder, stage):
    model, events = network(encoder, stage), Ragged.of(scored_events([1, 40, 5]))
    with torch.autocast("cpu", torch.bfloat16):
        output, of_gate = model(events), model.gate(events).sum() if model.gate else 0
    of_veto = model.veto(output.latent).sum() if getattr(model, "veto", None) else 0
    assert output.scores.dtype == torch.float32
    (output.scores.sum() + output.latent.sum() + of_gate + of_veto).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


def test_hits_that_all_rank_alike_are_all_attended_to():
    events = random_events([60])
    events = prepare(events.with_hits(q=np.ones(60), t=2000.0 * np.arange(60)))
    assert len(network("lightcone", "eas_suppression").encoder(Ragged.of(events)).tokens.hit_index) == 60


def test_only_the_best_hits_are_attended_to():
    events = Ragged.of(prepare(random_events([80, 10])))
    assert len(network("lightcone", "eas_suppression").encoder(events).tokens.hit_index) == 16 + 10


@given(st.lists(st.integers(1, 90), min_size=1, max_size=40), st.sampled_from([64, 1 << 12, 1 << 16]))
def test_pieces_give_every_event_and_hit_its_own_result(counts, budget):
    events = Ragged.of(random_events(counts))
    charges = events.hits[0]

    def totals(index, mask):
        return (charges[index] * mask).sum(1)

    def packed_totals(piece):
        row = piece.first // piece.hit.shape[1]
        own = piece.event[row] == piece.event.take(piece.first)[..., None]
        return (charges[piece.hit][row] * own).sum(-1).flatten(), charges[piece.hit].flatten()

    with mock.patch.dict(ragged.PAIR_BUDGET, cpu=budget), mock.patch.dict(ragged.PIECE_COST, cpu=budget // 8):
        of_events, of_hits = events.map(packed_totals)
        for found in (of_events, events.reduce(totals)):
            torch.testing.assert_close(found, torch.stack([own.sum() for own in charges.split(counts)]))
        assert torch.equal(of_hits, charges)
        assert torch.equal(torch.cat([run.hits for run in events.runs(24)], dim=1), events.hits)


def test_short_events_share_rows_so_that_few_slots_are_padding():
    counts = 5 + np.random.default_rng(0).geometric(0.15, 300)
    (rectangle,) = pack(offsets_of(counts), max_pairs=1 << 22, max_waste=1 << 22).rectangles
    assert counts.sum() / rectangle.hit.size > 0.9


def test_coincidences_of_two_hits_match_a_hand_calculation():
    # 4 p.e. arrive 30 m higher and 15 m of light path later; the third hit is far too late for either.
    hits = torch.tensor([[1.0, 0, 0, 0, 0], [4, 15 / GROUP_VELOCITY, 0, 0, 30], [9, 2000, 0, 0, 15]])
    amount, vertical, late = geometry.Coincidences()(Ragged.one(hits.T), rows=torch.zeros(3))
    assert amount[:, 0].tolist() == pytest.approx([0] + 3 * [math.log(1 + 2)])
    assert vertical[1].tolist() == pytest.approx([0.5 * 2 / 2.1, 0.5 * 1 / 1.1, 0])
    assert late[1].tolist() == pytest.approx([0.5 * 2 / 2.1, -0.5 * 1 / 1.1, 0])


def test_focal_loss_matches_its_formula_and_survives_huge_logits():
    p = 1 / (1 + math.exp(-1))
    expected = (-((1 - p) ** 2) * math.log(p) - p**2 * math.log(1 - p)) / 2
    assert focal_loss(torch.ones(2), torch.tensor([True, False]), 1.0, gamma=2).item() == pytest.approx(expected)
    assert focal_loss(torch.tensor([200.0]), torch.tensor([False]), 1.0, gamma=2).item() == pytest.approx(200)


@pytest.mark.parametrize(("t_res", "expected"), [(-7, 5), (17, 15), (2 + 15 * math.e, 30)])
def test_the_t_res_loss_is_linear_up_to_15_ns_and_logarithmic_beyond(t_res, expected):
    assert t_res_loss(torch.tensor([2.0]), torch.tensor([t_res]), knee=15).item() == pytest.approx(expected / 26.2)


def test_the_t_res_loss_of_no_hits_is_zero():
    assert t_res_loss(torch.zeros(0), torch.zeros(0), knee=15) == 0


def test_gradient_reversal_changes_only_the_gradient():
    value = torch.tensor([1.5, -2.0], requires_grad=True)
    result = reverse_gradient(value, 0.25)
    (3 * result).sum().backward()
    assert result.tolist() == [1.5, -2.0]
    assert value.grad.tolist() == [-0.75, -0.75]
