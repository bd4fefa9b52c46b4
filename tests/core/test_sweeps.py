import json

import pytest
from support import SMALL_SAMPLES, read_wandb

TINY = (*SMALL_SAMPLES, "trainer.max_steps=2", "trainer.validation_events=100", "stage=eas_suppression", "output=свип")


def sweep_of(tmp_path):
    return json.loads((tmp_path / "свип/_sweep.json").read_text())


def test_each_job_has_its_folder_and_wandb_run_and_a_failed_one_shows_as_failed(gvdnn, tmp_path):
    arguments = ("-m", *TINY, "encoder.eas_suppression.optimizer.lr=1e30,1e-6,0.01")
    result = gvdnn("train", *arguments)
    assert result.returncode == 2
    assert "the loss turned" in result.stderr.splitlines()[-1]
    runs = [read_wandb(tmp_path / f"свип/{job}") for job in range(3)]
    assert [run.exit_code for run in runs] == [1, 0, 0]
    assert [run.config["encoder"]["eas_suppression"]["optimizer"]["lr"] for run in runs] == [1e30, 1e-6, 0.01]
    assert {run.group for run in runs} == {"свип"}

    *finished, failed = sweep_of(tmp_path)["ranking"]
    assert (failed["job"], failed["status"]) == ("0", "failed")
    assert [job["result"] for job in finished] == sorted(run.summary["result"] for run in runs[1:])
    assert "encoder.eas_suppression.optimizer.lr=0.01" in result.stdout.partition("a lower result is better")[2]

    weights = tmp_path / "свип/1/model/eas_suppression.safetensors"
    written = weights.stat().st_mtime_ns
    assert "the loss turned" in gvdnn("train", *arguments).stderr  # it is taken up again, and fails again
    assert weights.stat().st_mtime_ns == written


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
@pytest.mark.slow
def test_a_launcher_runs_the_jobs_and_a_finished_sweep_is_not_run_again(gvdnn, tmp_path, launcher):
    arguments = ("-m", *TINY, f"hydra/launcher={launcher}", "da.max_lambda=0,0.5", "logger.mode=disabled")
    result = gvdnn("train", *arguments)
    assert result.returncode == 0, result.stderr
    for job, max_lambda in enumerate((0, 0.5)):
        card = json.loads((tmp_path / f"свип/{job}/model/eas_suppression.json").read_text())
        assert card["trained_on"]["settings"]["da"]["max_lambda"] == max_lambda
    assert [job["status"] for job in sweep_of(tmp_path)["ranking"]] == ["finished"] * 2
    assert "already exists" in gvdnn("train", *arguments).stderr


@pytest.mark.slow
def test_optuna_finds_the_job_that_the_table_ranks_first(gvdnn, tmp_path):
    result = gvdnn("train", "-m", "experiment=optuna", "hydra.sweeper.n_trials=2", *TINY, "logger.mode=disabled")
    assert result.returncode == 0, result.stderr
    best, _ = sweep_of(tmp_path)["ranking"]
    assert f"best_value: {best['result']}" in (tmp_path / "свип/optimization_results.yaml").read_text()
