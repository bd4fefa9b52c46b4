import json
import shutil

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot
from anais.cases import write_records

import gvdnn.anais
from gvdnn.anais.selection import scoring
from gvdnn.anais.waveforms.features import EXTRA, PAPER
from gvdnn.core.errors import UserError
from gvdnn.events.table import Columns


@pytest.fixture(scope="module")
def background(stage):
    """9,000 events of one module over two months."""
    simulator = stage.simulator.model_copy(update={"modules": 1, "live_fraction": 0.04})
    return Columns.concatenate(list(simulator.records("background", 9000, seed=8)))


def test_the_stored_model_accepts_the_events_that_the_report_counted(study, predict, tmp_path):
    pd.DataFrame(study.populations.background.reported).to_parquet(tmp_path / "a.parquet")
    rows = predict("input=a.parquet")
    counts = study.grid.count(Columns(detector=rows.detector.to_numpy(), energy=rows.energy.to_numpy()), rows.accepted)
    np.testing.assert_array_equal(counts, study.filters["XGBoost"].outcome.counts)


def test_waveforms_get_a_row_each_and_the_vetoes_hold(run, predict):
    folder = run("simulate", "sample=anais", "events=5000", "anais.run=neutron", "anais.simulator.modules=4")
    truth = pd.read_parquet(folder, columns=["detector", "multiplicity", "since_muon", "kind"])
    rows = predict(f"input={folder}")
    assert list(rows.detector) == list(truth.detector)
    assert not rows.duplicated(["source", "entry"]).any()
    unscored = rows.status.isin(["empty", "late", "unknown_detector"])
    assert rows.score[unscored].isna().all()
    assert np.isfinite(rows[["score", "energy", *PAPER, *EXTRA]][~unscored]).all(axis=None)
    assert set(rows.status[truth.detector == 3]) <= {"unknown_detector", "empty", "late"}
    allowed = (truth.multiplicity == 1) & (truth.since_muon > 1) & rows.energy.between(1, 6)
    assert not rows.accepted[~allowed].any()
    assert rows.accepted[allowed & (truth.kind == "scintillation")].mean() > 0.85
    assert (rows.status == "after_muon").any()
    remeasured = predict(f"input={folder}", "anais.photoelectron=measure", "anais.input.millivolts=0.14")
    assert (remeasured.energy / rows.energy).median() == pytest.approx(1, abs=0.06)


def test_input_without_vetoes_is_refused_unless_it_has_had_them(records, predict, tmp_path):
    write_records(records, tmp_path / "wave0.dat")
    with pytest.raises(UserError, match=r"wave0\.dat: no column since_muon"):
        predict("input=wave0.dat")
    assert set(predict("input=wave0.dat", "anais.muon_veto=0").multiplicity) == {1}  # it is the only module
    write_records(records.only("pmt0", "pmt1", "detector", "since_muon", "event"), tmp_path / "a.h5")
    with pytest.raises(UserError, match=r"a\.h5: no column multiplicity"):
        predict("input=a.h5")
    rows = predict("input=wave0.dat", "anais.input.vetoed=true", "anais.input.detector=2", "anais.light_yield=10")
    assert list(rows.detector) == [2] * 60
    np.testing.assert_allclose(rows.energy, rows.nphe / 10, rtol=1e-6)


def test_a_mistyped_energy_column_is_not_replaced_by_the_light_yield(records, predict, tmp_path):
    write_records(records, tmp_path / "a.h5")
    with pytest.raises(UserError, match=r"a\.h5: no column for input\.names\.energy=e"):
        predict("input=a.h5", "anais.input.names.energy=e")


def test_a_bad_file_is_named_and_the_others_are_scored(records, predict, tmp_path):
    (tmp_path / "a.root").write_text("not ROOT")
    write_records(records, tmp_path / "b.h5")
    write_records(records.take(slice(0)), tmp_path / "c.parquet")
    with pytest.raises(UserError, match=r"a\.root: cannot be read"):
        predict("input=.")
    assert len(pd.read_parquet(next(tmp_path.glob("_output*")))) == 60
    assert predict("input=c.parquet").empty


def test_a_model_of_another_format_is_refused(run, trained, tmp_path):
    card = shutil.copytree(trained / "model", tmp_path / "model") / "anais.json"
    card.write_text(card.read_text().replace('"format": 2', '"format": 3'))
    (tmp_path / "a.csv").touch()
    with pytest.raises(UserError, match="has format 3"):
        run("predict", "model=model", "input=a.csv")


def test_a_tmva_forest_scores_a_root_tree(run, shared_data, tmp_path):
    cases = pd.read_csv(shared_data / "tmva/magic04_tmva_edge_cases.csv", engine="pyarrow")
    write_records({name.replace("fDist", "d"): cases[name].to_numpy() for name in cases}, tmp_path / "a.root")
    model = f"model={shared_data / 'tmva/magic04_BDT.weights.xml'}"
    rows = pd.read_parquet(run("predict", model, "input=a.root:events", "+anais.input.names.fDist=d"))
    np.testing.assert_array_equal(rows.score.fillna(-999), cases.tmva_response)
    assert list(rows.status == "not_finite") == list(cases.tmva_response == -999)


def test_events_keep_their_identity_and_the_users_columns(records, predict, tmp_path):
    own = {"id": records.event + 2**60, "tag": np.array(["a", "ñ"] * 30), "when": records.time * 1000}
    ak.to_parquet(ak.Array(records | own | {"list": [[1.5], []] * 30}), tmp_path / "a.parquet")
    names = ("anais.input.names.event=id", "anais.input.names.time=when/1000")
    rows = predict("input=a.parquet", *names, "anais.input.keep=[tag,id,list]", "root=true", output="out")
    assert (list(rows.event), list(rows.id), list(rows.run)) == (list(own["id"]), list(own["id"]), list(records.run))
    assert (list(rows.tag), list(map(len, rows.list))) == (list(own["tag"]), [1, 0] * 30)
    np.testing.assert_allclose(rows.time, records.time, rtol=0, atol=1e-6)
    with uproot.open(tmp_path / "out/_predictions.root") as file:
        np.testing.assert_array_equal(file["predictions"]["score"].array(library="np"), rows.score)
    with pytest.raises(UserError, match=r"a\.parquet: no column nothing"):
        predict("input=a.parquet", "anais.input.keep=[nothing]")
    with pytest.raises(UserError, match="have a column of that name"):
        predict("input=a.parquet", "anais.input.keep=[time]")


def test_tuning_events_are_marked_and_multiple_hits_get_a_flag(study, predict, tmp_path):
    tuning, reported = (half.take(study.grid.cells(half) >= 0) for half in study.populations.background)
    doubled = Columns(reported | {"multiplicity": 2 * reported.multiplicity})
    for name, events in {"a": tuning, "b": reported, "c": doubled}.items():
        pd.DataFrame(events).to_parquet(tmp_path / f"{name}.parquet")
    tuning, single, multiple = (rows for _, rows in predict("input=*.parquet").groupby("source"))
    assert (tuning.seen.all(), single.seen.any()) == (True, False)
    assert list(multiple.passes) == list(single.passes) == list(single.accepted)
    assert (set(multiple.status), multiple.accepted.any()) == ({"multiple_hit"}, False)


def test_a_step_in_the_gain_stays_out_of_the_energies(background, predict, tmp_path):
    late = background.time // 86400 // 14 >= np.median(background.time // 86400 // 14)
    weaker = {
        name: np.where(late[:, None], 1500 + 0.9 * background[name], background[name]) for name in ("pmt0", "pmt1")
    }
    write_records(background, tmp_path / "steady.h5")
    write_records(background | {name: np.rint(x).astype(np.int16) for name, x in weaker.items()}, tmp_path / "step.h5")
    ratios = {}
    for choice in ("null", "model"):
        steady, step = (
            predict(f"input={name}.h5", f"anais.photoelectron={choice}", output=name + choice)
            for name in ("steady", "step")
        )
        ratios[choice] = (step.energy / steady.energy)[late].median()
    assert ratios == pytest.approx({"null": 1, "model": 0.9}, abs=0.02)
    gains = pd.read_csv(tmp_path / "stepnull/_gains.csv")
    assert gains.charge0.iloc[-1] / gains.charge0.iloc[0] == pytest.approx(0.9, abs=0.08)
    assert (tmp_path / "stepnull/_stability.html").read_text().count("<img") == 2
    summaries = [json.loads((tmp_path / f"step{choice}/_summary.json").read_text()) for choice in ratios]
    assert [summary["fixed_gain_events"] for summary in summaries] == [0, 9000]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("anais.input.millivolts=0.25", "times as noisy.*input.millivolts"),
        ("anais.input.millivolts=0.08", "one photoelectron has 0.6. times the charge"),
        ("anais.input.sampling=1.6", "its pulses start at 30. ns"),
        ("anais.input.limits=[14990,16383]", "saturated, empty or late"),
        ("anais.input.names.energy=37*adc", "its energies are .* times as high"),
    ],
)
def test_input_unlike_the_training_is_refused(background, predict, tmp_path, change, cause):
    events = background.take(slice(2000))
    write_records(events | {"adc": events.true_energy + 1}, tmp_path / "a.h5")
    with pytest.raises(UserError, match=rf"a\.h5: is unlike the model's training events: .*{cause}"):
        predict("input=a.h5", change, output="out")
    assert len(predict("input=a.h5", change, "allow_unfamiliar=true", output="out")) == 2000


@pytest.mark.parametrize(("step", "calls"), [("daily_sums", 3), ("as_table", 2)])
def test_a_killed_job_resumes_to_the_same_rows(background, predict, tmp_path, monkeypatch, step, calls):
    write_records(background, tmp_path / "a.h5")
    whole, real, done = predict("input=a.h5"), getattr(scoring, step), []

    def dying(*arguments):
        done.append(None)
        if len(done) == calls:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(scoring, step, dying)
    with pytest.raises(KeyboardInterrupt):
        predict("input=a.h5", "task_size=2000", output="out")
    assert not (tmp_path / "out/_summary.json").exists()
    damaged = next(tmp_path.glob("out/_first_pass/*.zip"))
    damaged.write_bytes(damaged.read_bytes()[:5000] + bytes(4096) + damaged.read_bytes()[9096:])
    pd.testing.assert_frame_equal(predict("input=a.h5", "task_size=2000", output="out"), whole)
    assert not list(tmp_path.glob("out/_first_pass/*.zip"))


def test_excluded_runs_and_channels_keep_their_rows(records, predict, tmp_path):
    write_records(records | {"run": np.arange(60) // 20}, tmp_path / "a.h5")
    rows = predict("input=a.h5", "exclude.runs=[1]", "exclude.channels=[5]")
    assert list(rows.status == "excluded") == list((rows.run == 1) | (records.detector == 2))
    assert rows.score[rows.status == "excluded"].isna().all()
    with pytest.raises(UserError, match=r"exclude\.runs: 7 matches no event"):
        predict("input=a.h5", "exclude.runs=[7]")


def test_python_gives_the_rows_of_the_command(background, trained, predict, tmp_path):
    write_records(background.take(slice(3000)), tmp_path / "a.h5")
    events, rows = gvdnn.anais.read(tmp_path / "a.h5", keep=["kind"]), predict("input=a.h5", "anais.light_yield=14")
    found = gvdnn.anais.Filter.load(trained, light_yield=14)(events)
    assert (events.pmt0[7].tolist(), events.kind.tolist()) == (
        background.pmt0[7].tolist(),
        background.kind[:3000].tolist(),
    )
    for name in ("entry", "status", "accepted", "event"):
        assert found[name].tolist() == rows[name].tolist()
    np.testing.assert_array_equal(ak.fill_none(found.score, np.nan), rows.score)
    assert gvdnn.anais.read(tmp_path / "a.h5", entry_start=5, entry_stop=8).entry.tolist() == [5, 6, 7]
    assert len(gvdnn.anais.Filter.load(trained)(events[:0])) == 0


def test_check_shows_the_periods_and_names_a_copy_and_other_units(background, trained, run, tmp_path):
    write_records(background, tmp_path / "a.h5")
    output = run("check", "input=a.h5")
    (file,) = json.loads((output / "check.json").read_text())["files"]
    assert (sum(file["statuses"].values()), file["last_time"]) == (9000, background.time[-1])
    assert (output / "check.html").read_text().count("<img") == 2
    for name in "bc":
        write_records(background.take(slice(100)), tmp_path / f"{name}.h5")
    with pytest.raises(UserError, match=r"c\.h5: starts with the same events as b\.h5"):
        run("check", "input=[b.h5,c.h5]")
    with pytest.raises(UserError, match=r"b\.h5: is unlike the model's"):
        run("check", "input=b.h5", f"model={trained}", "anais.input.millivolts=0.25")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["+anais.polarity=positive"], "unknown key anais.polarity"),
        (["+anais.input.volts=2"], "unknown key anais.input.volts"),
        (["+tasksize=3"], "unknown key tasksize"),
        (["anais.photoelectron=model", "anais.periods.days=7"], "anais.periods has no effect"),
        (["anais.input.modules=9"], "needs names with"),
    ],
)
def test_a_setting_works_or_is_refused(predict, tmp_path, arguments, cause):
    (tmp_path / "a.csv").touch()
    with pytest.raises(UserError, match=cause):
        predict("input=a.csv", *arguments)
