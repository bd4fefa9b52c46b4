import json
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from anais.cases import write_records
from support import config_of

from gvdnn.anais.job import predict_anais, simulate_anais, train_anais
from gvdnn.anais.waveforms.features import EXTRA, PAPER
from gvdnn.core.errors import UserError
from gvdnn.core.output import output_folder
from gvdnn.events.table import Columns

JOBS = {"train": train_anais, "predict": predict_anais, "simulate": simulate_anais}
TABLE = (*PAPER, "energy", "detector", "multiplicity", "since_muon")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A command in this process, which saves the imports."""
    monkeypatch.chdir(tmp_path)

    def run(verb, *arguments):
        config, output = config_of(verb, *arguments), tmp_path / f"_output{len(list(tmp_path.iterdir()))}"
        with output_folder(output, config):
            JOBS[verb](config, output)
        return output

    return run


@pytest.fixture
def predict(run, trained):
    return lambda *arguments: pd.read_parquet(run("predict", f"model={trained / 'model'}", *arguments))


def test_training_writes_the_model_the_metrics_and_the_report(trained, study):
    metrics, page = json.loads((trained / "metrics.json").read_text()), (trained / "report.html").read_text()
    assert metrics["simulated"]
    assert {name: one["gain"] for name, one in metrics["filters"].items()} == {n: study.gain(n) for n in study.filters}
    assert "Simulated events" in page
    assert page.count("<img") == len(list((trained / "figures").glob("*.pdf"))) == 5
    assert {path.name for path in (trained / "model").iterdir()} == {"anais.json", "forest.json", "xgboost.json"}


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


def test_training_on_simulated_files_equals_training_on_the_simulator(run):
    sizes = {"neutron": 3000, "blank": 4000, "background": 4000}
    settings = ["stage=anais", "logger.mode=disabled", "stage.classifier=adaboost", "stage.adaboost.trees=5"]
    direct = [f"stage.simulated_events.{name}={size}" for name, size in sizes.items()] + ["stage.simulator.modules=1"]
    simulate = partial(run, "simulate", "sample=anais", "seed=0", "anais.simulator.modules=1")
    files = [f"data.{name}={simulate(f'anais.run={name}', f'events={size}')}" for name, size in sizes.items()]
    one, other = (
        json.loads((run("train", *settings, *data) / "model/anais.json").read_text()) for data in (direct, files)
    )
    assert one["thresholds"] == other["thresholds"]
    assert other["simulated"]


def test_input_without_vetoes_is_refused_unless_it_has_had_them(records, predict, tmp_path):
    write_records(records, tmp_path / "wave0.dat")
    with pytest.raises(UserError, match=r"wave0\.dat: no column multiplicity or since_muon"):
        predict("input=wave0.dat")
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
    with pytest.raises(UserError, match=r"1 of 3 files.*a\.root"):
        predict("input=.")
    assert len(pd.read_parquet(next(tmp_path.glob("_output*")))) == 60
    assert predict("input=c.parquet").empty


def test_a_model_of_another_format_is_refused(run, trained, tmp_path):
    card = shutil.copytree(trained / "model", tmp_path / "model") / "anais.json"
    card.write_text(card.read_text().replace('"format": 1', '"format": 2'))
    (tmp_path / "a.csv").touch()
    with pytest.raises(UserError, match="has format 2"):
        run("predict", "model=model", "input=a.csv")


def test_a_tmva_forest_scores_a_root_tree(run, shared_data, tmp_path):
    cases = pd.read_csv(shared_data / "tmva/magic04_tmva_edge_cases.csv", engine="pyarrow")
    write_records({name.replace("fDist", "d"): cases[name].to_numpy() for name in cases}, tmp_path / "a.root")
    model = f"model={shared_data / 'tmva/magic04_BDT.weights.xml'}"
    rows = pd.read_parquet(run("predict", model, "input=a.root:events", "+anais.input.names.fDist=d"))
    np.testing.assert_array_equal(rows.score.fillna(-999), cases.tmva_response)
    assert list(rows.status == "not_finite") == list(cases.tmva_response == -999)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("stage.features=most", "stage.features=most"),
        ("stage.light_yield=[15,0]", "stage.light_yield=.* must be photoelectrons per keV"),
        ("+stage.input.names.p3=x", "p3 is not one of"),
        ("stage.physics.bins=[1,2,5]", "from one edge of bins"),
        ("data.neutron=a.root", "needs data.blank and data.background"),
    ],
)
def test_wrong_settings_fail_at_once(run, override, cause):
    with pytest.raises(UserError, match=cause):
        run("train", "stage=anais", override)


def test_a_sweep_on_feature_tables_runs_without_torch(samples, records, run, tmp_path):
    for name, sample in samples.items():
        pd.DataFrame(sample.events.only(*TABLE)).to_parquet(tmp_path / f"<b>{name}.parquet")
    arguments = [f"data.{name}=<b>{name}.parquet" for name in samples]
    script = "import sys; from gvdnn.train import main; main(); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", script, "-m", "stage=anais", "stage.classifier=adaboost,xgboost", "output=sweep"]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for job, model in enumerate(["paper's BDT", "XGBoost"]):
        output = tmp_path / f"sweep/{job}"
        metrics, page = json.loads((output / "metrics.json").read_text()), (output / "report.html").read_text()
        assert (metrics["model"], metrics["simulated"]) == (model, False)
        assert metrics["filters"][model]["sensitivity"]["1-6 keV"] is None  # no live time was given
        assert metrics["filters"][model]["gain"] > 1
        assert "<b>" not in page
        assert "not applied" in page
        assert len(list(output.glob("wandb/offline-run-*"))) == 1
    assert "t0 < 400 ns" in result.stdout
    assert pd.read_parquet(run("predict", "model=sweep/0", "input=<b>background.parquet")).accepted.any()
    write_records(records, tmp_path / "a.h5")
    with pytest.raises(UserError, match="trained on feature tables"):
        run("predict", "model=sweep/0", "input=a.h5")
