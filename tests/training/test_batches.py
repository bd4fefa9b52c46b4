from dataclasses import replace

import numpy as np
import pytest
import torch
from support import simulated
from training.cases import samples_of, settings_of

from gvdnn.events.keys import Split, split_of
from gvdnn.events.selection import count_clustered
from gvdnn.events.table import Events
from gvdnn.io.parquet import write_events
from gvdnn.networks.embeddings import Tokens
from gvdnn.networks.models import Output
from gvdnn.pipeline.folder import PRETRAINED
from gvdnn.pipeline.scores import score
from gvdnn.pipeline.stage import load_stages
from gvdnn.training.batches import augment, flip_z
from gvdnn.training.datamodule import StageData
from gvdnn.training.metrics import BackgroundAtRecall
from gvdnn.training.plans import plan_of
from gvdnn.training.settings import Augmentation


@pytest.fixture(scope="module")
def training():
    return settings_of("encoder.noise_filter.domain_batch_size=200")


@pytest.fixture(scope="module")
def samples(training):
    return samples_of(training)


def data_of(stage, training, samples, seed=0):
    return StageData(samples, plan_of(training, stage).settings, training.encoder[stage], 1000, seed)


def test_a_batch_is_a_pure_function_of_seed_step_and_rank(training, samples):
    def hits(seed, step, rank, before=()):
        batches = data_of("eas_suppression", training, samples, seed).batches(rank, n_ranks=2)
        for earlier in before:
            batches[earlier]
        return batches[step].events.hits.T

    assert torch.equal(hits(0, 5, 1), hits(0, 5, 1, before=(9, 5, 0)))
    for other in (hits(1, 5, 1), hits(0, 6, 1), hits(0, 5, 0)):
        assert not torch.equal(hits(0, 5, 1)[:100], other[:100])


@pytest.mark.parametrize("rank", [0, 1])
def test_every_step_of_every_rank_mixes_two_one_one_and_equal_domain_samples(training, samples, rank):
    plan = plan_of(training, "eas_suppression")
    data, recipe = StageData(samples, plan.settings, plan.recipe, 1000, 0), plan.recipe
    quarter, domain = recipe.batch_size // 4, recipe.domain_batch_size
    assert [draw.size for draw in data.labelled] == [2 * quarter, quarter, quarter]
    assert [(draw.size, draw.events.rows.neutrino[0]) for draw in data.simulated] == [(domain, 0)]
    batch = data.batches(rank, n_ranks=2)[3]
    assert batch.neutrino.tolist() == [False] * 2 * quarter + [True] * 2 * quarter
    assert batch.measured.tolist() == [False] * domain + [True] * domain
    assert len(batch.events.offsets) - 1 == 4 * quarter + 2 * domain


def test_batches_hold_only_training_events_and_repeat_none_before_all_are_seen(training, samples):
    data = data_of("eas_suppression", training, samples)
    draw = data.labelled[0]
    keys = np.concatenate([draw.at(turn).rows.key for turn in range(len(draw.order) // draw.size)])
    assert len(set(keys)) == len(keys)
    assert set(split_of(keys)) == {Split.TRAIN}
    assert set(split_of(data.validation.rows.key)) == {Split.VALIDATION}


def test_faint_events_are_thinned_among_the_labelled_ones_only(training, samples):
    data = data_of("eas_suppression", training, samples)
    labelled, domain = data.labelled[0], data.simulated[0]
    faint = labelled.events.rows.n_true_hits < 6
    assert np.sum(~faint[labelled.order]) == np.sum(~faint)
    assert np.sum(faint[labelled.order]) == pytest.approx(0.1 * faint.sum(), abs=1)
    assert len(domain.order) == domain.events.rows.in_domain.sum()


def test_half_of_the_domain_events_are_flipped_and_no_labelled_one(training, samples):
    data = data_of("noise_filter", training, samples)
    plain = Events.concatenate([draw.at(0) for draw in (*data.labelled, *data.simulated, *data.measured)])
    batch = data.batches()[0]
    flipped = plain.count(batch.events.hits[4].numpy() == -plain.hits.z) == plain.n_hits
    labelled, simulated, measured = np.split(flipped, len(batch.neutrino) + np.array([0, 200]))
    assert not labelled.any()
    assert [simulated.mean(), measured.mean()] == pytest.approx([0.5, 0.5], abs=0.12)


def test_both_domain_samples_pass_the_label_free_cut(training, samples):
    data = data_of("noise_filter", training, samples)
    for draw in (*data.simulated, *data.measured):
        assert count_clustered(draw.at(0)).min() >= training.da.min_clustered_hits > count_clustered(draw.events).min()


def test_measured_events_carry_no_truth_into_training(samples):
    assert set(samples["exp"].events[Split.TRAIN].hits) == {"q", "t", "x", "y", "z", "string"}


def test_the_last_stage_sees_every_sample_behind_the_noise_filter(training, samples):
    noise_filter = load_stages(PRETRAINED)["noise_filter"]
    for name in ("eas", "exp"):
        before = samples[name].events[Split.TEST]
        probability = 1 / (1 + np.exp(-score(noise_filter.network, before)[:, 0]))
        kept = before.count(probability > 0.8)
        with training.open_cache() as cache:
            after = samples[name].filtered_by(noise_filter, 5, cache).events[Split.TEST]
        assert after.n_hits.tolist() == kept[kept >= 5].tolist()
        assert len(after)


def test_a_faint_neutrino_is_background_to_the_first_stage_only(training, samples):
    batch = data_of("eas_suppression", training, samples).batches()[0]
    batch = batch._replace(neutrino=torch.tensor([True, True, False]), n_true_hits=torch.tensor([5, 6, 30]))
    for stage, expected in (("eas_suppression", [False, True, False]), ("nu_selection", [True, True, False])):
        assert plan_of(training, stage).new_module().labels(batch).tolist() == expected


def test_augmentation_adds_the_stated_noise_and_keeps_time_order():
    events, sigma = simulated("eas", 300), (0.05, 5, 1, 1, 2)
    numbered = events.with_hits(number=np.arange(events.offsets[-1]))
    noisy = augment(numbered, Augmentation(sigma=sigma, rotate=False), np.random.default_rng(0))
    order = noisy.hits.number
    assert [np.std(noisy.hits[name] - events.hits[name][order]) for name in "qtxyz"] == pytest.approx(sigma, rel=0.03)
    assert np.all(np.diff(noisy.hits.t)[noisy.hit_numbers()[1:] > 0] >= 0)


def test_augmentation_turns_each_event_as_a_whole_by_its_own_angle():
    events = simulated("eas", 300)
    turned = augment(events, Augmentation(sigma=(0,) * 5, rotate=True), np.random.default_rng(0))
    turn = (turned.hits.x + 1j * turned.hits.y) / (events.hits.x + 1j * events.hits.y)
    np.testing.assert_allclose(turn, events.per_hit(turn[events.offsets[:-1]]), atol=1e-4)
    np.testing.assert_allclose(abs(turn), 1, atol=1e-4)
    assert abs(turn.mean()) < 0.15
    turn_of_truth = np.exp(1j * np.radians(turned.rows.azimuth - events.rows.azimuth))
    np.testing.assert_allclose(turn_of_truth, turn[events.offsets[:-1]], atol=1e-4)


def test_a_flip_turns_the_true_zenith_with_the_hits():
    events = simulated("eas", 300)
    flipped = flip_z(events, np.random.default_rng(0))
    sign = (flipped.hits.z / events.hits.z)[events.offsets[:-1]]
    assert set(sign) == {-1, 1}
    cos = np.cos(np.radians([events.rows.zenith, flipped.rows.zenith]))
    np.testing.assert_allclose(cos[1], sign * cos[0], atol=1e-5)


def test_a_sample_is_drawn_evenly_across_and_within_files_in_any_order(tmp_path):
    events = simulated("eas", 5000).with_rows(key=np.arange(5000, dtype=np.uint64))
    files = [tmp_path / f"{number}.parquet" for number in range(5)]
    for file, rows in zip(files, np.split(np.arange(5000), 5), strict=True):
        write_events(events.take(rows), file)

    def drawn(files):
        training = settings_of(f"data.eas=[{','.join(map(str, files))}]", "data.events.eas=1000")
        splits = samples_of(training, ["eas"])["eas"].events
        return {split: sorted(events.rows.key.tolist()) for split, events in splits.items()}

    assert (keys := drawn(files)) == drawn(files[::-1])
    assert np.bincount(np.concatenate(list(keys.values())) // 500) == pytest.approx(np.full(10, 100), abs=30)


def test_the_validation_metric_ranks_logits_that_a_sigmoid_would_saturate():
    metric = BackgroundAtRecall(0.5)
    metric.update(torch.tensor([40.0, 43.0]), torch.tensor([True, True]))
    metric.update(torch.tensor([0.2, 0.9, 42.0, 44.0]), torch.zeros(4, dtype=bool))
    assert metric.compute() == 0.25


def test_weights_enter_the_loss_only_when_asked_and_each_class_keeps_its_share(training, samples):
    events = samples["eas"].events[Split.TRAIN]
    heavy = events.with_rows(weight=np.where(events.rows.key % 2 == 0, 50, 0).astype(np.float32))
    samples = samples | {"eas": replace(samples["eas"], events=samples["eas"].events | {Split.TRAIN: heavy})}
    plan = plan_of(training, "noise_filter")
    plain, weighted = (
        StageData(samples, plan.settings.model_copy(update={"weighted": flag}), plan.recipe, 100, 0).batches()[0]
        for flag in (False, True)
    )
    assert set(plain.weight.tolist()) == {1}
    assert sorted(set(weighted.weight[~weighted.neutrino].tolist())) == pytest.approx([0, 2], abs=0.2)

    module = plan.new_module()
    scores = torch.ones(len(weighted.events.hits.T), 2, requires_grad=True)
    sum(module.task_losses(Output(None, scores, Tokens(None, None, None, None)), weighted).values()).backward()
    assert torch.equal(scores.grad[: len(weighted.signal)].any(dim=1), weighted.hit_weight > 0)
