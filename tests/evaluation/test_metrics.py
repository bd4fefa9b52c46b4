from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit
from scipy.stats import linregress, wasserstein_distance
from support import SMALL_SAMPLES, simulated

from gvdnn import Pipeline, UserError
from gvdnn.evaluation import agreement, noise
from gvdnn.evaluation.candidates import without_one_hit
from gvdnn.evaluation.inputs import Seen, samples_of
from gvdnn.evaluation.job import evaluate
from gvdnn.evaluation.study import Reservoir, Study
from gvdnn.evaluation.summary import comparable, headlines
from gvdnn.events.keys import Split, split_of
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events
from gvdnn.io.parquet import write_events


@pytest.fixture(scope="module")
def tables(pipeline, files):
    """What `predict` says of each file, to count by hand."""
    tables = {}
    for name, events in files.events.items():
        table = pipeline.predict(events, cascade=False, hits=False).to_pandas()
        selected = (table.n_signal_hits >= 8) & (table.n_signal_strings >= 3)
        tables[name] = table.assign(selected=selected, weight=events.rows.get("weight", 1.0))
    return tables


def test_efficiency_is_given_from_the_trigger_through_every_stage(results, tables):
    for name in ("eas", "nu_cosm"):
        table, flow = tables[name], results["cut_flow"]["flows"][name]
        first = table.status != "eas_suppressed"
        by_hand = [table.n_hits > 0, first, first & table.selected, table.candidate]
        assert [(share.passed, share.total) for share in flow.values()] == [(cut.sum(), len(table)) for cut in by_hand]
        assert [share.value for share in flow.values()] == pytest.approx(
            [np.average(c, weights=table.weight) for c in by_hand]
        )
    assert results["cut_flow"]["expected"]["neutrinos"].value == pytest.approx(
        172.8 * tables["nu_cosm"].candidate.mean()
    )


def test_a_working_point_is_set_on_eas_and_measured_on_the_others_under_the_same_selection(results, tables):
    eas, neutrinos, *runs = (table[table.selected] for table in tables.values())
    ranked = eas.sort_values("nu_logit", ascending=False)
    first_stopped = ranked.nu_logit[ranked.weight.cumsum() > ranked.weight.sum() / 10].iloc[0]
    _, row, beyond = results["separation"]["nu_selection"]["at_suppression"]
    assert row["recall"].value == pytest.approx(np.mean(neutrinos.nu_logit > first_stopped))
    assert beyond["recall"].value is None

    data, passing = (
        np.concatenate([run.nu_logit for run in runs]),
        np.average(eas.nu_logit > first_stopped, weights=eas.weight),
    )
    found = results["agreement"]["excess"]["nu_selection"]["points"][1]["excess"]
    assert found.value == pytest.approx(np.mean(data > first_stopped) / passing)
    distance = results["agreement"]["distributions"]["common"]["nu_logit"]["wasserstein"]
    assert distance == pytest.approx(wasserstein_distance(expit(eas.nu_logit), expit(data), eas.weight), rel=1e-4)


def test_the_run_and_the_cluster_with_an_excess_stand_out(results, tables):
    found = results["agreement"]["runs"]
    assert [row["name"] for row in found["runs"]] == ["s2020_c04_r0031", "s2020_c05_r0002"]
    assert [row["data"].total for row in found["clusters"]] == [tables[name].selected.sum() for name in ("run", "odd")]
    usual, odd = (row["excess"] for row in found["runs"])
    assert odd.low > 1
    assert odd.value > usual.value


def test_hit_precision_and_recall_match_a_count_by_hand(results, pipeline, files):
    events = files.events["eas"]
    logits = np.split(pipeline.judge(events, cascade=False).hit_scores[:, 0], events.offsets[1:-1])
    both = called = true = 0
    for number, weight in enumerate(events.rows.weight):
        hits = events.hits.take(slice(*events.offsets[number : number + 2]))
        if hits.signal.sum() >= 8 and len(set(hits.string[hits.signal])) >= 2:
            kept = logits[number] >= 0
            both, called, true = (
                both + weight * sum(kept & hits.signal),
                called + weight * sum(kept),
                true + weight * sum(hits.signal),
            )
    found = results["noise_filter"]["classes"]["eas"]["at_half"]
    assert (found["precision"].value, found["recall"].value) == pytest.approx((both / called, both / true), rel=1e-4)


def test_directions_are_fitted_to_neutrinos_that_pass_and_beat_a_guess(results):
    found = results["directions"]["nu_cosm"]
    assert [numbers["events"] for numbers in found.values()] == [15] * 3
    assert found["network"]["median_degrees"].value < 45


def test_halving_all_logits_changes_no_comparison(results, pipeline, files, settings):
    stages = {}
    for name, stage in pipeline.stages.items():
        network, threshold = deepcopy(stage.network), stage.card.threshold
        scale = torch.tensor([0.5, 1] if name == "noise_filter" else 0.5)
        network.register_forward_hook(lambda _, __, out, scale=scale: out._replace(scores=out.scores * scale))
        card = stage.card.model_copy(update={"threshold": threshold.model_copy(update={"logit": threshold.logit / 2})})
        stages[name] = replace(stage, network=network, card=card)
    halved = evaluate({"model": Pipeline(stages)}, settings(*files.keys))["models"]["model"]
    assert len(comparable(results)) > 12
    assert comparable(halved) == comparable(results)
    assert list(headlines({"model": halved})) == list(headlines({"model": results}))
    first, second = (m["agreement"]["distributions"]["common"]["nu_logit"]["wasserstein"] for m in (results, halved))
    assert first != pytest.approx(second, rel=0.01)


def test_candidates_are_listed_from_the_top_with_their_own_scores_and_r2(results, tables, files):
    found, everything = (
        results["candidates"],
        np.concatenate([t.nu_logit[t.candidate] for t in (tables["run"], tables["odd"])]),
    )
    assert found["total"] == len(everything)
    assert [row["nu_logit"] for row in found["measured"]] == pytest.approx(np.sort(everything)[::-1][:5], abs=1e-4)
    best = found["measured"][0]
    assert tables["odd" if best["source"].endswith("b.parquet") else "run"].nu_logit[best["entry"]] == pytest.approx(
        best["nu_logit"], abs=1e-4
    )
    signal = best["hits"].take(best["hits"].kept)
    assert best["r2"] == pytest.approx(linregress(signal.z, signal.t).rvalue ** 2, rel=1e-4)


def test_a_time_stamp_survives_beside_a_file_that_has_none(pipeline, files, settings):
    study = Study(pipeline, settings("candidates=100"))
    for events in (files.events["odd"], files.events["odd"].with_rows(time_ns=np.full(60, 1_587_340_800_000_000_001))):
        study.add(events.with_rows(weight=np.ones(60)), "exp")
    assert set(study.samples["exp"].listed.events().rows.time_ns) == {-1, 1_587_340_800_000_000_001}


def test_the_hits_that_overturn_a_candidate_are_those_that_do_so_one_by_one(pipeline, files, tables, settings):
    table = tables["nu_cosm"]
    event = files.events["nu_cosm"].take(np.array([table.n_signal_hits[table.candidate].idxmin()]))
    places = np.arange(event.n_hits[0])
    stays = [
        pipeline.predict(prepare(event.keep_hits(places != hit)), cascade=True, hits=False)["candidate"][0].as_py()
        for hit in places
    ]
    found = without_one_hit(Study(pipeline, settings()), event.with_hits(logit=np.sin(places)))
    assert 0 < sum(stays) < len(stays)
    assert found["overturning"].tolist() == [hit for hit in places if not stays[hit]]


def test_the_quality_cuts_and_the_files_own_mask_are_used_where_there_are_any(pipeline, settings):
    good = {"hits": 9, "strings": 3, "covariance": 3, "p_hit": 1e-3, "objective": 1, "triplets": 5, "zenith_error": 1}
    good |= {"z_distance": 90, "z_centre": 0, "calls": 9, "zenith": 150}
    events, study = simulated("nu_cosm", 300), Study(pipeline, settings())
    events = events.with_rows(**{f"reco_{name}": np.full(300, value) for name, value in good.items()})
    for name, n_good in (("eas", 100), ("exp", 70)):
        reconstructed = events.with_rows(reco_calls=np.where(np.arange(300) < n_good, 9, 350))
        study.add(reconstructed.with_hits(scan_fit=events.hits.signal), name)
    samples = agreement.measure(study)["distributions"]["quality"]["eas_logit"]["samples"]
    assert {name: histogram["entries"] for name, histogram in samples.items()} == {"eas": 100, "exp": 70}
    found = noise.measure(study)
    assert [share.value for share in found["classes"]["eas"]["scan_fit"]["standard"].values()] == pytest.approx([1, 1])
    assert 0.5 < found["against_mask_in_data"]["recall"].value < 1


def streamed(evaluation, stages):
    (sample,) = samples_of(evaluation, evaluation.reader())
    return Events.concatenate(list(sample.events(Seen(stages), neutrino_weights=True))), sample.account


def test_events_that_a_model_has_seen_are_left_out_and_counted_wherever_they_have_moved(pipeline, settings, tmp_path):
    assert "data.events.nu_cosm=2000" in SMALL_SAMPLES
    old, new = simulated("nu_cosm", 2000, seed=0), simulated("nu_cosm", 300)
    shuffled = Events.concatenate([old, new]).take(np.random.default_rng(0).permutation(2300))
    write_events(shuffled, tmp_path / "renamed.parquet")
    evaluation, stages = settings(f"data.nu_atm={tmp_path}"), list(pipeline.stages.values())
    events, account = streamed(evaluation, stages)
    unseen = {*old.rows.key[split_of(old.rows.key) == Split.TEST], *new.rows.key}
    assert set(events.rows.key) == unseen
    assert (account.read, account.seen, account.evaluated) == (2300, 2300 - len(unseen), len(unseen))

    events, _ = streamed(evaluation, [*stages, replace(stages[0], seen=None)])
    assert set(events.rows.key) == set(shuffled.rows.key[split_of(shuffled.rows.key) == Split.TEST])


def test_a_limit_draws_from_all_through_the_files_and_excluded_runs_are_counted(files, settings):
    events, account = streamed(settings(files.keys[-1], "data.events.exp=500", "exclude.runs=[2]"), [])
    assert (account.excluded, account.not_drawn + account.evaluated) == (60, 2000)
    assert np.histogram(events.rows.entry, 2, (0, 2000))[0] == pytest.approx([243, 243], abs=45)


def test_the_reservoir_holds_the_lowest_ranks_in_whatever_order_they_come():
    events, rank, lowest = simulated("nu_cosm", 300), np.random.default_rng(0).normal(size=300), Reservoir(20)
    for chunk in np.array_split(np.arange(300), 13):
        lowest.offer(events.take(chunk), chunk % 2 == 0, rank[chunk])
    assert lowest.events().rows.key.tolist() == events.rows.key[::2][np.argsort(rank[::2])[:20]].tolist()


def test_a_reference_that_is_not_eas_alone_is_refused(pipeline, files, settings, tmp_path):
    one_neutrino = Events.concatenate([files.events["eas"], files.events["nu_cosm"].take(np.array([0]))])
    write_events(one_neutrino, tmp_path / "mixed.parquet")
    write_events(simulated("eas", 20).with_rows(weight=np.zeros(20)), tmp_path / "nothing.parquet")
    for overrides, message in [
        ([f"data.eas={tmp_path}"], r"mixed\.parquet: holds up-going events"),
        ([f"data.eas={tmp_path}/nothing.parquet"], "has a weight of 0"),
        ([f"data.eas={files.folder}/runs"], r"a\.parquet: has no truth"),
        ([files.keys[0], f"data.nu_atm={files.paths['eas']}"], r"is in both data\.eas and data\.nu_atm"),
    ]:
        with pytest.raises(UserError, match=message):
            evaluate({"model": pipeline}, settings(*overrides))


@pytest.mark.parametrize(
    ("override", "message"),
    [("exposure.live_days=3", "rates_hz.eas"), ("suppressions=[1e-6]", "greater than 1"), ("data=files", "no events")],
)
def test_a_bad_setting_is_named(settings, override, message):
    with pytest.raises(UserError, match=message):
        streamed(settings(override), [])
