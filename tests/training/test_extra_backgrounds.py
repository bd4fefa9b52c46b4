"""Noise triggers, flashes and double EAS, which the simulator adds to any Monte Carlo."""

from importlib.resources import files

import numpy as np
import pytest
import yaml
from support import simulated
from training.cases import CLASSES, card, samples_of, settings_of, train

from gvdnn.events.keys import Split
from gvdnn.events.selection import Selection
from gvdnn.io.parquet import write_events
from gvdnn.samples.classes import EXTRA_BACKGROUNDS
from gvdnn.training.datamodule import StageData
from gvdnn.training.plans import plan_of

THEIR_NOISE = np.float32(0.777)  # p.e., of every noise hit
ALL = [*CLASSES, *EXTRA_BACKGROUNDS]
FIRST_STAGE = ("stage=eas_suppression", "stages.eas_suppression.mixture={noise:0.1,flash:0.1,double_eas:0.1}")


@pytest.fixture(scope="module")
def their_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mc")
    for name in CLASSES:
        events = simulated(name, 1000)
        write_events(
            events.with_hits(q=np.where(events.hits.signal, events.hits.q, THEIR_NOISE)), folder / f"{name}.parquet"
        )
    return [f"data.{name}={folder / name}.parquet" for name in CLASSES]


def test_the_last_stage_reports_each_and_counts_none_as_eas(trained):
    samples, metrics = samples_of(settings_of(), ALL), card(trained.output, "nu_selection")["metrics"]
    for name in ("eas", *EXTRA_BACKGROUNDS):
        assert metrics[f"{name}_passing_of_triggers"]["total"] == len(samples[name].events[Split.TEST])
    assert "flash suppression" in trained.stdout


def test_they_are_background_in_the_batches():
    training = settings_of()
    plan, samples = plan_of(training, "nu_selection"), samples_of(training, ALL)
    data = StageData(samples, plan.settings, plan.recipe, 100, 0)
    sizes, batch = {draw.name: draw.size for draw in data.labelled}, data.batches()[0]
    assert all(sizes[name] for name in EXTRA_BACKGROUNDS)
    assert (batch.eas.sum(), batch.neutrino.sum()) == (sizes["eas"], sizes["nu_atm"] + sizes["nu_cosm"])


def test_with_files_they_lie_on_the_files_noise_and_the_card_says_so(their_files, tmp_path, capsys):
    train(tmp_path, *FIRST_STAGE, *their_files)
    assert "The simulator adds noise, flash, double_eas, on the noise hits of data.eas" in capsys.readouterr().out
    trained_on = card(tmp_path, "eas_suppression")["trained_on"]
    assert not trained_on["simulated"]
    samples = samples_of(settings_of(*their_files), ALL)
    metrics, showers = card(tmp_path, "eas_suppression")["metrics"], samples["eas"].events[Split.TEST]
    assert metrics["eas_passing"]["total"] == Selection(8, 2).passes(showers, showers.hits.signal).sum()
    for name in EXTRA_BACKGROUNDS:
        assert metrics[f"{name}_passing_of_triggers"]["total"] == len(samples[name].events[Split.TEST])
        assert trained_on["samples"][name].items() > {"sources": ["simulator"], "noise_hits_from": "data.eas"}.items()
        hits = samples[name].events[Split.TRAIN].hits
        assert np.mean(hits.q[~hits.signal] == THEIR_NOISE) > (0.96 if name == "noise" else 0.999)  # but for the pair


def test_one_setting_or_the_papers_recipe_leaves_them_out(their_files):
    assert set(samples_of(settings_of(*their_files, "data.extra_backgrounds=false"), ALL)) == set(CLASSES)
    assert not settings_of("experiment=paper").data.extra_backgrounds


def test_a_detector_that_cannot_be_simulated_does_without_and_says_so(their_files, tmp_path, capsys):
    shipped = yaml.safe_load((files("gvdnn.conf") / "detector/baikal.yaml").read_text())
    (tmp_path / "bare.yaml").write_text(yaml.safe_dump({key: shipped[key] for key in ("name", "geometry")}))
    train(tmp_path / "out", *FIRST_STAGE, *their_files, f"detector={tmp_path / 'bare.yaml'}")
    assert "backgrounds noise, flash, double_eas are left out, because detector" in capsys.readouterr().out
    assert set(card(tmp_path / "out", "eas_suppression")["trained_on"]["settings"]["mixture"]) == set(CLASSES)
