"""Kills, corrupt files, stale output, clusters and memory."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import distributed
import pandas as pd
import pytest
import torch
import uproot
from support import peak_memory, simulated

from gvdnn import Pipeline, UserError
from gvdnn.core.locks import locked
from gvdnn.core.output import read_json, write_json
from gvdnn.io.parquet import write_events
from gvdnn.pipeline.folder import PRETRAINED
from gvdnn.scoring.baikal import CascadeScorer

RELEASED = Path(__file__).parents[1] / "released/files"
# Starting and killing a cluster leaves sockets for the garbage collector to close.
cluster_test = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture
def many(tmp_path):
    (tmp_path / "many").mkdir()
    write_events(simulated("nu_cosm", 500), tmp_path / "many/00.parquet")
    for number in range(1, 12):
        shutil.copy(tmp_path / "many/00.parquet", tmp_path / f"many/{number:02}.parquet")


def unbroken(predict):
    """What an unbroken job in one process gives for the folder `many`, whose files are copies of the first."""
    first = predict("input=many/00.parquet", output="unbroken")
    return pd.concat([first.assign(source=f"many/{number:02}.parquet") for number in range(12)], ignore_index=True)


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

    pd.testing.assert_frame_equal(predict("input=many"), unbroken(predict))
    assert min(shard_times(tmp_path).items()) == first
    assert "had been scored before" in capsys.readouterr().out
    assert not list(tmp_path.glob("out/.*"))


@pytest.fixture
def released_folder(tmp_path):
    shutil.copytree(RELEASED / "scores", tmp_path / "out")
    manifest = read_json(tmp_path / "out/_manifest.json")
    for entry in manifest["inputs"]:  # as if it had been scored from where the files are now
        path = (RELEASED / entry["source"].removeprefix("/data/")).resolve()
        entry.update(source=str(path), stamp=[str(path), path.stat().st_size, path.stat().st_mtime_ns])
    write_json(tmp_path / "out/_manifest.json", manifest)
    names = dict.fromkeys(["pmt0", "pmt1", "detector", "energy", "multiplicity", "since_muon"])
    digitizer = dict.fromkeys(["detector", "polarity", "sampling", "samples", "millivolts", "limits"])
    config = {
        **dict.fromkeys(["format", "detector", "dask", "workers"]),
        "exclude": {"runs": [], "channels": []},
        "anais": {"light_yield": None, "photoelectron": None, "input": digitizer | {"names": names, "vetoed": False}},
        **{"model": f"{RELEASED}/model", "input": f"{RELEASED}/events", "cascade": False, "hits": True},
        **{"root": False, "task_size": 100000, "device": "auto"},
    }
    write_json(tmp_path / "out/_run.json", {"config": config, "versions": {"gvdnn": "0.1.0"}, "status": "running"})


def test_a_finished_folder_of_release_0_1_0_takes_a_new_file(predict, released_folder, inputs, tmp_path):
    before, options = shard_times(tmp_path), ("input=in/eas.parquet", "cascade=false", "hits=true")
    with pytest.raises(UserError, match="another model"):
        predict(*options)
    table = predict(*options, model=shutil.copytree(RELEASED / "model", tmp_path / "moved"))
    assert table.entry.tolist() == [*3 * list(range(60)), *range(300)]
    assert shard_times(tmp_path).items() > before.items()
    summary = read_json(tmp_path / "out/_summary.json")
    assert (summary["complete"], summary["cut_flow"]["read"], summary["passed_over"]) == (True, 480, [])
    assert Pipeline.load("out/_model").identity == read_json(tmp_path / "out/_manifest.json")["model"]


def test_an_unfinished_folder_of_release_0_1_0_is_finished_by_the_same_command(predict, released_folder, tmp_path):
    (tmp_path / "out/.lock").touch()
    (tmp_path / "out/_summary.json").unlink()
    kept, zeroed, _ = sorted(tmp_path.glob("out/*.parquet"))
    zeroed.write_bytes(bytes(zeroed.stat().st_size))
    max(receipts(tmp_path)).unlink()

    options = (f"input={RELEASED}/events", "cascade=false", "root=true")
    with pytest.raises(UserError, match="hits=True, not False"):
        predict(*options, model=RELEASED / "model")
    table = predict(*options, "hits=true", model=RELEASED / "model")
    assert table.status.tolist() == pd.read_parquet(RELEASED / "scores").status.tolist()
    assert kept.read_bytes() == (RELEASED / "scores" / kept.name).read_bytes()
    assert uproot.open("out/_predictions.root:predictions").num_entries == 180
    summary, released = read_json(tmp_path / "out/_summary.json"), read_json(RELEASED / "scores/_summary.json")
    assert summary.items() >= (released | {"false_candidates": None}).items()  # two thirds of the events are neutrinos


@pytest.mark.parametrize("change", ["model", "setting"])
def test_old_scores_are_never_mixed_with_new_ones(predict, inputs, tmp_path, change):
    shutil.copytree(PRETRAINED, tmp_path / "model")
    predict("input=in", model="model")
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    if change == "model":
        card = json.loads((tmp_path / "model/eas_suppression.json").read_text())
        card["threshold"]["logit"] += 1
        (tmp_path / "model/eas_suppression.json").write_text(json.dumps(card))
    with pytest.raises(UserError, match="another model" if change == "model" else "hits=False, not True"):
        predict("input=in", f"hits={change == 'setting'}", model="model")
    assert {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()} == before


def test_two_jobs_cannot_share_an_output(predict, inputs, tmp_path):
    predict("input=in")
    with locked(tmp_path / "out/.lock", wait=False), pytest.raises(UserError, match="another job is writing there"):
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


def test_a_job_that_reads_nothing_leaves_the_output_free(predict, tmp_path):
    (tmp_path / "bad.csv").write_text("a,b\n1,2\n")
    with pytest.raises(UserError, match=r"bad\.csv: no column q, t"):
        predict("input=bad.csv")
    assert not (tmp_path / "out").exists()


def test_a_gpu_that_runs_out_of_memory_stops_the_job_and_no_file_is_blamed(predict, inputs, monkeypatch):
    def run_out_of_memory(*_):
        calls.append(1)
        raise torch.OutOfMemoryError

    calls = []
    monkeypatch.setattr("gvdnn.networks.ragged.Ragged.to", run_out_of_memory)
    with pytest.raises(UserError, match=r"^cpu is out of memory"):
        predict("input=in")
    assert len(calls) <= 2  # two tasks run at once, and the third file is never tried


@pytest.mark.parametrize(
    ("device", "n_cores", "expected"),
    [
        ("auto", 32, 4 * ["cuda:0", "cuda:1"]),
        ("auto", 5, 2 * ["cuda:0", "cuda:1"]),
        ("cuda", 1, ["cuda:0", "cuda:1"]),
        ("cuda:1", 32, 4 * ["cuda:1"]),
        ("cpu", 3, 3 * ["cpu"]),
    ],
)
def test_a_local_cluster_feeds_each_gpu_from_several_workers(monkeypatch, device, n_cores, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    scorer = CascadeScorer(**dict.fromkeys(CascadeScorer.__dataclass_fields__) | {"device": device})
    assert [scorer.on_worker(number).device for number in range(scorer.n_local_workers(n_cores))] == expected


@cluster_test
def test_a_local_cluster_by_one_override_gives_the_same_rows(predict, inputs):
    table = predict("input=in", "dask=local", "device=cpu", output="cluster")
    pd.testing.assert_frame_equal(table, predict("input=in"), atol=1e-4)


@cluster_test
@pytest.mark.slow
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
    assert read_json(tmp_path / "out/_run.json")["device"].startswith(("cpu", "cuda"))
    pd.testing.assert_frame_equal(table, unbroken(predict), atol=1e-4)


@pytest.mark.slow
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
