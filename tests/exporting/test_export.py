"""ONNX graphs, run as other software would run them."""

import json
import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import config_of, simulated

import gvdnn
from gvdnn.events.arrays import to_awkward
from gvdnn.events.table import FEATURES
from gvdnn.exporting import job
from gvdnn.exporting.job import onnxruntime  # with its telemetry off
from gvdnn.io.parquet import write_events
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.models import EventClassifier
from gvdnn.pipeline.folder import PRETRAINED
from gvdnn.pipeline.stage import weights_hash

RELEASED_KEYS = {"threshold", "selection", "min_hits", "detector", "weights_sha256", "inputs", "outputs"}
RELEASED_KEYS |= {"trained_on_simulated_events", "largest_difference"}


@pytest.fixture(autouse=True)
def without_tracing(monkeypatch):
    """torch formats a trace of each step if anything listens, as pytest does."""
    monkeypatch.setattr("torch._logging._internal.trace_log", logging.Logger("nobody"))


def test_the_graphs_give_the_pipelines_scores_also_in_the_manuals_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    graphs = gvdnn.run("export", model="pretrained", output="graphs").output
    assert "simulated by gvdnn" in capsys.readouterr().out
    exported = json.loads((graphs / "export.json").read_text())
    about = exported["stages"]
    assert exported["reconstruction"]["energy"] == "muon_energy"
    pipeline = gvdnn.Pipeline.load("pretrained")
    assert about["nu_selection"].keys() == RELEASED_KEYS
    assert about["nu_selection"]["threshold"]["logit"] == pipeline.stages["nu_selection"].card.threshold.logit
    assert str(PRETRAINED.parent).encode() not in (graphs / "noise_filter.onnx").read_bytes()

    first, noise_filter, last = (onnxruntime.InferenceSession(graphs / f"{stage}.onnx") for stage in about)
    reconstruction = onnxruntime.InferenceSession(graphs / "reconstruction.onnx")
    events, random = simulated("nu_cosm", 300).take(np.arange(60)), np.random.default_rng(0)
    rows = pipeline(to_awkward(events), cascade=False, hits=True)
    for event, row in zip(to_awkward(events), rows.to_list(), strict=True):
        order = random.permutation(row["n_hits"])
        hits = np.column_stack([event.hits[name].to_numpy() for name in FEATURES])[order] + np.array([0, 1e9, 0, 0, 0])
        hit_logit, t_res = noise_filter.run(None, {"hits": hits})
        found = first.run(None, {"hits": hits})[0], last.run(None, {"hits": hits, "hit_logit": hit_logit})[0]
        np.testing.assert_allclose(np.ravel(found), np.array([row["eas_logit"], row["nu_logit"]], float), atol=1e-3)
        np.testing.assert_allclose(
            [hit_logit, t_res], np.array([row["hit_logit"], row["hit_t_res"]])[:, order], atol=2e-3
        )
        found = reconstruction.run(None, {"hits": hits, "hit_logit": hit_logit})
        expected = np.array([row[name] for name in exported["reconstruction"]["outputs"]], float)
        np.testing.assert_allclose(np.ravel(found), expected, atol=0.1)
    assert np.isnan(first.run(None, {"hits": np.zeros((0, 5))})[0]).tolist() == [True]

    (example,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/export.md").read_text(), re.S)
    Path("sim").mkdir()
    for verdict in (True, False):
        write_events(events.take(rows.candidate.to_numpy() == verdict), Path("sim/events.parquet"))
        exec(example, {})
        assert capsys.readouterr().out == f"{verdict}\n"


def test_the_published_encoder_is_exported_and_a_graph_that_differs_is_not_written(tmp_path, monkeypatch):
    published = Architecture.parse(config_of("train", "encoder=paper")["encoder"]["eas_suppression"]["architecture"])
    architecture = published.model_copy(update={"layers": 1})
    stage = gvdnn.Pipeline.load("pretrained").stages["eas_suppression"]
    for seed in (0, 1):
        torch.manual_seed(seed)
        network = EventClassifier(architecture)
        card = stage.card.model_copy(update={"architecture": architecture, "weights_sha256": weights_hash(network)})
        replace(stage, card=card, network=network).save(tmp_path / f"model{seed}")
    gvdnn.run("export", model=tmp_path / "model0", output=tmp_path / "out0")

    monkeypatch.setattr(job, "as_onnx", lambda *_: (tmp_path / "out0/eas_suppression.onnx").read_bytes())
    with pytest.raises(gvdnn.UserError, match="model1: the graph of eas_suppression differs from torch"):
        gvdnn.run("export", model=tmp_path / "model1", output=tmp_path / "out1")
    assert not (tmp_path / "out1").exists()
