"""`gvdnn threshold`, against counts that are made by hand on the cascade's scores of every event."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import peak_memory, simulated

import gvdnn
from gvdnn import UserError
from gvdnn.core.output import read_json
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Columns
from gvdnn.io.parquet import write_events
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.folder import PRETRAINED, performance_of, read_cards
from gvdnn.pipeline.status import Status
from gvdnn.reports.page import Page
from gvdnn.scoring.totals import Totals, rows_for_totals
from gvdnn.thresholding import streams, vetoing

SUPPRESSION = 6
ONLY_EAS = "per_eas={nu_atm:0,nu_cosm:0,noise:0,flash:0,double_eas:0}"


def edit_threshold(model, stage, logit):
    card = read_json(path := model / f"{stage}.json")
    card["threshold"]["logit"] = float(logit)
    path.write_text(json.dumps(card))


def by_hand(model, events):
    """One row for each event, with all of its scores."""
    verdicts = Pipeline.load(model, "cpu").judge(events, cascade=False)
    rows = pd.DataFrame(verdicts.rows | events.rows.only("weight", "zenith", "energy", "live_time"))
    h8s3, test = (rows.n_signal_hits >= 8) & (rows.n_signal_strings >= 3), split_of(events.rows.key) == Split.TEST
    return rows.assign(h8s3=h8s3, test=test, reaches_last=verdicts.status >= Status.rejected)


def run(*overrides, model, output="out"):
    return read_json(gvdnn.run("threshold", *overrides, model=model, output=output).output / "threshold.json")


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """A user's files, a model whose first stage stops half of the EAS at h8s3, and a job that sets its threshold."""
    folder, eas, neutrinos = tmp_path_factory.mktemp("threshold"), simulated("eas", 1000), simulated("nu_cosm", 300)
    neutrinos = neutrinos.with_rows(weight=np.linspace(0.5, 2, 300, dtype=np.float32))
    write_events(eas, folder / "eas.parquet")
    write_events(neutrinos, folder / "nu.parquet")
    model = shutil.copytree(PRETRAINED, folder / "loose")
    rows = by_hand(model, eas)
    edit_threshold(model, "eas_suppression", cut := rows.eas_logit[rows.h8s3].median())
    data = f"data.eas={folder / 'eas.parquet'}", f"data.nu_cosm={folder / 'nu.parquet'}"
    results = run(*data, f"suppression={SUPPRESSION}", model=model, output=folder / "set")
    scores = {"eas": by_hand(model, eas), "nu": by_hand(model, neutrinos)}
    assert (scores["eas"].h8s3 & (rows.eas_logit < cut)).sum() > 30
    return SimpleNamespace(folder=folder, loose=model, model=folder / "set/model", data=data, results=results, **scores)


@pytest.fixture(autouse=True)
def in_own_folder_and_without_pages(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Page, "write", lambda *_, **__: None)


def test_the_threshold_counts_eas_at_h8s3_that_the_first_stage_has_stopped(case):
    setting = case.eas[~case.eas.test]
    allowed = setting.h8s3.sum() // SUPPRESSION
    card = read_cards(case.model)["nu_selection"]
    assert card.threshold.logit == pytest.approx(
        setting.nu_logit[setting.reaches_last].nlargest(allowed).min(), abs=1e-4
    )
    assert card.threshold.reaches_target
    assert f"by a count: {allowed} of {len(setting)} EAS" in card.threshold.how
    assert case.results["suppression_as_set"]["value"] == pytest.approx(setting.h8s3.sum() / allowed)


def test_the_figures_are_those_of_events_that_did_not_set_it(case):
    performance, cut = performance_of(read_cards(case.model)), case.results["threshold"]["logit"]
    for name, rows in (("eas", case.eas[case.eas.test]), ("nu_cosm", case.nu)):
        own = performance.classes[name]
        for logit in (cut, cut + 0.5, cut - 2):
            passed = rows[rows.reaches_last & (rows.nu_logit >= logit)]
            share = own.passing(float(np.float32(logit)))
            assert (share.passed, share.total) == (len(passed), len(rows))
            assert share.value == pytest.approx(passed.weight.sum() / rows.weight.sum())
        assert own.per_day(cut - 2 + 0.01).value == pytest.approx(86_400 * passed.weight.sum() / rows.live_time.sum())

    kept, own = case.nu[case.nu.reaches_last & (case.nu.nu_logit >= cut)], performance.classes["nu_cosm"]
    assert own.recall_at_reference.value == pytest.approx(
        kept.weight[kept.h8s3].sum() / case.nu.weight[case.nu.h8s3].sum()
    )
    steep_and_soft = kept.weight[(kept.zenith < 60) & (kept.energy < 1e4)].sum() / case.nu.weight.sum()
    assert np.array(own.kept.fractions)[15:, :6].sum() == pytest.approx(steep_and_soft)
    assert steep_and_soft > 0
    assert "These classes were not measured: nu_atm" in (case.folder / "set/threshold.html").read_text()


def test_measuring_keeps_the_threshold_and_the_other_classes_and_leaves_out_what_set_it(case):
    events = simulated("eas", 1000)
    del (rows := Columns(events.rows))["key"]
    write_events(
        type(events)(events.offsets, events.hits, rows).with_hits(z=events.hits.z + 1), Path("converted.parquet")
    )
    results = run("suppression=null", "data.eas=converted.parquet", model=case.model)
    assert results["threshold"] == case.results["threshold"]
    assert results["classes"]["eas"]["seen"] == (~case.eas.test).sum()
    assert results["classes"]["nu_cosm"]["passing"] == case.results["classes"]["nu_cosm"]["passing"]
    assert Pipeline.load("out").identity == Pipeline.load(case.model).identity


def test_predictions_give_what_their_events_give_and_carry_their_truth(case):
    gvdnn.run("predict", "cascade=false", model=case.loose, input=case.folder / "eas.parquet", output="scores")
    table = pd.read_parquet("scores")
    assert table.h8s3.equals(case.eas.h8s3)
    assert np.array_equal(table[["true_zenith", "true_energy", "weight"]], case.eas[["zenith", "energy", "weight"]])
    assert not table.seen.any()

    results = run("data.eas=scores", f"suppression={SUPPRESSION}", model=case.loose)
    assert results["threshold"]["logit"] == pytest.approx(case.results["threshold"]["logit"], abs=1e-4)
    assert results["classes"]["eas"]["passing"] == case.results["classes"]["eas"]["passing"]
    with pytest.raises(UserError, match="scores: was scored with another model or threshold"):
        run("data.eas=scores", model="out", output="again")
    assert not Path("again").exists()


def test_predict_scales_the_background_to_the_eas_that_the_data_has(case):
    eas, noise = simulated("eas", 1000).take(np.arange(100)), simulated("noise", 100)
    write_events(type(eas).concatenate([eas, noise]), Path("mixed.parquet"))
    run("suppression=null", "data.events.eas=0", "data.events.noise=200", model=case.model)
    gvdnn.run("predict", model="out", input="mixed.parquet", output="scores")

    false, test = read_json(Path("scores/_summary.json"))["false_candidates"], case.eas[case.eas.test]
    passed = (test.reaches_last & (test.nu_logit >= case.results["threshold"]["logit"])).sum()
    at_h8s3 = case.eas.h8s3[:100].sum()
    assert false["eas_like"]["value"] == pytest.approx(at_h8s3)
    assert false["by_class"]["eas"]["value"] == pytest.approx(at_h8s3 * passed / test.h8s3.sum())
    assert list(false["by_class"]) == ["eas", "noise"]
    assert false["at_most"] == pytest.approx(sum(own["high"] for own in false["by_class"].values()))
    assert pd.read_parquet("scores").seen[:100].tolist() == (~case.eas.test[:100]).tolist()


def test_a_simulated_seed_counts_as_seen_without_a_list_and_too_few_events_say_so(case):
    sizes = "data.events.eas=300", ONLY_EAS
    first = run(*sizes, model=case.loose)
    assert (first["method"], first["threshold"]["reaches_target"]) == ("highest event", False)
    assert "too few to set a suppression of 1,000,000" in first["threshold"]["how"]
    assert first["threshold"]["logit"] < 1e3
    assert not len(np.load("out/model/nu_selection.seen.npy"))
    seed = int(first["classes"]["eas"]["origin"].removeprefix("simulator, seed "))
    again = run(*sizes, "suppression=null", f"seed={seed}", model="out", output="again")["classes"]["eas"]
    assert again["seen"] == 300 - again["passing"]["total"] == 300 - first["classes"]["eas"]["passing"]["total"]
    assert run(*sizes, "suppression=null", model="out", output="fresh")["classes"]["eas"]["seen"] == 0


def test_a_calibration_is_applied_and_stays_with_the_threshold(case):
    Path("calibration.json").write_text('{"time_smear_ns": {"value": 40, "error": 1}}')
    write_events(eas := simulated("eas", 1000).take(np.arange(200)), Path("few.parquet"))
    run("data.eas=few.parquet", "calibration=calibration.json", model=case.loose)
    results = run("suppression=null", case.data[1], model="out", output="again")

    calibration = Calibration.read(Path("calibration.json"), "baikal")
    rows, cut = by_hand(case.loose, calibration.apply(eas)), results["threshold"]["logit"]
    assert cut == pytest.approx(rows.nu_logit[rows.reaches_last & ~rows.test].max(), abs=1e-4)
    rows = by_hand(case.loose, calibration.apply(simulated("nu_cosm", 300)))
    assert results["classes"]["nu_cosm"]["passing"]["passed"] == (rows.reaches_last & (rows.nu_logit >= cut)).sum()
    assert results["calibration"] == {"time_smear_ns": 40}


def test_enough_flashes_set_the_vetos_cut_for_the_new_threshold_and_too_few_leave_it(case, monkeypatch, capsys):
    write_events(flashes := simulated("flash", 300), Path("flashes.parquet"))
    write_events(few := simulated("eas", 1000).take(np.arange(300)), Path("few.parquet"))
    data = "data.eas=few.parquet", "data.flash=flashes.parquet", case.data[1], "suppression=3"
    kept = run(*data, model=case.loose, output="kept")
    assert not kept["veto_is_set"]
    assert "keeps its cut" in capsys.readouterr().out
    assert (
        read_cards(Path("kept"))["nu_selection"].weights_sha256 == read_cards(case.loose)["nu_selection"].weights_sha256
    )

    monkeypatch.setattr(vetoing, "MAX_PASSING", 0.1)
    results = run(*data, model=case.loose)
    cut, rows = results["threshold"]["logit"], by_hand("out", flashes)
    passing = rows.reaches_last & (rows.nu_logit >= cut)
    allowed = (~rows.test).sum() // 20  # half of the limit
    assert results["veto_is_set"]
    assert results["veto_cut"] != kept["veto_cut"]
    assert allowed / 2 <= (passing & ~rows.test).sum() <= allowed
    eas = by_hand("out", few).query("~test")
    assert 0 < (eas.reaches_last & (eas.nu_logit >= cut - 1e-4)).sum() <= eas.h8s3.sum() / 3
    counted = results["classes"]["flash"]["passing"]
    assert (counted["passed"], counted["total"]) == ((passing & rows.test).sum(), rows.test.sum())
    rows = by_hand("out", simulated("nu_cosm", 300))
    assert results["classes"]["nu_cosm"]["passing"]["passed"] == (rows.reaches_last & (rows.nu_logit >= cut)).sum()
    again = run(data[1], "suppression=null", model="out", output="again")
    assert again["classes"]["flash"]["seen"] == 300 - counted["total"]

    unlearnt = shutil.copytree(case.loose, Path("unlearnt"))
    card = read_json(path := unlearnt / "nu_selection.json")
    del card["trained_on"]["settings"]["mixture"]["flash"]
    path.write_text(json.dumps(card))
    assert not run(*data[:2], data[-1], model=unlearnt, output="third")["veto_is_set"]


def test_an_interrupted_job_goes_on_and_a_finished_one_is_not_overwritten(case, monkeypatch):
    Path("in").mkdir()
    for start in (0, 100):
        write_events(simulated("eas", 1000).take(np.arange(start, start + 100)), Path(f"in/{start}.parquet"))
    read, chunks = [], streams.FileStream.chunks

    def stopping_once(self, task, found):
        read.append(task.part.name)
        if task.part.name == "in/100.parquet" and read.count(task.part.name) == 1:
            raise KeyboardInterrupt
        return chunks(self, task, found)

    monkeypatch.setattr(streams.FileStream, "chunks", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        run("suppression=null", "data.eas=in", model=case.loose)
    assert not Path("out/model").exists()
    assert run("suppression=null", "data.eas=in", model=case.loose)["classes"]["eas"]["passing"]["total"] == 200
    assert sorted(read) == ["in/0.parquet", "in/100.parquet", "in/100.parquet"]
    with pytest.raises(UserError, match="already exists"):
        run("suppression=null", "data.eas=in", model=case.loose)


@pytest.mark.parametrize("stage", ["eas_suppression", "nu_selection"])
def test_an_edited_cut_of_any_stage_withdraws_the_figures(case, stage):
    edit_threshold(shutil.copytree(case.model, Path("model")), stage, 0.123)
    assert performance_of(read_cards(Path("model"))) is None
    assert Pipeline.load("model").false_candidate_rate is None


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.nu_cosm=nu.parquet"], "setting a threshold needs data.eas"),
        (["data.eas=nu.parquet"], "nu.parquet: holds up-going events"),
        (["data.eas=eas.parquet", "data.noise=eas.parquet"], "is in both data.eas and data.noise"),
        (["data.eas=[eas.parquet,copy.parquet]"], "copy.parquet: repeats events of eas.parquet"),
        (["data.eas=eas.parquet", "data.events.eas=10"], "data.events.eas has no effect with files"),
        (["data.eas=eas.parquet", "seed=5"], "seed has no effect"),
        (["data.eas=eas.parquet", "data.exp=copy.parquet"], "data.exp has no effect"),
    ],
)
def test_input_that_would_give_a_wrong_threshold_is_refused(case, overrides, message):
    for name, sample, size in (("eas", "eas", 1000), ("copy", "eas", 1000), ("nu", "nu_cosm", 300)):
        write_events(simulated(sample, size).take(np.arange(20)), Path(f"{name}.parquet"))
    with pytest.raises(UserError, match=message):
        run(*overrides, model=case.loose)
    assert not Path("out/model").exists()


def test_events_that_have_set_a_threshold_cannot_set_another(case):
    with pytest.raises(UserError, match="may have seen all EAS that could set a threshold"):
        run(case.data[0], model=case.model)


def test_the_subsample_of_stopped_events_stands_for_them_all(case):
    pipeline, events = Pipeline.load(case.loose, "cpu"), simulated("eas", 1000)
    rows = rows_for_totals(pipeline, events, pipeline.judge(events, cascade=True), np.full(1000, 0.3))
    known = rows.chance == 1
    assert np.array_equal(rows.h8s3[known], case.eas.h8s3[known])
    assert rows.h8s3[~known].sum() == pytest.approx(0.3 * case.eas.h8s3[~known].sum(), abs=10)
    fraction = Totals.of(Columns(rows, weight=np.ones(1000))).fraction_at_reference
    assert fraction.low < case.eas.h8s3.mean() < fraction.high


def test_the_interval_of_the_fraction_at_h8s3_covers():
    random, chances, missed = np.random.default_rng(0), np.clip(20 / np.arange(1, 3001), 0.02, 1), 0
    for _ in range(200):
        h8s3 = random.random(3000) < 0.12 * chances
        fraction = Totals.of(
            Columns(weight=random.lognormal(0, 0.5, 3000), chance=chances, h8s3=h8s3)
        ).fraction_at_reference
        missed += not fraction.low < 0.12 < fraction.high
    assert missed <= 25


@pytest.mark.slow
def test_dask_gives_the_same_result_from_files_and_from_the_simulator(case):
    overrides = (*case.data, f"suppression={SUPPRESSION}", "data.events.noise=50", "dask=local", "workers=1")
    results = run(*overrides, model=case.loose)
    assert results["threshold"]["logit"] == pytest.approx(case.results["threshold"]["logit"], abs=1e-4)
    assert results["classes"]["noise"]["passing"]["total"] == 50


@pytest.mark.slow
def test_a_stream_from_the_simulator_stays_under_2_gb_and_leaves_the_cache_alone(monkeypatch):
    monkeypatch.setenv("GVDNN_CACHE", "cache")
    arguments = ("model=pretrained", "suppression=null", "data.events.eas=60000", ONLY_EAS, "task_size=20000")
    assert peak_memory("-m", "gvdnn.threshold", *arguments, "output=out") < 2e9
    assert not list(Path("cache").rglob("*.parquet"))
