"""The commands as users type them."""

import json
import re
import shlex
import socket
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
from shortcuts import composed_by_hydra, composed_quickly
from support import SMALL_SAMPLES, config_of

from gvdnn import configure, read, run
from gvdnn.core.command import VERBS
from gvdnn.core.errors import UserError
from gvdnn.core.help import help_of, main_settings, overview
from gvdnn.core.output import output_folder
from gvdnn.training.plans import plans_of
from gvdnn.training.settings import Training

GROUPS = [
    f"{group}={path.name.removesuffix('.yaml')}"
    for group in ("data", "encoder", "trainer", "logger", "callbacks", "simulation", "experiment")
    for path in (files("gvdnn.conf") / group).iterdir()
    if (group, path.name) != ("data", "model.yaml")  # it is for evaluate alone
]


def assert_refused(result, message):
    assert result.returncode == 2
    assert "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith("error: ")
    assert message in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("choice", GROUPS)
def test_every_shipped_config_composes(choice):
    assert all(plan.steps > 0 for plan in plans_of(Training.parse(config_of("train", choice))))


def test_the_tests_quick_way_to_compose_gives_hydras_config():
    overrides = ["trainer.max_steps=7", "experiment=quick", "+trainer.x={a:1}", "~data.events.exp", "output=o"]
    assert composed_quickly("train", overrides) == composed_by_hydra("train", overrides)
    assert composed_quickly("train", overrides[1:]).trainer.max_steps != 7


@pytest.mark.parametrize("path", ["данные/прогон 1.root", "run[1-4].root", "a=b;c", "2020_01", "it's", "a,b", "1e6"])
def test_a_path_arrives_as_typed(path):
    assert config_of("predict", "model=m", f"input={path}")["input"] == path


def test_lists_of_paths_and_numbers_in_exponent_form_are_understood():
    training = Training.parse(config_of("train", "data.eas=[ф.h5:muatm, 2020_01]", "data.events.eas=1e6"))
    assert (training.data.simulated, training.data.eas) == (False, ["ф.h5:muatm", "2020_01"])
    assert training.data.events["eas"] == 1_000_000


def test_stage_keys_are_short_for_the_selected_stages():
    assert config_of("train", "stage=noise_filter", "stage.threshold=0.9")["stages"]["noise_filter"]["threshold"] == 0.9


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+stages.noise_filter.treshold=0.5", "unknown key stages.noise_filter.treshold"),
        ("stage=noise", "stage=noise: not one of eas_suppression"),
        ("da.max_lambda=-1", "da.max_lambda=-1: .* greater than or equal to 0"),
        ("stages.nu_selection.selection=8", "selection=8"),
        ("encoder.noise_filter.architecture.heads=5", "not a multiple of the 5 heads"),
        ("upstream=run1", "upstream= .* does not go with stage=all"),
        ("+trainer.max_epochs=3", "max_epochs cannot be set, because .* trainer.max_steps"),
        ("+trainer.strategy=ddp", "strategy cannot be set, because .* trainer.devices"),
        ("trainer.precision=bf16-true", "trainer.precision=bf16-true"),
        ("+callbacks.stop.patience=3", "callbacks.stop needs a _target_"),
        ("+logger.projekt=x", "unknown key projekt"),
        ("stages.noise_filter.loss=hinge", "no loss is registered as hinge .* plugins="),
        ("+stages.noise_filter.loss_options.gamma=2", "do not suit the loss cross_entropy"),
        ("+data.events.muons=5", "muons is not one of the samples"),
        ("data.neutron=a.root", "neutron is not one of the samples"),
    ],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(UserError, match=message):
        plans_of(Training.parse(config_of("train", override)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("train", "stgae=all"), "unknown key stgae"),
        (("train", "encoder=lstm"), "lightcone paper"),
        (("train", "data.eas=no.h5:muatm", "data.nu_atm=a", "data.nu_cosm=b"), "no.h5: no such file or folder"),
        (("predict", "model=m"), "input= is required"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_the_output_free(gvdnn, tmp_path, arguments, message):
    assert_refused(result := gvdnn(*arguments, "output=out"), message)
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [("train",), ("train", "-m", "seed=1,2"), ("predict", "model=m", "input=i")])
def test_an_existing_output_is_left_as_it_is(gvdnn, tmp_path, arguments):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/multirun.yaml").write_text("mine")
    assert_refused(gvdnn(*arguments, "output=out"), "out: the output already exists")
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]


def test_a_failed_run_keeps_what_it_wrote_and_records_why(tmp_path):
    def fail():
        with output_folder(tmp_path / "out", {"seed": 1}):
            (tmp_path / "out/log").touch()
            raise UserError("bad")

    with pytest.raises(UserError):
        fail()
    record = json.loads((tmp_path / "out/_run.json").read_text())
    assert (record["status"], record["config"]) == ("failed", {"seed": 1})


@pytest.mark.parametrize("verb", VERBS)
def test_help_is_short_and_its_examples_and_defaults_are_true(verb):
    lines = help_of(verb).splitlines()
    assert len(lines) <= 50
    assert f"  {verb} " in overview(VERBS)
    for line in lines:
        if line.startswith("  gvdnn "):
            configure(*shlex.split(line)[1:])
    settings = [setting for setting, _ in main_settings(verb)]
    required = [setting for setting, meaning in main_settings(verb) if meaning.startswith("required")]
    defaults = [setting for setting in settings if not re.search(r"=[A-Z]+$|=online$", setting)]
    assert config_of(verb, *required, *defaults) == config_of(verb, *required)
    configure(verb, *(setting for setting in settings if not setting.startswith(("experiment=", "stage.KEY"))))


def test_all_settings_are_printed_as_the_help_says(gvdnn):
    assert "--cfg job" in gvdnn("train", "--help").stdout
    assert "max_steps: 150" in gvdnn("train", "experiment=quick", "--cfg", "job").stdout


@pytest.mark.parametrize("verb", ["train", "predict", "check", "simulate"])
def test_help_loads_no_heavy_library(verb):
    result = subprocess.run([sys.executable, "-X", "importtime", "-m", "gvdnn", verb, "--help"], capture_output=True)
    imported = {line.split()[-1] for line in result.stderr.decode().splitlines()}
    assert f"gvdnn {verb}" in result.stdout.decode()
    assert "hydra" in imported
    assert not imported & {"torch", "numba", "awkward", "pandas", "wandb"}


@pytest.mark.parametrize(
    "arguments",
    [
        ("train", "trainer.max_steps=many"),
        ("train", "stage=noise"),
        ("train", "stages.noise_filter.events=many"),
        ("predict", "model=m", "input=i", "hits=2"),
    ],
)
def test_a_mistyped_value_is_refused_before_any_heavy_library_loads(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "gvdnn", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert_refused(result, arguments[-1])
    assert not {line.split()[-1] for line in result.stderr.splitlines()} & {"torch", "awkward", "pandas", "uproot"}


def test_online_tracking_without_a_key_is_refused_and_does_not_prompt(gvdnn, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    assert_refused(gvdnn("train", *SMALL_SAMPLES), "needs a W&B key")


@pytest.mark.slow
def test_online_tracking_without_a_server_gives_up_and_leaves_the_output_free(gvdnn, tmp_path, monkeypatch):
    with socket.socket() as silent:  # it takes no connections
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("WANDB_API_KEY", 40 * "0")
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        result = gvdnn("train", "logger.mode=online", "logger.timeout=1", "output=out", *SMALL_SAMPLES)
    assert_refused(result, "W&B cannot be reached")
    assert not (tmp_path / "out").exists()


def test_python_values_and_an_agents_arguments_are_overrides_too(tmp_path):
    typed = configure(
        "train", "trainer.devices=2", "data.eas=['a,b',2020_01]", "cache=null", "logger.notes='a b'", "output=o"
    )
    given = configure(
        "train",
        trainer={"devices": 2},
        data={"eas": ["a,b", "2020_01"]},
        cache=None,
        logger={"notes": "a b"},
        output=Path("o"),
    )
    assert typed == given
    assert typed["data"]["eas"] == ["a,b", "2020_01"]
    assert (
        configure("train", "--stage=noise_filter", "--stage.threshold=0.9")["stages"]["noise_filter"]["threshold"]
        == 0.9
    )
    with pytest.raises(UserError, match="unknown key stgae"):
        configure("train", stgae="all")


def test_an_edited_config_runs(tmp_path):
    config = configure("simulate", sample="nu_atm", output=tmp_path / "2020_01")
    config["events"] = 7
    assert len(read(run("simulate", config).output)) == 7


def test_a_setting_without_effect_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"stages\.anais\.classifier has no effect with stage=all"):
        run("train", "stages.anais.classifier=adaboost", output=tmp_path)
