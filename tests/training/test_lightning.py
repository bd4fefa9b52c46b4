"""Lightning, Hydra and W&B, as their users know them."""

import json
from pathlib import Path

import pytest
import torch
from support import SMALL_SAMPLES, read_wandb, simulated
from training.cases import QUICK, STAGES, card, log_of, settings_of, train

import gvdnn
from gvdnn.networks.ragged import Ragged
from gvdnn.training.optimizers import build_optimizer
from gvdnn.training.plans import plan_of
from gvdnn.training.stages import MODULES

CALLBACKS = "lightning.pytorch.callbacks"


@pytest.mark.parametrize("stage", STAGES)
def test_a_checkpoint_loads_as_the_module_that_gave_the_model(trained, stage):
    module = MODULES[stage].load_from_checkpoint(trained.output / f"checkpoints/{stage}.ckpt", weights_only=True).eval()
    events, network = simulated("nu_cosm", 20), gvdnn.Pipeline.load(trained.model, "cpu").stages[stage].network
    events = Ragged.of(events.with_hits(hit_logit=4 * events.hits.signal.astype("float32") - 2))
    if stage == "nu_selection":
        module.network.veto.cut.copy_(network.veto.cut)  # it is set after training
    assert torch.equal(module.cpu()(events).scores, network(events).scores)


def test_a_released_checkpoint_loads_once_it_is_given_the_settings_that_it_lacks():
    path, config = Path(__file__).parents[1] / "released/files/noise_filter.ckpt", gvdnn.configure("train")
    module = MODULES["noise_filter"].load_from_checkpoint(
        path, "cpu", settings=config["stages"]["noise_filter"], recipe=config["encoder"]["noise_filter"], steps=2
    )
    stored = torch.load(path, weights_only=True)["state_dict"]
    assert module.state_dict().keys() == stored.keys()
    assert all(torch.equal(tensor, stored[name]) for name, tensor in module.state_dict().items())

    optimizer = build_optimizer(module, module.recipe.optimizer, fused=True)
    optimizer.load_state_dict(torch.load(path, weights_only=True)["optimizer_states"][0])
    matrix = module.network.encoder.blocks[0].project_in.weight
    matrix.grad, momentum = torch.zeros_like(matrix), optimizer.state[matrix]["momentum_buffer"].clone()
    optimizer.step()
    assert momentum.any()
    torch.testing.assert_close(optimizer.state[matrix]["momentum_buffer"], 0.95 * momentum, atol=0, rtol=1e-5)


def test_callbacks_loggers_and_trainer_arguments_reach_lightning(tmp_path):
    train(
        tmp_path,
        "stage=noise_filter",
        f"+callbacks.keep={{_target_:{CALLBACKS}.ModelCheckpoint,filename:mine,dirpath:${{output}}}}",
        "+logger.second={_target_:lightning.pytorch.loggers.CSVLogger,save_dir:${output},name:second}",
        "+trainer.profiler={_target_:lightning.pytorch.profilers.SimpleProfiler,dirpath:${output},filename:time}",
        "+trainer.num_sanity_val_steps=1",
    )
    assert (tmp_path / "mine.ckpt").exists()
    assert "train/loss" in (tmp_path / "second/version_0/metrics.csv").read_text()
    assert "training_step" in (tmp_path / "fit-time.txt").read_text()
    assert log_of(tmp_path, "noise_filter")["val/events"].dropna().tolist() == [200]


def test_accumulation_keeps_the_number_of_events_to_train_on():
    plain, accumulating = (
        plan_of(settings_of("stages.noise_filter.events=9600", *extra), "noise_filter").steps
        for extra in ((), ["+trainer.accumulate_grad_batches=4"])
    )
    assert (plain, accumulating) == (100, 25)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+trainer.acumulate=2", "unknown key trainer.acumulate"),
        ("+callbacks.x._target_=lightning.Nothing", "lightning.Nothing"),
        ("+callbacks.x._target_=builtins.dict", "callbacks.x is a dict, and not a Callback"),
        (f"+callbacks.x={{_target_:{CALLBACKS}.Timer,interval:never}}", "Timer"),
    ],
)
def test_a_mistake_in_them_is_refused_before_any_event_is_read(tmp_path, override, message):
    with pytest.raises(gvdnn.UserError, match=message):
        train(tmp_path, override, *(f"data.{name}=absent.h5" for name in ("eas", "nu_atm", "nu_cosm")))


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_mixed_precision_trains_with_either_optimiser(tmp_path, optimizer):
    small = ("encoder.noise_filter.batch_size=8", "trainer.validation_events=20", "data.events.exp=0")
    train(
        tmp_path,
        "stage=noise_filter",
        "trainer.precision=bf16-mixed",
        f"encoder.noise_filter.optimizer.kind={optimizer}",
        *small,
    )
    assert card(tmp_path, "noise_filter")["metrics"]["hit_recall_at_0.5"]["value"] > 0.7


@pytest.mark.slow
def test_a_job_of_wandb_agent_joins_its_sweep_and_reports_its_result(gvdnn, tmp_path, monkeypatch):
    """The agent's variables and arguments are reproduced here, since it needs a server itself."""
    (tmp_path / "sweep.yaml").write_text("wandb_version: 1\nda.max_lambda:\n  value: 0.5\n")
    agent = {"SWEEP_ID": "s1", "RUN_ID": "r1", "SWEEP_PARAM_PATH": tmp_path / "sweep.yaml", "MODE": "offline"}
    for name, value in agent.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    result = gvdnn("train", *QUICK[1:], *SMALL_SAMPLES, "stage=noise_filter", "--da.max_lambda=0.5", "output=out")
    assert result.returncode == 0, result.stderr
    run = read_wandb(tmp_path / "out")
    assert (run.sweep, run.id, run.config["da"]["max_lambda"]) == ("s1", "r1", 0.5)
    assert run.summary["result"] == json.loads((tmp_path / "out/_run.json").read_text())["result"]
