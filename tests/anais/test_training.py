import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from anais.cases import stump, write_records

from gvdnn.anais.waveforms.features import PAPER
from gvdnn.core.errors import UserError
from gvdnn.reports.page import Page

TABLE = (*PAPER, "energy", "detector", "multiplicity", "since_muon")


def test_training_writes_the_model_the_metrics_and_the_report(trained, study):
    metrics, page = json.loads((trained / "metrics.json").read_text()), (trained / "report.html").read_text()
    assert metrics["simulated"]
    assert {name: one["gain"] for name, one in metrics["filters"].items()} == {n: study.gain(n) for n in study.filters}
    assert "Simulated events" in page
    assert page.count("<img") == len(list((trained / "figures").glob("*.pdf"))) == 6
    assert {path.stem for path in (trained / "model").iterdir()} == {"anais", "forest", "seen", "xgboost"}
    table, own = (
        pd.read_csv(trained / "efficiencies.csv").query("filter == 'XGBoost'"),
        study.filters["XGBoost"].outcome,
    )
    np.testing.assert_allclose(table.efficiency, (own.kept / own.neutrons).ravel())
    assert list(table.detector) == [0] * 8 + [1] * 8 + [2] * 8


@pytest.fixture
def no_page(monkeypatch):
    """Drawing the figures takes most of a small training's time."""
    monkeypatch.setattr("gvdnn.anais.training.report.page_of", lambda *_: Page("", []))


def test_training_on_simulated_files_equals_training_on_the_simulator(run, no_page):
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


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("stage.features=most", "stage.features=most"),
        ("stage.light_yield=[15,0]", "stage.light_yield=.* must be photoelectrons per keV"),
        ("+stage.input.names.p3=x", "p3 is not one of"),
        ("stage.physics.bins=[1,2,5]", "from one edge of bins"),
        ("data.neutron=a.root", "needs data.blank and data.background"),
        ("trainer.max_steps=3", "trainer.max_steps has no effect with stage=anais"),
        ("data.events.eas=3", "data.events.eas has no effect"),
        ("stage.live_days=3", "live_days has no effect on the simulator"),
        ("stage.baseline.threshold=0.2", "threshold goes with tmva"),
    ],
)
def test_wrong_settings_fail_at_once(run, override, cause):
    with pytest.raises(UserError, match=cause):
        run("train", "stage=anais", override)


@pytest.mark.parametrize("argument", ["detector=orca6", "+event=5"])
def test_simulate_refuses_settings_that_are_not_its_own(run, argument):
    with pytest.raises(UserError, match=r"has no effect|unknown key"):
        run("simulate", "sample=anais", argument)


def test_the_groups_own_filter_stands_in_for_the_old_cuts(samples, run, tmp_path, no_page):
    """The blank module shares the background's file here."""
    tables = {name: pd.DataFrame(sample.events.only(*TABLE)).head(30_000) for name, sample in samples.items()}
    runs = pd.concat([tables["background"], tables["blank"].assign(detector=9)])
    for name, table in {"cf": tables["neutron"], "runs": runs}.items():
        table.assign(good=table.n0 >= 6, peaks=table.n0).to_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / "column.xml").write_text(stump("2*peaks", cut=11))
    (tmp_path / "feature.xml").write_text(stump("n0", cut=6))
    settings = ["stage=anais", "logger.mode=disabled", "stage.adaboost.trees=2", "stage.xgboost.trees=5"]
    settings += ["data.neutron=cf.parquet", "data.blank=runs.parquet", "data.background=runs.parquet"]
    choices = [["flag=good"], ["tmva=column.xml", "threshold=0"], ["tmva=feature.xml", "threshold=0"]]
    found = []
    for choice in choices:
        output = run("train", *settings, "stage.blank_module=9", *(f"stage.baseline.{one}" for one in choice))
        found.append(next(iter(json.loads((output / "metrics.json").read_text())["filters"].items())))
    assert [name for name, _ in found] == ["own cuts", "own TMVA forest", "own TMVA forest"]
    assert found[0][1] == found[1][1] == found[2][1]
    neutrons = tables["neutron"].query("P1 > 0.35 and 1 <= energy < 1.25")
    assert found[0][1]["efficiency"]["1-1.25 keV"]["value"] == pytest.approx(np.mean(neutrons.n0 >= 6), abs=0.06)
    with pytest.raises(UserError, match=r"no column for stage\.baseline\.flag=bad"):
        run("train", *settings, "stage.blank_module=9", "stage.baseline.flag=bad")


@pytest.mark.slow
def test_a_sweep_on_feature_tables_runs_without_torch(samples, records, run, tmp_path):
    for name, sample in samples.items():
        pd.DataFrame(sample.events.only(*TABLE)).to_parquet(tmp_path / f"<b>{name}.parquet")
    arguments = [f"data.{name}=<b>{name}.parquet" for name in samples]
    script = (
        "import sys; from gvdnn.train import main; from gvdnn.reports.page import Page, Plot\n"
        "Plot.as_uri, Page.plots = lambda plot: '', []  # the figures are made, but rendering them takes long\n"
        "main(); assert 'torch' not in sys.modules"
    )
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
