"""Kills, corrupt files, stale output, clusters and memory."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import distributed
import pandas as pd
import pytest
from filelock import FileLock
from support import peak_memory, simulated

from gvdnn import UserError
from gvdnn.io.parquet import write_events
from gvdnn.pipeline.stage import PRETRAINED

# Starting and killing a cluster leaves sockets for the garbage collector to close.
cluster_test = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture
def many(tmp_path):
    (tmp_path / "many").mkdir()
    write_events(simulated("nu_cosm", 1000), tmp_path / "many/00.parquet")
    for number in range(1, 12):
        shutil.copy(tmp_path / "many/00.parquet", tmp_path / f"many/{number:02}.parquet")


def receipts(tmp_path):
    return list(tmp_path.glob("out/_done/part*"))


def shard_times(tmp_path):
    return {path.name: path.stat().st_mtime_ns for path in tmp_path.glob("out/*.parquet")}


def test_a_killed_job_is_finished_by_the_same_command(predict, many, tmp_path, capsys):
    command = [sys.executable, "-m", "gvdnn.predict", "model=pretrained", "input=many", "output=out"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(receipts(tmp_path)) < 2:
            time.sleep(0.01)
        process.kill()
    assert 2 <= len(receipts(tmp_path)) < 12
    first = min(shard_times(tmp_path).items())
    (tmp_path / "out/.part-000003-000000-00000-00000.parquet.node.1").write_text("half")

    pd.testing.assert_frame_equal(predict("input=many"), predict("input=many", output="unbroken"))
    assert min(shard_times(tmp_path).items()) == first
    assert "had been scored before" in capsys.readouterr().out
    assert not list(tmp_path.glob("out/.*"))


def test_a_missing_shard_is_reported_and_only_it_is_scored_again(predict, inputs, tmp_path, capsys):
    whole, times = predict("input=in"), shard_times(tmp_path)
    (tmp_path / "out" / (lost := sorted(times)[1])).unlink()
    pd.testing.assert_frame_equal(predict("input=in"), whole)
    assert f"{lost} is missing" in capsys.readouterr().out
    assert [name for name, changed in shard_times(tmp_path).items() if changed != times[name]] == [lost]


@pytest.mark.parametrize("change", ["model", "input", "new input", "setting"])
def test_old_scores_are_never_mixed_with_new_ones(predict, inputs, tmp_path, change):
    shutil.copytree(PRETRAINED, tmp_path / "model")
    predict("input=in", model="model")
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    if change == "model":
        card = json.loads((tmp_path / "model/eas_suppression.json").read_text())
        card["threshold"]["logit"] += 1
        (tmp_path / "model/eas_suppression.json").write_text(json.dumps(card))
    elif change != "setting":
        write_events(simulated("exp", 300), inputs / ("eas.parquet" if change == "input" else "more.parquet"))
    causes = {"model": "another model", "input": "eas.parquet has changed", "new input": "more.parquet is new"}
    with pytest.raises(UserError, match=causes.get(change, "hits=False, not True")):
        predict("input=in", f"hits={change == 'setting'}", model="model")
    assert {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()} == before


def test_two_jobs_cannot_share_an_output(predict, inputs, tmp_path):
    predict("input=in")
    with FileLock(tmp_path / "out/.lock"), pytest.raises(UserError, match="another job is writing there"):
        predict("input=in")


@pytest.mark.parametrize("damage", [slice(1000, 9000), slice(-8, None)], ids=["pages", "footer"])
def test_a_corrupt_file_is_named_while_the_others_finish_and_may_then_be_replaced(predict, inputs, tmp_path, damage):
    good = (inputs / "nu_atm.parquet").read_bytes()
    bad = bytearray(good)
    bad[damage] = bytes(len(bad[damage]))
    (inputs / "nu_atm.parquet").write_bytes(bad)
    with pytest.raises(UserError, match=r"in/nu_atm\.parquet: cannot be read"):
        predict("input=in")
    assert set(pd.read_parquet("out").source) == {"in/eas.parquet", "in/nu_cosm.parquet"}
    assert not json.loads((tmp_path / "out/_summary.json").read_text())["complete"]

    (inputs / "nu_atm.parquet").write_bytes(good)
    assert len(predict("input=in")) == 900
    assert json.loads((tmp_path / "out/_summary.json").read_text())["complete"]


def test_a_run_that_reads_nothing_leaves_the_output_free(predict, tmp_path):
    (tmp_path / "bad.csv").write_text("a,b\n1,2\n")
    with pytest.raises(UserError, match=r"bad\.csv: no column q, t"):
        predict("input=bad.csv")
    assert not (tmp_path / "out").exists()


def test_a_local_cluster_by_one_override_gives_the_same_rows(predict, inputs, gvdnn):
    result = gvdnn("predict", "model=pretrained", "input=in", "dask=local", "output=cluster")
    assert result.returncode == 0, result.stderr
    pd.testing.assert_frame_equal(pd.read_parquet("cluster"), predict("input=in"), atol=1e-4)


@cluster_test
def test_a_worker_killed_midway_loses_no_event_and_repeats_none(predict, many, tmp_path, monkeypatch):
    killed_at = []

    def kill_midway(pid):
        deadline = time.monotonic() + 120
        while len(receipts(tmp_path)) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        os.kill(pid, signal.SIGKILL)
        killed_at.append(len(receipts(tmp_path)))

    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path / "many")  # workers need not stand where the user does
        cluster = distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
    with cluster:
        killer = threading.Thread(target=kill_midway, args=[cluster.workers[0].pid])
        killer.start()
        table = predict("input=many", f"dask={cluster.scheduler_address}")
        killer.join()
    assert 2 <= killed_at[0] < 12
    pd.testing.assert_frame_equal(table, predict("input=many", output="alone"), atol=1e-4)


def test_peak_memory_is_flat_from_2_to_20_files(tmp_path):
    write_events(simulated("exp", 2000), tmp_path / "events.parquet")
    peaks = []
    for n_files in (2, 20):
        (folder := tmp_path / f"{n_files}").mkdir()
        for number in range(n_files):
            os.link(tmp_path / "events.parquet", folder / f"{number}.parquet")
        arguments = ("model=pretrained", f"input={folder}", f"output={folder}-out", "cascade=false", "hits=true")
        peaks.append(peak_memory("-m", "gvdnn.predict", *arguments))
    assert peaks[1] < 1.15 * peaks[0] < 2e9
