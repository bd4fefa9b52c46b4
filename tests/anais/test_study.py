from dataclasses import replace

import numpy as np
import pytest
from anais.cases import stage_settings

from gvdnn.anais.training.baselines import OLD_CUTS
from gvdnn.anais.training.populations import select
from gvdnn.anais.training.study import PAPERS_BDT, run_study
from gvdnn.anais.waveforms.features import PAPER
from gvdnn.core.errors import UserError
from gvdnn.events.table import Columns


def populations_of(stage, neutron, blank, background):
    return select(neutron, blank, background, stage.populations, stage.muon_veto, seed=0)


def test_the_simulator_repeats_with_its_seed_and_gives_the_events_asked_for(stage):
    one, again, other = (Columns.concatenate(list(stage.simulator.records("blank", 5000, seed))) for seed in (1, 1, 2))
    assert one.pmt0.shape == (5000, 2520)
    assert np.array_equal(one.pmt1, again.pmt1)
    assert not np.array_equal(one.pmt1, other.pmt1)
    assert (np.diff(one.time) > 0).all()


def test_energy_is_recovered_and_fast_events_dominate_the_blank(samples):
    neutron, blank = samples["neutron"].events, samples["blank"].events
    prompt = neutron.take((neutron.kind == 0) & (neutron.t0 < 260))
    assert np.mean(prompt.energy / prompt.true_energy) == pytest.approx(1, abs=0.06)
    assert np.mean(blank.P1[blank.nphe > 10] < 0.35) > 0.7
    assert not (blank.kind == 0).any()


def test_the_populations_have_the_papers_cuts_and_shares(study):
    train, test = study.populations.train, study.populations.test
    both = Columns.concatenate([train, test])
    signal, noise = both.take(both.signal), both.take(~both.signal)
    assert len(signal.key) == len(noise.key) > 4000
    assert np.all((signal.energy >= 1) & (signal.energy < 2) & (signal.P1 > 0.35) & (signal.t0 < 400))
    assert np.all((noise.nphe >= 10) & (noise.nphe <= 28) & (noise.rms0 < 0.6) & (noise.rms1 < 0.6))
    for part in (train, test):
        assert np.mean(part.P1[~part.signal] < 0.35) == pytest.approx(0.2, abs=0.001)
    assert len(train.key) / len(both.key) == pytest.approx(0.7, abs=0.001)
    flow = {(step.sample, step.cut): step.events for step in study.populations.flow}
    assert flow["neutron", "P1 > 0.35"] == np.sum(study.samples["neutron"].events.P1 > 0.35)
    assert flow["neutron", "trained on"] == train.signal.sum()


def test_no_event_serves_twice_and_the_vetoes_hold(study):
    populations = study.populations
    keys = np.concatenate([part.key for part in (populations.train, *populations.neutron, *populations.background)])
    assert len(np.unique(keys)) == len(keys)
    assert not np.isin(populations.test.key, populations.train.key).any()
    for half in populations.background:
        assert np.all((half.multiplicity == 1) & (half.since_muon > 1))


def test_the_order_of_events_changes_nothing(stage, samples, study):
    backwards = populations_of(stage, *(sample.events.take(slice(None, None, -1)) for sample in samples.values()))
    np.testing.assert_array_equal(backwards.train.P1, study.populations.train.P1)
    np.testing.assert_array_equal(backwards.background.reported.P1, study.populations.background.reported.P1)


def test_overlapping_and_tiny_samples_are_refused(stage, samples):
    neutron, blank, background = (sample.events for sample in samples.values())
    with pytest.raises(UserError, match=r"data.neutron and data.background have .* in common"):
        populations_of(stage, neutron, blank, neutron)
    with pytest.raises(UserError, match=r"the cuts leave.*photoelectrons"):
        populations_of(stage, neutron, blank.take(slice(300)), background)


def test_the_old_cuts_follow_the_published_efficiency_and_excess(study):
    old = study.filters[OLD_CUTS]
    assert old.outcome.efficiency((1, 1.25)).value == pytest.approx(0.255, abs=0.06)  # 15% at 1 keV, and rising
    assert old.outcome.efficiency((2, 6)).value > 0.97
    assert old.outcome.rate((1, 2)).value / 2.7 == pytest.approx(1.5, abs=0.25)
    events = study.populations.background.reported
    passed = events.take(study.grid.passes(events, old.score(events), old.thresholds))
    assert min(passed.n0.min(), passed.n1.min()) == 5


@pytest.mark.parametrize("name", [OLD_CUTS, PAPERS_BDT, "XGBoost"])
def test_the_simulated_rate_and_efficiency_are_recovered(study, name):
    outcome, (efficiency, passing) = study.filters[name].outcome, study.truth(name)
    assert outcome.rate((3, 6)).value == pytest.approx(2.7, rel=0.08)
    assert outcome.efficiency((1, 2)).value == pytest.approx(efficiency.value, abs=0.07)
    assert passing["pickup"] == passing["muon_tail"] == 0


def test_the_extra_features_let_less_noise_pass(study):
    assert study.classifiers[PAPERS_BDT].forest.inputs == list(PAPER)
    noise = study.populations.background.reported
    noise = noise.take(noise.kind > 0)
    (papers_efficiency, papers), (efficiency, own) = (
        study.at_papers_efficiency(name, noise) for name in study.classifiers
    )
    assert efficiency.value == pytest.approx(papers_efficiency.value, abs=0.03)
    assert own.passed < 0.85 * papers.passed
    assert study.gain("XGBoost") > 1.05


def test_repeated_events_are_refused_and_a_stray_one_counts_once(stage, samples, study):
    neutron, blank, background = (sample.events for sample in samples.values())
    with pytest.raises(UserError, match=r"data.background holds .* more than once"):
        populations_of(stage, neutron, blank, Columns.concatenate([background, background.take(slice(4000))]))
    stray = background.take(np.flatnonzero(background.n0 > 10)[:3])
    found = populations_of(stage, neutron, blank, Columns.concatenate([background, stray]))
    assert len(found.background.reported.key) == len(study.populations.background.reported.key)


def restudy(samples, background, *overrides):
    """Train on `background` as if it came from files."""
    from_files = replace(samples["background"], events=background, sources=["a.root"])
    stage = stage_settings("adaboost.trees=3", "xgboost.trees=30", *overrides)
    return run_study(samples | {"background": from_files}, stage, seed=0)


def test_a_module_that_was_live_for_less_time_needs_its_own_live_time(samples, study):
    events, days = samples["background"].events, study.live_days[0]

    def stopping_at(share):
        return events.take((events.detector > 0) | (events.time < np.quantile(events.time, share)))

    with pytest.raises(UserError, match=r"module 0 has 2\d% of the others' scintillation.*list by module"):
        restudy(samples, stopping_at(0.25), f"live_days={days}")
    with pytest.raises(UserError, match=r"module 0 has no events during 1\d% "):
        restudy(samples, stopping_at(0.8), f"live_days={days}")
    whole = restudy(samples, events, f"live_days={days}").filters["XGBoost"].outcome
    short = restudy(samples, stopping_at(0.25), f"live_days=[{days / 4},{days},{days}]").filters["XGBoost"].outcome
    modulation = study.stage.physics.modulation[0]
    assert short.sensitivity(modulation).value == pytest.approx(whole.sensitivity(modulation).value, rel=0.03)
    assert short.rate((3, 6)).value == pytest.approx(2.7, rel=0.08)


def test_a_module_without_neutrons_is_refused(samples):
    blank = samples["blank"].events.take(slice(-500, None))
    mixed = Columns.concatenate([samples["background"].events, Columns(blank | {"detector": np.full(500, 9)})])
    with pytest.raises(UserError, match=r"module 9 is in data.background.*blank_module=9"):
        restudy(samples, mixed)


def test_like_modules_share_thresholds_and_a_fixed_efficiency_is_met(samples, study):
    assert not np.ptp(study.filters["XGBoost"].thresholds, axis=0).any()
    fixed = restudy(samples, samples["background"].events, "efficiency=[[1,0.5],[2,0.9]]").filters["XGBoost"].tuned
    assert [fixed.efficiency(one).value for one in ((1, 1.25), (1.5, 1.75), (3, 6))] == pytest.approx(
        [0.55, 0.75, 0.9], abs=0.01
    )
