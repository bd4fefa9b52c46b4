"""Training and scoring on a pretend accelerator, which refuses a tensor on the wrong device and counts the calls."""

import json
from importlib.resources import files
from pathlib import Path

import pytest
import yaml
from shortcuts import run_forked

STEP_LAUNCHES = {"eas_suppression": 560, "noise_filter": 445, "nu_selection": 545, "reconstruction": 3100}
SCORING_LAUNCHES = {
    "eas_suppression": 240,
    "noise_filter": 180,
    "nu_selection": 205,
    "reconstruction": 950,
    "paper's eas_suppression": 120,
    "paper's noise_filter": 105,
}


@pytest.fixture(scope="module")
def counts():
    result = run_forked([Path(__file__).with_name("counts.py"), "data.extra_backgrounds=false"])
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("stage", STEP_LAUNCHES)
def test_a_training_step_stays_within_its_launches_and_waits_once_at_most(counts, stage):
    step, logged = counts["training"][stage]["step"], counts["training"][stage]["logged step"]
    assert step["by_part"].keys() == {"embedding", "attention", "losses", "backward", "optimiser"}
    assert step["launches"] <= STEP_LAUNCHES[stage]
    assert sum(step["waits"].values()) <= 1, step["waits"]
    assert sum(logged["waits"].values()) <= 4, logged["waits"]  # also the losses, and Lightning's two learning rates


def test_the_stages_behind_the_filter_take_larger_batches_on_a_gpu(counts):
    assert [stage["step"]["events"] for stage in counts["training"].values()] == [288, 104, 4 * 288, 4 * 264]


@pytest.mark.parametrize("stage", SCORING_LAUNCHES)
def test_scoring_gives_the_cpus_scores_within_its_launches_and_waits(counts, stage):
    chunk = counts["scoring"][stage]
    assert chunk["difference"] < 1e-4
    assert 0 < chunk["launches"] <= SCORING_LAUNCHES[stage]
    # The gate's verdicts come to the host in between.
    assert 1 <= sum(chunk["waits"].values()) <= (7 if stage == "eas_suppression" else 2), chunk["waits"]


def test_the_pretend_accelerator_catches_each_kind_of_mistake(counts):
    assert counts["mistakes"] == {
        "two devices": "refused",
        "numpy": "refused",
        "item": "waits",
        "boolean index": "waits",
        "nonzero": "waits",
        "constant": "waits",
        "sum": "passes",
    }


@pytest.fixture(scope="module")
def kernels():
    """The backends of each operator, from the table that torch is built from."""
    text = files("torchgen").joinpath("packaged/ATen/native/native_functions.yaml").read_text()
    entries = {entry["func"].partition("(")[0]: entry for entry in yaml.load(text, yaml.CSafeLoader)}

    def backends(name):
        entry = entries[name]
        if "ufunc_inner_loop" in entry:  # they are generated
            return "CPU CUDA " + " ".join(entry["dispatch"])
        if "structured_delegate" in entry:
            return backends(entry["structured_delegate"]) + " " + " ".join(entry.get("dispatch", ()))
        return " ".join(entry.get("dispatch", ["Composite"]))

    return {name: backends(name).replace(",", " ").split() for name in entries}


def lacking(operators, backend, kernels):
    return [name for name in operators if not any(own == backend or "Composite" in own for own in kernels[name])]


@pytest.mark.parametrize("backend", ["CUDA", "MPS"])
def test_a_gpu_has_every_operator_that_is_used(counts, kernels, backend):
    assert lacking(["mm", "mkldnn_max_pool2d"], backend, kernels) == ["mkldnn_max_pool2d"]
    assert "baddbmm" in counts["operators"]
    assert not lacking(counts["operators"], backend, kernels)


def test_nothing_on_the_device_is_in_float64_which_mps_lacks(counts):
    assert not counts["in_float64"]
