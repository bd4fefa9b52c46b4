"""Training for the tail: a range of distortions, mined air showers, doubtful hits and the veto on flashes."""

import numpy as np
import pytest
from support import simulated
from training.cases import card, samples_of, settings_of, train

import gvdnn
from gvdnn.events.keys import Split, split_of
from gvdnn.io.parquet import write_events
from gvdnn.networks.gate import OPEN
from gvdnn.pipeline.scores import score
from gvdnn.pipeline.stage import seen_by
from gvdnn.pipeline.status import Status
from gvdnn.thresholding.vetoing import cut_for, veto_logits
from gvdnn.training.distorting import RandomDistortions
from gvdnn.training.mining import MARGIN, mine, streams_of
from gvdnn.training.plans import plan_of


@pytest.fixture(scope="module")
def pretrained():
    return gvdnn.Pipeline.load("pretrained")


def test_a_share_of_the_training_events_is_distorted_within_the_range_and_no_other():
    events = simulated("eas", 4000)
    after = RandomDistortions(share=0.5, ranges={"charge_scale": (2, 3), "time_smear_ns": None}).apply(events)
    events, after = (own.take(np.argsort(own.rows.key)) for own in (events, after))
    gain = (after.hits.q / events.hits.q)[events.offsets[:-1]]
    is_training, distorted = split_of(events.rows.key) == Split.TRAIN, gain != 1
    assert not distorted[~is_training].any()
    assert distorted[is_training].mean() == pytest.approx(0.5, abs=0.03)
    assert 2 <= gain[distorted].min() < gain[distorted].max() - 0.1 < 3


def test_a_model_of_distorted_events_still_knows_that_z_points_up(tmp_path):
    train(tmp_path, "stage=eas_suppression", "distort.share=1", "data.events.exp=0")
    events = simulated("eas", 1000)
    with pytest.raises(gvdnn.UserError, match="Is z a depth"):
        gvdnn.Pipeline.load(tmp_path).refuse_unfamiliar(events.with_hits(z=-events.hits.z))


@pytest.mark.parametrize("ranges", ["time_smear_ns=[-1,5]", "dead_share=[0,2]"])
def test_an_impossible_range_is_refused(ranges):
    with pytest.raises(gvdnn.UserError, match=ranges.partition("=")[0]):
        settings_of(f"distort.ranges.{ranges}")


def test_mining_keeps_the_training_events_that_nearly_pass_the_first_stage(pretrained):
    training, first = settings_of(), pretrained.stages["eas_suppression"]
    eas = samples_of(training, ["eas"])["eas"]
    with training.open_cache() as cache:
        mined = mine(eas.sample, [first], training, cache, None)
    events, found = eas.events[Split.TRAIN], mined.events[Split.TRAIN]
    hard = score(first.network, events) >= first.card.threshold.logit - MARGIN
    assert 0 < hard.sum() < 0.05 * len(events)
    assert set(found.rows.key[found.n_hits > 0]) == set(events.rows.key[hard])
    assert not len(mined.events[Split.VALIDATION])


def test_inclined_air_showers_are_mined_from_the_simulator_alone():
    training = settings_of("stages.nu_selection.mining.inclined=200")
    (sample,) = streams_of(plan_of(training, "nu_selection").settings.mining, {}, training).values()
    zenith = np.concatenate([events.rows.zenith for events in sample.events()])
    assert (len(zenith), zenith.min() > 90, zenith.max() < 125.1) == (200, True, True)
    with pytest.raises(gvdnn.UserError, match="inclined draws from the simulator"):
        plan_of(settings_of("stages.nu_selection.mining.inclined=200", "data.eas=mc.h5"), "nu_selection")


def test_noise_triggers_are_mined_by_default_at_twice_the_usual_noise():
    training = settings_of()
    samples = samples_of(training)
    (sample,) = streams_of(plan_of(training, "nu_selection").settings.mining, samples, training).values()
    louder, usual = next(sample.events()), samples["noise"].events[Split.TRAIN]
    assert (sample.name, louder.n_hits.mean() / usual.n_hits.mean()) == ("noise", pytest.approx(2, abs=0.25))


def test_all_training_events_of_the_stream_count_as_seen_also_in_a_users_files(tmp_path, capsys):
    """To leave out only the hard ones would hide the tail from a later threshold."""
    eas = simulated("eas", 4000, seed=5)
    write_events(eas, tmp_path / "eas.parquet")
    for name in ("nu_atm", "nu_cosm"):
        write_events(simulated(name, 1000), tmp_path / f"{name}.parquet")
    files = [f"data.{name}={tmp_path / name}.parquet" for name in ("eas", "nu_atm", "nu_cosm")]
    sizes = ("data.events.eas=1000", "stage.mining.events=4000", "data.extra_backgrounds=false")
    train(tmp_path / "out", "stage=nu_selection", "upstream=pretrained", *files, *sizes)
    assert "Mining has found" in capsys.readouterr().out
    seen = seen_by([gvdnn.Pipeline.load(tmp_path / "out").stages["nu_selection"]]).among(eas, set())
    split = split_of(eas.rows.key)
    assert seen[split == Split.TRAIN].all()
    assert not seen[split == Split.TEST].any()
    assert card(tmp_path / "out", "nu_selection")["trained_on"]["samples"]["mined"]["train"] > 0


def test_the_last_stage_sees_doubtful_hits_and_none_below_them(pretrained):
    events, last = simulated("nu_atm", 300), pretrained.stages["nu_selection"]
    verdicts = pretrained.judge(events, cascade=False)
    scored, hit_logit = np.isfinite(verdicts.rows.nu_logit), verdicts.hits.hit_logit

    def seeing_from(lowest):
        return last.score(events.with_hits(hit_logit=hit_logit).keep_hits(hit_logit >= lowest).take(scored))[:, 0]

    expected = verdicts.rows.nu_logit[scored]
    np.testing.assert_allclose(seeing_from(last.card.architecture.doubtful_hits), expected, atol=1e-3)
    assert np.abs(seeing_from(pretrained.stages["noise_filter"].card.threshold.logit) - expected).max() > 0.1


def test_the_vetos_cut_lets_as_many_flashes_pass_as_its_limit_allows():
    pipeline = gvdnn.Pipeline.load("pretrained")
    flashes, network = simulated("flash", 900), pipeline.stages["nu_selection"].network
    network.veto.cut.fill_(OPEN)
    verdicts = pipeline.judge(flashes, cascade=True)
    hit_logit, passing = verdicts.hits.hit_logit, verdicts.status == Status.candidate
    given = flashes.with_hits(hit_logit=hit_logit).keep_hits(hit_logit >= -2.5).take(passing)
    assert len(given) > 20
    # Of 10,000, the 95% upper limit is 9.2e-4 for a count of 4, and 1.05e-3 for one of 5.
    for n_triggers, allowed in ((10_000, 4), (900, 0)):
        network.veto.cut.fill_(cut_for(veto_logits(network, given), n_triggers))
        n_left = np.sum(pipeline.judge(flashes, cascade=True).status == Status.candidate)
        assert allowed / 2 <= n_left <= allowed
