"""The report's figures against counts by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import linregress, wasserstein_distance
from support import simulated

from gvdnn import Pipeline
from gvdnn.evaluation import agreement, noise, proven
from gvdnn.evaluation.candidates import without_one_hit
from gvdnn.evaluation.comparison import closing_figures
from gvdnn.evaluation.cut_flow import expected
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.headlines import headlines
from gvdnn.evaluation.reservoir import Reservoir
from gvdnn.events.calibration import Calibration
from gvdnn.events.prepare import prepare
from gvdnn.pipeline.performance import ClassPerformance, Performance
from gvdnn.pipeline.stage import Stage
from gvdnn.reports.estimates import as_number
from gvdnn.samples.sample import Account
from gvdnn.statistics.estimates import Proportion


@pytest.fixture(scope="module")
def tables(pipeline, files):
    """What `predict` says of each file, to count by hand."""
    tables = {}
    for name, events in files.events.items():
        table = pipeline.predict(events, cascade=False, hits=False).to_pandas()
        h8s3 = (table.n_signal_hits >= 8) & (table.n_signal_strings >= 3)
        tables[name] = table.assign(selected=table.n_signal_hits >= 5, h8s3=h8s3, weight=events.rows.get("weight", 1.0))
    return tables


def test_efficiency_is_given_from_the_trigger_through_every_stage(results, tables):
    for name in ("eas", "nu_cosm"):
        table, flow = tables[name], results.cut_flow.flows[name]
        first = table.status != "eas_suppressed"
        by_hand = [table.n_hits > 0, first, first & table.selected, table.candidate]
        assert [(left.passed, left.total) for left in flow.values()] == [(cut.sum(), len(table)) for cut in by_hand]
        fractions = [np.average(cut, weights=table.weight) for cut in by_hand]
        assert [left.value for left in flow.values()] == pytest.approx(fractions)


def test_the_first_screen_gives_events_a_day_at_the_models_own_cut(results, tables, files):
    """The rate of the EAS comes from their live time, and that of the neutrinos from the setting."""
    eas, live_time = tables["eas"], files.events["eas"].rows.live_time.sum()
    assert eas.candidate.any()
    false, true = 86_400 * eas.weight[eas.candidate].sum() / live_time, 86.4 * tables["nu_cosm"].candidate.mean()
    per_day, in_all = results.cut_flow.per_day, results.cut_flow.expected
    assert (per_day.background.value, per_day.neutrinos.value) == pytest.approx((false, true), rel=1e-5)
    assert (in_all.background.value, in_all.neutrinos.value) == pytest.approx((2 * false, 2 * true), rel=1e-5)

    kept, through, _ = headlines({"model": results})
    assert (kept.answer, through.answer) == (f"{true:.0f} a day", f"{per_day.background.value:,.0f} a day")
    assert kept.interval == f"({per_day.neutrinos.low:.0f} to {per_day.neutrinos.high:.0f})"
    assert (eas.candidate & ~eas.h8s3).any()
    assert f"suppression of {eas.weight[eas.h8s3].sum() / eas.weight[eas.candidate].sum():,.0f} (" in through.detail


def test_the_cards_count_stands_in_for_a_small_sample_unless_it_is_of_other_monte_carlo(results, pipeline, settings):
    def first_screen(own, simulated=True, calibration=None):
        stored = ClassPerformance(
            simulated=True,
            triggers=10**7,
            rate_hz=1.0,
            **dict.fromkeys(("at_reference", "kept_at_reference", "recall_at_reference"), Proportion.of(10**6, 10**7)),
            logits=(-99, 99),
            counts=(4, 0),
            fractions=(4e-7, 0),
            trials=(1e7, 1e7),
        )
        model = Evaluator(pipeline, settings(), calibration)
        performance = Performance(classes={"eas": stored}, target=None, calibration=None, other_cuts={})
        model.cards["nu_selection"] = model.cards["nu_selection"].model_copy(update={"performance": performance})
        flows = replace(results.cut_flow, flows=results.cut_flow.flows | {"eas": {"all cuts": own}})
        from_card = proven.measure(model, flows, {"eas": Account([], simulated)})
        return [*headlines({"model": replace(results, cut_flow=flows, from_card=from_card)})][1]

    quoted, none = first_screen(Proportion.of(0, 2000)), Proportion.of(0, 2000)
    assert quoted.answer == f"{as_number(4e-7 * results.cut_flow.per_day.triggers['eas'])} a day"
    assert "from the model's card: EAS. 4 of 10,000,000 EAS triggers pass" in quoted.detail
    assert "a suppression of 250,000 (" in quoted.detail
    smeared = Calibration(strengths={"time_smear_ns": {"value": 9, "error": 1}}, correlations={}, explains_data=None)
    for own in (first_screen(Proportion.of(3, 2000)), first_screen(none, False), first_screen(none, True, smeared)):
        assert "card" not in own.detail


def test_expected_numbers_and_purity():
    passing = {"eas": Proportion.of(10, 10**6), "nu_atm": Proportion.of(300, 1000)}
    found = expected(passing, {"eas": 1e7, "nu_atm": 1000})
    assert [found.neutrinos.value, found.background.value, found.purity.value] == pytest.approx([300, 100, 0.75])
    found = expected(passing | {"eas": Proportion.of(0, 10**6)}, {"eas": 1e7, "nu_atm": 1000})
    assert (as_number(found.background), f"{found.purity:.1f}") == ("at most 30", "at least 0.9")


def test_noise_triggers_count_at_their_own_rate_and_too_few_of_them_leave_only_a_limit():
    passing = {"eas": Proportion.of(10, 10**6), "nu_atm": Proportion.of(300, 1000)}
    triggers = {"eas": 1e7, "nu_atm": 1000, "noise": 5e7}
    assert expected(passing | {"noise": Proportion.of(2, 10**6)}, triggers).background.value == pytest.approx(200)
    assert as_number(expected(passing | {"noise": Proportion.of(0, 10**5)}, triggers).background) == "at most 1,667"


def first_stopped(eas, eligible, suppression):
    """The highest logit that fails, if one eligible EAS is to pass for so many with h8s3."""
    ranked = eas[eligible].sort_values("nu_logit", ascending=False)
    return ranked.nu_logit[ranked.weight.cumsum() > eas.weight[eas.h8s3].sum() / suppression].iloc[0]


def test_the_last_stage_alone_is_judged_at_h8s3_as_in_the_paper(results, tables):
    eas, neutrinos = tables["eas"], tables["nu_cosm"]
    _, row, *_, beyond = results.separation["nu_selection"].at_suppression
    cut = first_stopped(eas, eas.h8s3, 10)
    assert row.recall.value == pytest.approx(np.mean(neutrinos.nu_logit[neutrinos.h8s3] > cut))
    assert beyond.recall.value is None


def test_the_cascades_suppression_counts_all_candidates_against_the_eas_with_h8s3(results, tables):
    eas, neutrinos = tables["eas"], tables["nu_cosm"]
    (row,) = (row for row in results.cascade.at_suppression if row.suppression == 40)
    cut = first_stopped(eas, eas.status.isin(["rejected", "candidate"]), 40)
    at_40 = neutrinos.status.isin(["rejected", "candidate"]) & (neutrinos.nu_logit > cut)
    for found, kept in ((results.cascade, neutrinos.candidate), (row, at_40)):
        by_hand = kept.mean(), (kept & neutrinos.h8s3).mean(), kept[neutrinos.h8s3].mean()
        assert [fraction.value for fraction in vars(found.neutrinos["nu_cosm"]).values()] == pytest.approx(by_hand)
        assert by_hand[0] > by_hand[1]


def test_the_excess_is_of_the_candidates_selection_with_eas_scaled_to_the_data_at_h8s3(results, tables):
    eas, data = tables["eas"], pd.concat([tables["run"], tables["odd"]])
    cut = first_stopped(eas, eas.selected, 10)
    expected = eas.weight[eas.selected & (eas.nu_logit > cut)].sum() / eas.weight[eas.h8s3].sum() * data.h8s3.sum()
    excess = results.agreement.excess["nu_selection"].points[1].excess
    assert excess.value == pytest.approx(np.sum(data.selected & (data.nu_logit > cut)) / expected)

    eas, data = eas[eas.selected], data[data.selected]
    by_hand = wasserstein_distance(expit(eas.nu_logit), expit(data.nu_logit), eas.weight)
    assert results.agreement.distributions["common"]["nu_logit"].wasserstein == pytest.approx(by_hand, rel=1e-4)


def test_the_run_and_the_cluster_with_an_excess_stand_out(results, tables):
    found = results.agreement.runs
    assert [row.name for row in found.runs] == ["s2020_c04_r0031", "s2020_c05_r0002"]
    assert [row.data.total for row in found.clusters] == [tables[name].selected.sum() for name in ("run", "odd")]
    usual, odd = (row.excess for row in found.runs)
    # Every neutrino passes where the EAS are suppressed threefold.
    assert odd.value == pytest.approx(3 * tables["odd"].selected.sum() / tables["odd"].h8s3.sum(), rel=0.05)
    assert odd.low > 2
    assert usual.value < 0.8 * odd.value


def test_hit_precision_and_recall_match_a_count_by_hand(results, pipeline, files):
    events = files.events["eas"]
    logits = np.split(pipeline.judge(events, cascade=False).hits.hit_logit, events.offsets[1:-1])
    sums = np.zeros(3)
    for number, weight in enumerate(events.rows.weight):
        hits = events.hits.take(slice(*events.offsets[number : number + 2]))
        if hits.signal.sum() >= 8 and len(set(hits.string[hits.signal])) >= 2:
            kept = logits[number] >= 0
            sums += weight * np.sum([kept & hits.signal, kept, hits.signal], axis=1)
    (both, called, true), found = sums, results.noise_filter.classes["eas"].at_half
    assert (found.precision.value, found.recall.value) == pytest.approx((both / called, both / true), rel=1e-4)


def test_directions_are_fitted_to_the_neutrinos_that_pass(pipeline, files, evaluated):
    found = evaluated(pipeline, files.keys[1], "sizes.fits=60").models["model"].directions["nu_cosm"]
    assert [errors.events for errors in found.values()] == [60] * 4
    assert found["network"].median_degrees.value < 5
    assert found["true"].median_degrees.value < 4


class HalvedStage(Stage):
    def score(self, events):
        scores = super().score(events).copy()
        scores[:, 0] /= 2
        return scores


def test_halving_the_events_logits_changes_no_comparison(results, pipeline, files, evaluated):
    stages = dict(pipeline.stages)
    for name in ("eas_suppression", "nu_selection"):  # the hits' logits are an input of the last stage
        stage, threshold = stages[name], stages[name].card.threshold
        card = stage.card.model_copy(update={"threshold": threshold.model_copy(update={"logit": threshold.logit / 2})})
        stages[name] = HalvedStage(card, stage.network, stage.seen)
    halved = evaluated(Pipeline(stages), *files.keys, "exposure.rates_hz.nu_cosm=1e-3").models["model"]
    texts = [{figure.name: figure.text for figure in closing_figures(found)} for found in (results, halved)]
    assert len(texts[0]) > 20
    assert texts[0] == texts[1]
    assert list(headlines({"model": halved})) == list(headlines({"model": results}))
    first, second = (found.agreement.distributions["common"]["nu_logit"].wasserstein for found in (results, halved))
    assert first != pytest.approx(second, rel=0.01)


def test_candidates_are_listed_from_the_top_with_their_own_scores_and_r2(results, tables):
    found, logits = (
        results.candidates,
        np.concatenate([t.nu_logit[t.candidate] for t in (tables["run"], tables["odd"])]),
    )
    assert found.total == len(logits)
    assert [event.logits["nu_logit"] for event in found.measured] == pytest.approx(np.sort(logits)[::-1][:5], abs=1e-4)
    best = found.measured[0]
    table = tables["odd" if best.source.endswith("b.parquet") else "run"]
    assert table.nu_logit[best.entry] == pytest.approx(best.logits["nu_logit"], abs=1e-4)
    signal = best.hits.take(best.hits.kept)
    assert best.r2 == pytest.approx(linregress(signal.z, signal.t).rvalue ** 2, rel=1e-4)


def test_a_time_stamp_survives_beside_a_file_that_has_none(pipeline, files, settings):
    model = Evaluator(pipeline, settings("candidates=100"))
    for events in (files.events["odd"], files.events["odd"].with_rows(time_ns=np.full(60, 1_587_340_800_000_000_001))):
        model.add(events.with_rows(weight=np.ones(60)), "exp")
    assert set(model.samples["exp"].listed.events().rows.time_ns) == {-1, 1_587_340_800_000_000_001}


def test_the_hits_that_overturn_a_candidate_are_those_that_do_so_one_by_one(pipeline, files, tables, settings):
    table = tables["nu_cosm"]
    event = files.events["nu_cosm"].take(np.array([table.n_signal_hits[table.candidate].idxmin()]))
    places = np.arange(event.n_hits[0])
    stays = [
        pipeline.predict(prepare(event.keep_hits(places != hit)), cascade=True, hits=False)["candidate"][0].as_py()
        for hit in places
    ]
    found = without_one_hit(Evaluator(pipeline, settings()), event.with_hits(logit=np.sin(places)))
    assert 0 < sum(stays) < len(stays)
    assert found.overturning.tolist() == [hit for hit in places if not stays[hit]]


def test_the_quality_cuts_and_the_files_own_mask_are_used_where_there_are_any(pipeline, tables, settings):
    good = {"hits": 9, "strings": 3, "covariance": 3, "p_hit": 1e-3, "objective": 1, "triplets": 5, "zenith_error": 1}
    good |= {"z_distance": 90, "z_centre": 0, "calls": 9, "zenith": 150}
    events, model = simulated("nu_cosm", 300), Evaluator(pipeline, settings())
    events = events.with_rows(weight=np.ones(300), **{f"reco_{name}": np.full(300, n) for name, n in good.items()})
    for name, n_good in (("eas", 100), ("exp", 70)):
        reconstructed = events.with_rows(reco_calls=np.where(np.arange(300) < n_good, 9, 350))
        model.add(reconstructed.with_hits(scan_fit=events.hits.signal), name)
    samples = agreement.measure(model).distributions["quality"]["eas_logit"].samples
    assert {name: binned.entries for name, binned in samples.items()} == {"eas": 100, "exp": 70}

    found = noise.measure(model)
    standard = found.classes["eas"].scan_fit.standard
    assert (standard.precision.value, standard.recall.value) == pytest.approx((1, 1))
    chosen = events.take(tables["nu_cosm"].selected.to_numpy())
    kept = pipeline.judge(chosen, cascade=False).hits.hit_logit >= pipeline.stages["noise_filter"].card.threshold.logit
    assert found.against_mask_in_data.recall.value == pytest.approx(kept[chosen.hits.signal].mean(), abs=1e-3)


def test_the_reservoir_holds_the_lowest_ranks_in_whatever_order_they_come():
    events, rank, lowest = simulated("nu_cosm", 300), np.random.default_rng(0).normal(size=300), Reservoir(20)
    for chunk in np.array_split(np.arange(300), 13):
        lowest.offer(events.take(chunk), chunk % 2 == 0, rank[chunk])
    assert lowest.events().rows.key.tolist() == events.rows.key[::2][np.argsort(rank[::2])[:20]].tolist()
