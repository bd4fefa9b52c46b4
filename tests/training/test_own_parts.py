"""The worked example of a user's own loss, hit feature, embedding and stage, from training to predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SMALL_SAMPLES, run_command, simulated

from gvdnn import Pipeline, UserError
from gvdnn.io.parquet import write_events
from gvdnn.networks.losses import LOSSES

EXAMPLE = Path(__file__).parents[2] / "examples/own_parts"
PLUGINS = f"plugins={EXAMPLE}/own_parts.py"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Commands run in processes of their own, so that the example's parts are registered in no other test."""
    folder = tmp_path_factory.mktemp("own")
    settings = ("--config-dir", EXAMPLE / "conf", PLUGINS, "experiment=own", *SMALL_SAMPLES, "logger=none")
    short = ("trainer.validations=1", "trainer.validation_events=200")
    for arguments in (
        ("stage=energy", "upstream=pretrained", "trainer.max_steps=100", "output=energy"),
        ("stage=eas_suppression", "trainer.max_steps=3", "output=first"),
    ):
        result = run_command(folder, "train", *settings, *short, *arguments)
        assert result.returncode == 0, result.stderr
    write_events(simulated("nu_cosm", 600, seed=11), folder / "events.parquet")
    return folder


def test_an_own_stage_adds_its_column_to_the_predictions_of_the_others(folder):
    result = run_command(folder, "predict", PLUGINS, "model=energy", "input=events.parquet", "output=scores")
    assert result.returncode == 0, result.stderr
    table = pd.read_parquet(folder / "scores")
    truth = np.log10(simulated("nu_cosm", 600, seed=11).rows.muon_energy.clip(1))
    assert table.log10_muon_energy.notna().tolist() == table.candidate.tolist()
    guess, truth = table.log10_muon_energy[table.candidate], truth[table.candidate]
    assert len(truth) > 150
    assert np.mean(np.abs(guess - truth)) < 0.9 * np.mean(np.abs(np.median(truth) - truth))


def test_the_cards_name_the_parts_and_no_module(folder):
    texts = [(folder / name).read_text() for name in ("first/model/eas_suppression.json", "energy/model/energy.json")]
    first, energy = map(json.loads, texts)
    assert (first["trained_on"]["settings"]["loss"], first["architecture"]["hit_features"]) == ("smoothed", ["radius"])
    assert energy["architecture"]["embedding"] == {"kind": "log_charge", "length": 100}
    assert not any("own_parts" in text for text in texts)


@pytest.mark.parametrize(
    ("model", "part"), [("energy", "stage is registered as energy"), ("first", "feature is registered as radius")]
)
def test_without_the_module_loading_says_what_is_missing(folder, model, part):
    with pytest.raises(UserError, match=rf"\.json: no .*{part} .* plugins="):
        Pipeline.load(folder / model)


def test_a_part_cannot_take_the_name_of_one_of_ours():
    with pytest.raises(UserError, match="focal is the name of gvdnn's own loss"):
        LOSSES.register("focal")(print)
