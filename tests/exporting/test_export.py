"""ONNX graphs, run as other software would run them."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from support import config_of, simulated

import gvdnn as package
from gvdnn.events.arrays import to_awkward
from gvdnn.events.table import FEATURES
from gvdnn.exporting import job
from gvdnn.networks.architecture import Architecture
from gvdnn.pipeline.card import STAGES
from gvdnn.pipeline.stage import PRETRAINED, build_network, weights_hash


def test_the_graphs_give_the_pipelines_scores_for_shuffled_hits_on_a_late_clock(gvdnn, tmp_path):
    result = gvdnn("export", "model=pretrained", "output=out")
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr
    assert "simulated by gvdnn" in result.stdout
    about = json.loads((tmp_path / "out/export.json").read_text())["stages"]
    pipeline = package.Pipeline.load("pretrained")
    assert about["nu_selection"]["threshold"]["logit"] == pipeline.stages["nu_selection"].card.threshold.logit
    assert str(PRETRAINED.parent).encode() not in (tmp_path / "out/noise_filter.onnx").read_bytes()

    first, noise_filter, last = (onnxruntime.InferenceSession(tmp_path / f"out/{stage}.onnx") for stage in STAGES)
    events, random = to_awkward(simulated("nu_cosm", 300))[:60], np.random.default_rng(0)
    for event, row in zip(events, pipeline(events, cascade=False, hits=True).to_list(), strict=True):
        order = random.permutation(row["n_hits"])
        hits = (np.column_stack([event.hits[name].to_numpy() for name in FEATURES]) + np.array([0, 1e9, 0, 0, 0]))[
            order
        ]
        hit_logit, t_res = noise_filter.run(None, {"hits": hits})
        found = first.run(None, {"hits": hits})[0], last.run(None, {"hits": hits, "hit_logit": hit_logit})[0]
        np.testing.assert_allclose(np.ravel(found), np.array([row["eas_logit"], row["nu_logit"]], float), atol=1e-3)
        np.testing.assert_allclose(
            [hit_logit, t_res], np.array([row["hit_logit"], row["hit_t_res"]])[:, order], atol=2e-3
        )
    assert np.isnan(first.run(None, {"hits": np.zeros((0, 5))})[0]).tolist() == [True]


def test_the_published_encoder_is_exported_and_a_graph_that_differs_is_not_written(tmp_path, monkeypatch):
    published = Architecture.parse(config_of("train", "encoder=paper")["encoder"]["eas_suppression"]["architecture"])
    architecture, stage = (
        published.model_copy(update={"layers": 1}),
        package.Pipeline.load("pretrained").stages[STAGES[0]],
    )
    for seed in (0, 1):
        torch.manual_seed(seed)
        network = build_network(STAGES[0], architecture)
        card = stage.card.model_copy(update={"architecture": architecture, "weights_sha256": weights_hash(network)})
        replace(stage, card=card, network=network).save(tmp_path / f"model{seed}")
        (tmp_path / f"out{seed}").mkdir()
    job.export_model({"model": tmp_path / "model0"}, tmp_path / "out0")

    monkeypatch.setattr(job, "as_onnx", lambda *_: (tmp_path / "out0/eas_suppression.onnx").read_bytes())
    with pytest.raises(package.UserError, match="model1: the graph of eas_suppression differs from torch"):
        job.export_model({"model": tmp_path / "model1"}, tmp_path / "out1")
    assert not list((tmp_path / "out1").iterdir())
