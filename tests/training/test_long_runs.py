"""Kills, several processes, and the cache of samples."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from shortcuts import run_forked
from support import SMALL_SAMPLES, config_of, peak_memory, simulated
from training.cases import card, log_of, samples_of, settings_of

from gvdnn import Pipeline, UserError, run
from gvdnn.events.keys import Split
from gvdnn.events.table import Events
from gvdnn.io.parquet import write_events
from gvdnn.pipeline.kinds import STAGE_KINDS
from gvdnn.samples.cache import Cache
from gvdnn.training.stages import base

SMALL_BATCHES = [f"encoder.{stage}.batch_size=32" for stage in STAGE_KINDS.built_in]
RUN = (*SMALL_SAMPLES, *SMALL_BATCHES, "logger.mode=disabled", "trainer.validation_events=101")
SHORT = (
    *RUN,
    "stages.reconstruction=null",
    "trainer.max_steps=30",
    "trainer.validations=3",
    "trainer.log_every_n_steps=1",
    "trainer.checkpoint_every=4",
)


def train(output, *overrides):
    return run("train", *overrides, output=output)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    train(output := tmp_path_factory.mktemp("unbroken"), *SHORT)
    return output


def test_a_run_that_is_stopped_again_and_again_gives_the_model_of_an_unbroken_one(unbroken, tmp_path, monkeypatch):
    """Steps 20 and 28 have a checkpoint; 20 also has a validation."""
    stops, step = (
        [("eas_suppression", 21), ("noise_filter", 2), ("nu_selection", 29)],
        base.StageModule.training_step,
    )

    def failing(module, *arguments):
        if stops and stops[0] == (module.name, module.global_step):
            raise OSError(stops.pop(0))
        return step(module, *arguments)

    monkeypatch.setattr(base.StageModule, "training_step", failing)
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
@pytest.mark.slow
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


@pytest.mark.slow
def test_a_sweep_on_two_processes_trains_each_job_once_and_counts_each_event_once(gvdnn, tmp_path):
    settings = (*RUN, "stage=noise_filter", "trainer.devices=2", "stage.events=640", "trainer.validations=1")
    result = gvdnn("train", "-m", *settings, "trainer.accelerator=cpu", "data.events.exp=0,1000", "output=sweep")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Figures on simulated test events") == 2
    for job, adapted in enumerate((False, True)):
        trained_on = json.loads((tmp_path / f"sweep/{job}/model/noise_filter.json").read_text())["trained_on"]
        assert (trained_on["adapted"], trained_on["steps"]) == (adapted, 10)  # of two batches each
        assert log_of(tmp_path / f"sweep/{job}", "noise_filter")["val/events"].dropna().tolist() == [101]


def start_under_torchrun(command, folder, port, node):
    meeting = ("--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={port}", f"--node-rank={node}")
    torchrun = [sys.executable, "-m", "torch.distributed.run", *meeting]
    return subprocess.run([*torchrun, *command], cwd=folder, capture_output=True, text=True)


def start_with_torchruns_variables(command, folder, port, node):
    place = {"RANK": node, "GROUP_RANK": node, "WORLD_SIZE": 2, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}
    place |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "TORCHELASTIC_RUN_ID": "none"}
    return run_forked(command, folder, os.environ | {name: str(value) for name, value in place.items()})


@pytest.mark.parametrize(
    "start", [start_with_torchruns_variables, pytest.param(start_under_torchrun, marks=pytest.mark.slow)]
)
def test_two_nodes_train_all_stages_into_one_model(tmp_path, start):
    from lightning.fabric.plugins.environments.lightning import find_free_network_port

    command = ("-m", "gvdnn.train", *RUN, "trainer.max_steps=5", "trainer.accelerator=cpu", "output=out")
    with ThreadPoolExecutor(2) as pool:
        nodes = list(pool.map(partial(start, command, tmp_path, find_free_network_port()), range(2)))
    assert [node.returncode for node in nodes] == [0, 0], [node.stderr for node in nodes]
    assert list(Pipeline.load(tmp_path / "out").stages) == STAGE_KINDS.built_in
    assert set(log_of(tmp_path / "out", "eas_suppression")["val/events"].dropna()) == {101}


@pytest.mark.slow
def test_a_mistake_in_one_process_is_one_message(tmp_path):
    with pytest.raises(UserError, match=r"absent\.h5: no such file"):
        train(
            tmp_path,
            "trainer.accelerator=cpu",
            "trainer.devices=2",
            *(f"data.{n}=absent.h5" for n in ("eas", "nu_atm", "nu_cosm")),
        )


def test_accumulation_and_early_stopping_resume_into_the_model_of_an_unbroken_job(tmp_path, monkeypatch):
    """The loss never falls by `min_delta`, so the fourth validation stops it. Steps 6 and 12 are saved."""
    patient = ("callbacks=early_stopping", "+callbacks.early_stopping.min_delta=9", "trainer.validations=7")
    settings = (
        *SHORT,
        "stage=eas_suppression",
        "+trainer.accumulate_grad_batches=3",
        "trainer.checkpoint_every=6",
        *patient,
    )
    train(tmp_path / "whole", *settings)
    step, stops = base.StageModule.training_step, [20, 19, 38]  # batches amid the accumulation of steps 6 and 12

    def failing(module, batch, number):
        if stops and number == stops[0]:
            raise OSError(f"stop at {stops.pop(0)}")
        return step(module, batch, number)

    monkeypatch.setattr(base.StageModule, "training_step", failing)
    while stops:
        with pytest.raises(OSError, match="stop at"):
            train(tmp_path / "broken", *settings)
    train(tmp_path / "broken", *settings)
    assert Pipeline.load(tmp_path / "broken").identity == Pipeline.load(tmp_path / "whole").identity
    assert [card(tmp_path / name, "eas_suppression")["trained_on"]["steps"] for name in ("whole", "broken")] == [16, 16]
    log = log_of(tmp_path / "whole", "eas_suppression").dropna(subset="train/lambda")
    np.testing.assert_allclose(log["train/lambda"], 0.05 * np.arange(16) / 29, rtol=1e-5)


def test_a_changed_file_selection_or_noise_filter_never_reuses_a_cached_sample(unbroken, tmp_path):
    def sample(*overrides):
        training = settings_of(f"data.eas={tmp_path}/eas.parquet", f"cache={tmp_path}", *overrides)
        return samples_of(training, ["eas"])["eas"]

    write_events(simulated("eas", 300), tmp_path / "eas.parquet")
    first = sample()
    assert sample("seed=5").fingerprint == first.fingerprint != sample("exclude.channels=[3]").fingerprint
    filters = [Pipeline.load(model).stages["noise_filter"] for model in ("pretrained", unbroken)]
    with Cache(tmp_path, 1) as cache:
        assert len({len(first.filtered_by(stage, 5, cache).events[Split.TRAIN].hits.t) for stage in filters}) == 2
    write_events(simulated("eas", 300, seed=8), tmp_path / "eas.parquet")
    assert not np.isin(sample().seen, first.seen).any()


@pytest.mark.slow
def test_reading_a_sample_takes_the_same_memory_for_2_files_as_for_20(tmp_path):
    script = (
        "import json, sys\n"
        "from gvdnn.training.splits import load_samples, Training\n"
        "training = Training.parse(json.loads(sys.argv[1]))\n"
        "load_samples(['eas'], training, training.open_cache(), None)"
    )
    events, peaks = Events.concatenate([simulated("eas", 5000)] * 2), []
    for number in range(20):  # other keys make them other events
        write_events(
            events.with_rows(key=np.arange(10_000, dtype=np.uint64) + 10_000 * number), tmp_path / f"{number}.pq"
        )
    for files in ("[01].pq", "*.pq"):
        config = config_of("train", f"data.eas={tmp_path}/{files}", f"cache={tmp_path}/cache")
        peaks.append(peak_memory("-c", script, json.dumps(config)))
    assert peaks[1] - peaks[0] < 100e6  # the 18 further files make 400 MB of samples
