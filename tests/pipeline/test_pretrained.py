"""The model that ships."""

import json

import awkward as ak
import numpy as np
import pytest
import torch
from support import config_of, simulated

import gvdnn as package
from gvdnn.evaluation.settings import Evaluation
from gvdnn.events.arrays import to_awkward
from gvdnn.events.selection import Selection
from gvdnn.events.table import Events
from gvdnn.io.parquet import write_events
from gvdnn.pipeline import cascade
from gvdnn.pipeline.folder import PRETRAINED, find_model
from gvdnn.pipeline.stage import seen_by
from gvdnn.pipeline.status import Status
from gvdnn.samples.sample import Sample
from gvdnn.statistics.thresholds import passes


@pytest.fixture(scope="module")
def pipeline():
    return package.Pipeline.load("pretrained")


def test_it_does_on_new_events_what_its_cards_promise(pipeline):
    neutrinos, eas = simulated("nu_cosm", 3000), simulated("eas", 2000)
    verdicts, cards = pipeline.judge(neutrinos, cascade=False), [stage.card for stage in pipeline.stages.values()]
    bright = Selection(8, 2).passes(neutrinos, neutrinos.hits.signal)
    selected = Selection(8, 3).passes(neutrinos, passes(verdicts.hits.hit_logit, cards[1].threshold.logit))
    last = cards[2].performance.classes["nu_cosm"]
    for promised, passed in (
        (
            cards[0].metrics["nu_cosm_recall"]["value"],
            passes(verdicts.rows.eas_logit[bright], cards[0].threshold.logit),
        ),
        (last.recall_at_reference.value, verdicts.status[selected] == Status.candidate),
    ):
        assert passed.mean() == pytest.approx(promised, abs=4 * np.sqrt(promised * (1 - promised) / len(passed)))
    found = passes(verdicts.hits.hit_logit[neutrinos.hits.signal & neutrinos.per_hit(bright)], 0)
    assert found.mean() == pytest.approx(cards[1].metrics["hit_recall_at_0.5"]["value"], abs=0.015)
    assert not ak.any(pipeline(to_awkward(eas)).candidate)


def test_it_takes_next_to_no_flashes_for_neutrinos(pipeline):
    assert ak.sum(pipeline(to_awkward(simulated("flash", 300))).candidate) <= 2


def test_its_predictions_say_that_it_knows_only_the_simulator(gvdnn, tmp_path):
    write_events(simulated("nu_cosm", 300), tmp_path / "events.parquet")
    result = gvdnn("predict", "model=pretrained", "input=events.parquet", "output=out")
    assert "trained on events simulated by gvdnn" in result.stdout, result.stderr
    assert json.loads((tmp_path / "out/_summary.json").read_text())["model_trained_on_simulated_events"]


def test_a_folder_of_that_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = type(tmp_path)("pretrained")
    assert find_model(name) == PRETRAINED
    name.mkdir()
    assert find_model(name) == name


@pytest.mark.parametrize(("seed", "share"), [(0, 0.15), (1, 1.0)])
def test_of_the_seed_that_trained_it_only_the_test_split_is_evaluated(pipeline, seed, share):
    config = config_of("evaluate", "model=pretrained", f"seed={seed}", "data=simulated", "data.events.nu_atm=1000")
    sample = Sample.open("nu_atm", Evaluation.parse(config))
    n_events = sum(map(len, sample.events(seen_by(pipeline.stages.values()))))
    assert n_events / 1000 == pytest.approx(share, abs=0.04)


def test_threads_and_chunks_change_no_result_and_leave_torch_as_it_was(pipeline, monkeypatch):
    events = to_awkward(Events.concatenate([simulated("eas", 2000), simulated("nu_cosm", 300)]))
    plain, threads = pipeline(events, cascade=False), torch.get_num_threads()
    monkeypatch.setattr(cascade, "CHUNK_EVENTS", 1900)
    torch.set_num_threads(3)
    try:
        fast = pipeline(events, cascade=False)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    for name in ("entry", "event_id", "status"):
        assert fast[name].to_list() == plain[name].to_list()
    for name in ("eas_logit", "nu_logit"):
        np.testing.assert_allclose(*(ak.fill_none(result[name], 99) for result in (fast, plain)), atol=1e-4)
