"""Calibrated Monte Carlo in the report, scans of its distortions, and the band of a calibration's errors."""

import json
from dataclasses import replace

import numpy as np
import pytest

from gvdnn import Pipeline, UserError
from gvdnn.evaluation import systematics
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.report import notices
from gvdnn.events.calibration import Calibration, distorted
from gvdnn.events.selection import Selection
from gvdnn.events.table import Events
from gvdnn.pipeline.scores import score
from gvdnn.reports.page import Plot, Table
from gvdnn.statistics.thresholds import passes


def calibration_of(correlation=0.0, **strengths):
    fields = {name: {"value": value, "error": error} for name, (value, error) in strengths.items()}
    pairs = {a: {b: correlation for b in strengths if b != a} for a in strengths}
    return Calibration.parse({"strengths": fields, "correlations": pairs, "explains_data": None})


def measured(files, settings, calibration, *overrides, without=None):
    model = Evaluator(Pipeline.load("pretrained"), settings("systematics.suppression=10", *overrides), calibration)
    for name, events in (("eas", files.events["eas"].cut(0, 700)), ("nu_cosm", files.events["nu_cosm"])):
        model.add(Events(events.offsets, events.hits.only(*events.hits.keys() - {without}), events.rows), name)
    return systematics.measure(model)


def test_a_scan_follows_every_stage_and_matches_a_direct_count(files, settings):
    scan = ("systematics.scan=[time_smear_ns,dead_share]", "systematics.strengths.time_smear_ns=[0,60]")
    found = measured(files, settings, None, *scan, without="channel")
    plain, smeared = found.scans["time_smear_ns"].responses
    assert plain == found.nominal
    assert list(smeared) == ["eas_suppression", "noise_filter", "nu_selection", "candidate"]
    assert all(smeared[cut].efficiency.value < plain[cut].efficiency.value for cut in smeared)

    neutrinos, first = files.events["nu_cosm"], Pipeline.load("pretrained").stages["eas_suppression"]
    followed = neutrinos.take(Selection.named(found.selection).passes(neutrinos, neutrinos.hits.signal))
    kept = passes(score(first.network, distorted(followed, {"time_smear_ns": 60})), first.card.threshold.logit)
    assert smeared["eas_suppression"].efficiency.value == pytest.approx(kept.mean())

    blocks = list(systematics.blocks(found))
    assert [block.name for block in blocks if isinstance(block, Plot)] == ["scan_fakes", "scan_efficiency"]
    assert "dead_share is not scanned: the hits of Monte Carlo lack channel." in blocks


def test_the_band_is_the_slope_of_a_scan_times_the_error(files, settings):
    scan = ("systematics.scan=time_smear_ns", "systematics.strengths.time_smear_ns=[20,40]")
    found = measured(files, settings, calibration_of(time_smear_ns=(30, 4), charge_scale=(1, 0)), *scan)
    low, high = (at["noise_filter"].efficiency.value for at in found.scans["time_smear_ns"].responses)
    assert found.band["noise_filter"].efficiency == pytest.approx((low - high) / 20 * 4, rel=0.3)
    (table,) = (block for block in systematics.blocks(found) if isinstance(block, Table))
    assert len(table.rows) == 8


def test_the_moves_of_the_band_have_the_calibrations_covariance():
    calibration = calibration_of(-0.6, light_yield=(1.2, 0.02), charge_scale=(1.1, 0.01))
    moves = (np.array([list(s.values()) for s in systematics._shifted(calibration)]) - [1.2, 1.1]) / systematics.STEP
    np.testing.assert_allclose(moves.T @ moves, [[4e-4, -1.2e-4], [-1.2e-4, 1e-4]])


def test_a_model_is_evaluated_with_its_own_calibration_unless_another_is_given(files, evaluated, tmp_path):
    stage = Pipeline.load("pretrained").stages["noise_filter"]
    trained_on = stage.card.trained_on.model_copy(update={"calibration": calibration_of(time_smear_ns=(80, 1))})
    model = Pipeline({"noise_filter": replace(stage, card=stage.card.model_copy(update={"trained_on": trained_on}))})
    (tmp_path / "c.json").write_text(json.dumps({"time_smear_ns": {"value": 30, "error": 1}}))
    recalls = []
    for choice, notice in (("null", "time_smear_ns=80"), (tmp_path / "c.json", "time_smear_ns=30"), ("none", None)):
        results = evaluated({"m": model}, files.keys[1], "sizes.fits=1", f"calibration={choice}")
        found = results.models["m"].noise_filter
        recalls.append(found.classes["nu_cosm"].at_half.recall.value)
        assert bool(found.time_distortions) == bool(notice)
        said = [line for line in notices(results) if "calibrated" in line]
        assert said == ([f"For m, Monte Carlo is calibrated with {notice}."] if notice else [])
    assert recalls[0] < recalls[1] < recalls[2]


def test_an_unknown_distortion_or_an_impossible_strength_is_refused_at_once(settings):
    with pytest.raises(UserError, match="scan=smear is not"):
        settings("systematics.scan=smear")
    with pytest.raises(UserError, match="dead_share=2"):
        settings("systematics.scan=all", "systematics.strengths.dead_share=[2]")
