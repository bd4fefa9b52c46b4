"""`gvdnn check`, as a user runs it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import hot_channels, measured_run, simulated

import gvdnn
from gvdnn.events.conventions import Conventions
from gvdnn.io.parquet import write_events
from gvdnn.pipeline.folder import PRETRAINED


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()


@pytest.fixture
def without_plots(monkeypatch):
    """They take most of a small check's time."""
    monkeypatch.setattr("gvdnn.checking.report.figures", lambda *_: [])


def report_in(output):
    return json.loads(Path(output, "check.json").read_text())


def alarms_in(output):
    return {(found["run"], found["kind"]) for found in report_in(output)["findings"] if found["level"] == "alarm"}


def test_each_file_is_judged_or_named_and_names_stay_text():
    write_events(measured_run(1), Path("runs/1.parquet"))
    write_events(measured_run(2, fault="hot"), Path("runs/2.parquet"))
    events = simulated("eas", 300)
    write_events(events.with_hits(z=events.hits.z + 360), Path("runs/<b>$x^$.parquet"))
    stray = np.where(np.arange(len(events.hits.x)) == events.offsets[7], 900, events.hits.x)
    write_events(events.with_hits(x=stray), Path("runs/stray.parquet"))
    Path("runs/torn.root").write_bytes(b"root" + bytes(100))
    Path("runs/README").write_text("The runs of April.")
    with pytest.raises(gvdnn.UserError, match=r"^runs/torn\.root"):
        gvdnn.run("check", "input=runs", "output=out")

    assert alarms_in("out") == {
        ("s2020_c04_r0002", "hot_charge"),
        ("runs/<b>$x^$.parquet", "units"),
        ("runs/stray.parquet", "unscored"),
        ("", "unreadable"),
    }
    report = report_in("out")
    assert [(run["events"], run["rate_hz"]) for run in report["runs"][:3]] == [(1500, 50), (1500, 50), (300, None)]
    assert report["passed_over"] == ["runs/README"]
    assert report.keys() >= {"sources", "runs", "quality_cuts", "findings", "exclude"}
    page = Path("out/check.html").read_text()
    assert "the first is entry 7" in page
    assert "&lt;b&gt;$x^$" in page
    assert "<b>$x" not in page


@pytest.mark.usefixtures("without_plots")
def test_the_printed_exclusion_clears_the_alarm_and_one_that_matches_nothing_is_refused(capsys):
    write_events(run := measured_run(2, fault="hot"), Path("runs/2.parquet"))
    gvdnn.run("check", "input=[runs,runs/2.parquet]", "output=first")
    assert len(report_in("first")["sources"]) == 1
    (override,) = re.findall(r"'(exclude\.channels=.*)'", capsys.readouterr().out)
    assert f"s2020_c04_r0002:{hot_channels(run)[1]}-{hot_channels(run)[2]}" in override

    gvdnn.run("check", "input=runs", override, "output=second")
    assert not alarms_in("second")
    with pytest.raises(gvdnn.UserError, match=r"exclude\.runs=3"):
        gvdnn.run("check", "input=runs", "exclude.runs=[3]", "output=third")


@pytest.mark.usefixtures("without_plots")
def test_other_conventions_are_an_error_after_the_report_unless_allowed():
    events = simulated("eas", 300)
    write_events(events.with_hits(q=25 * events.hits.q), Path("runs/adc.parquet"))
    write_events(events, Path("runs/plain.parquet"))
    with pytest.raises(gvdnn.UserError, match=r"^runs/adc\.parquet: .*ADC counts.*allow_unfamiliar=true"):
        gvdnn.run("check", "input=runs", "output=refused")
    gvdnn.run("check", "input=runs", "allow_unfamiliar=true", "output=allowed")
    assert alarms_in("refused") == alarms_in("allowed") == {("runs/adc.parquet", "conventions")}


@pytest.mark.usefixtures("without_plots")
def test_files_too_small_to_show_a_depth_show_it_together():
    events = simulated("eas", 300)
    for number, chunk in enumerate(events.with_hits(z=-events.hits.z).cut(0, 180).chunks(20)):
        write_events(chunk, Path(f"runs/{number}.parquet"))
    gvdnn.run("check", "input=runs/0.parquet", "output=one")
    with pytest.raises(gvdnn.UserError, match=r"small files from runs/0\.parquet to runs/8\.parquet: .*Is z a depth"):
        gvdnn.run("check", "input=runs", "output=all")


def test_a_model_is_compared_by_its_own_conventions_without_loading_torch():
    events = simulated("eas", 300)
    write_events(in_counts := events.with_hits(q=25 * events.hits.q), Path("runs/adc.parquet"))
    card = json.loads((PRETRAINED / "noise_filter.json").read_text())
    card["conventions"], card["trained_on"]["follows"] = Conventions.of(in_counts).model_dump(), []
    Path("model").mkdir()
    Path("model/noise_filter.json").write_text(json.dumps(card))
    script = "import sys, gvdnn; gvdnn.run('check', input='runs', model='model'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    with pytest.raises(gvdnn.UserError, match="the model is for the detector baikal, not orca6"):
        gvdnn.run("check", "input=runs", "model=model", "detector=orca6", "output=other")


@pytest.mark.usefixtures("without_plots")
def test_the_collaborations_healthy_files_pass_and_the_quality_cuts_are_counted(shared_data):
    shutil.copytree(shared_data / "baikal/standins", "all", ignore=shutil.ignore_patterns("exp.h5"))
    gvdnn.run("check", "input=all", "model=pretrained", "output=out")
    report = report_in("out")
    assert {finding["kind"] for finding in report["findings"]} == {"dead"}
    dead = next(finding["channels"] for finding in report["findings"] if finding["run"] == "s2020_c04_r0031")
    assert set(range(72, 108)) <= set(dead)
    assert list(report["quality_cuts"].values())[-1] == 178
