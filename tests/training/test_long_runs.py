"""Kills, several processes, and the cache of samples."""

import json
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import SMALL_SAMPLES, config_of, peak_memory, simulated

from gvdnn import Pipeline, UserError
from gvdnn.core.output import output_folder
from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Events
from gvdnn.io.parquet import write_events
from gvdnn.pipeline.card import STAGES
from gvdnn.training import modules
from gvdnn.training.job import train_stages
from gvdnn.training.samples import load_samples
from gvdnn.training.settings import Training
from gvdnn.training.store import stored

SMALL_BATCHES = [f"encoder.{stage}.batch_size=32" for stage in STAGES]
RUN = (*SMALL_SAMPLES, *SMALL_BATCHES, "logger.mode=disabled", "trainer.validation_events=101")
SHORT = (
    *RUN,
    "trainer.max_steps=30",
    "trainer.validations=3",
    "trainer.log_every_n_steps=1",
    "trainer.checkpoint_every=4",
)


def train(output, *overrides):
    config = config_of("train", *overrides)
    with output_folder(output, config):
        return train_stages(config, output)


def log_of(output, name):
    return pd.read_csv(output / "logs" / name / "metrics.csv")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    train(output := tmp_path_factory.mktemp("unbroken"), *SHORT)
    return output


def test_a_run_that_is_stopped_again_and_again_gives_the_model_of_an_unbroken_one(unbroken, tmp_path, monkeypatch):
    """Steps 20 and 28 have a checkpoint; 20 also has a validation."""
    stops, step = (
        [("eas_suppression", 21), ("noise_filter", 2), ("nu_selection", 29)],
        modules.StageModule.training_step,
    )

    def failing(module, *arguments):
        if stops and stops[0] == (module.name, module.global_step):
            raise OSError(stops.pop(0))
        return step(module, *arguments)

    monkeypatch.setattr(modules.StageModule, "training_step", failing)
    while stops:
        with pytest.raises(OSError, match=stops[0][0]):
            train(tmp_path, *SHORT)
    with pytest.raises(UserError, match="already exists, from a run with seed=0, not 1"):
        train(tmp_path, *SHORT, "seed=1")
    train(tmp_path, *SHORT)

    assert Pipeline.load(tmp_path).identity == Pipeline.load(unbroken).identity
    columns = ["step", "train/loss", "train/lambda", "lr-MuonAndAdamW/pg1"]
    resumed, whole = (
        log_of(*place)[columns].groupby("step").max()
        for place in ((tmp_path, "eas_suppression-2"), (unbroken, "eas_suppression"))
    )
    pd.testing.assert_frame_equal(resumed.loc[20:], whole.loc[20:])
    with pytest.raises(UserError, match="the output already exists"):
        train(tmp_path, *SHORT)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_after_a_signal_the_same_command_finishes_the_run(unbroken, tmp_path, stop, status):
    arguments = (*SHORT, "stage=eas_suppression")
    with subprocess.Popen(
        [sys.executable, "-m", "gvdnn.train", *arguments, f"output={tmp_path}"],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),  # a background shell ignores it
    ) as process:
        while process.poll() is None and not (tmp_path / "checkpoints/eas_suppression-latest.ckpt").exists():
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode == status
    train(tmp_path, *arguments)
    hashes = [Pipeline.load(output).stages["eas_suppression"].identity for output in (tmp_path, unbroken)]
    assert hashes[0] == hashes[1]


def test_a_sweep_on_two_processes_trains_each_job_once_and_counts_each_event_once(gvdnn, tmp_path):
    settings = (*RUN, "stage=noise_filter", "trainer.devices=2", "stage.events=640", "trainer.validations=1")
    result = gvdnn("train", "-m", *settings, "trainer.accelerator=cpu", "data.events.exp=0,1000", "output=sweep")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Figures on simulated test events") == 2
    for job, adapted in enumerate((False, True)):
        trained_on = json.loads((tmp_path / f"sweep/{job}/model/noise_filter.json").read_text())["trained_on"]
        assert (trained_on["adapted"], trained_on["steps"]) == (adapted, 10)  # of two batches each
        assert log_of(tmp_path / f"sweep/{job}", "noise_filter")["val/events"].dropna().tolist() == [101]


def test_two_nodes_under_torchrun_train_all_stages_into_one_model(tmp_path):
    from lightning.fabric.plugins.environments.lightning import find_free_network_port

    meeting = ("--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={find_free_network_port()}")
    command = ("-m", "gvdnn.train", *RUN, "trainer.max_steps=5", "trainer.accelerator=cpu", "output=out")
    nodes = [
        subprocess.Popen(
            [sys.executable, "-m", "torch.distributed.run", *meeting, f"--node-rank={node}", *command], cwd=tmp_path
        )
        for node in range(2)
    ]
    assert [node.wait() for node in nodes] == [0, 0]
    assert list(Pipeline.load(tmp_path / "out").stages) == list(STAGES)
    assert set(log_of(tmp_path / "out", "eas_suppression")["val/events"].dropna()) == {101}


def test_a_mistake_in_one_process_is_one_message(tmp_path):
    with pytest.raises(UserError, match=r"absent\.h5: no such file"):
        train(
            tmp_path,
            "trainer.accelerator=cpu",
            "trainer.devices=2",
            *(f"data.{n}=absent.h5" for n in ("eas", "nu_atm", "nu_cosm")),
        )


def test_jobs_that_want_one_sample_make_it_once_and_get_it_whole(tmp_path):
    events, calls = simulated("eas", 300), []

    def make(notes):
        calls.append(notes.append("said"))
        yield from (events.take(rows) for rows in np.array_split(np.arange(300), 7))

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: stored(tmp_path, "same", make), range(3)))
    assert len(calls) == 1
    for split in Split:
        expected, got = events.take(split_of(events.rows.key) == split), results[2].splits[split]
        np.testing.assert_equal(
            [got.offsets, dict(got.hits), dict(got.rows)], [expected.offsets, dict(expected.hits), dict(expected.rows)]
        )
    assert results[1].notes == ["said"]

    next(tmp_path.glob("*/TEST.hits.q")).unlink()  # as a purge of the scratch disk would
    assert len(stored(tmp_path, "same", make).splits[Split.TEST].hits.q)
    assert len(calls) == 2


def test_a_changed_file_selection_or_noise_filter_never_reuses_a_cached_sample(trained, unbroken, tmp_path):
    def sample(*overrides):
        training = Training.parse(
            config_of("train", f"data.eas={tmp_path}/eas.parquet", f"cache={tmp_path}", *overrides)
        )
        return load_samples(["eas"], training)["eas"]

    write_events(simulated("eas", 300), tmp_path / "eas.parquet")
    first = sample()
    assert sample("seed=5").fingerprint == first.fingerprint != sample("exclude.channels=[3]").fingerprint
    filters = [Pipeline.load(output).stages["noise_filter"] for output in (trained.output, unbroken)]
    assert len({len(first.filtered_by(stage, 5, "eas", tmp_path).splits[Split.TRAIN].hits.t) for stage in filters}) == 2
    write_events(simulated("eas", 300, seed=8), tmp_path / "eas.parquet")
    assert not np.isin(sample().seen, first.seen).any()


def test_reading_a_sample_takes_the_same_memory_for_2_files_as_for_20(tmp_path):
    script = (
        "import json, sys\n"
        "from gvdnn.training.samples import load_samples, Training\n"
        "load_samples(['eas'], Training.parse(json.loads(sys.argv[1])))"
    )
    write_events(Events.concatenate([simulated("eas", 5000)] * 2), tmp_path / "0.parquet")
    peaks = []
    for n_files in (2, 20):
        files = [str(shutil.copy(tmp_path / "0.parquet", tmp_path / f"{n_files}-{n}.parquet")) for n in range(n_files)]
        config = config_of("train", f"data.eas=[{','.join(files)}]", f"cache={tmp_path}/cache")
        peaks.append(peak_memory("-c", script, json.dumps(config)))
    assert peaks[1] - peaks[0] < 100e6  # the 18 further files make 400 MB of samples
