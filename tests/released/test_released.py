"""What release 0.1.0 stored keeps its meaning. A failure here would break users' files: expected values stay."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gvdnn
from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import split_of
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Columns, Events
from gvdnn.io.baikal import header_columns, primary_columns

FILES = Path(__file__).parent / "files"


def predicted(output, *overrides):
    return pd.read_parquet(gvdnn.run("predict", *overrides, output=output).output)


def assert_same_table(found, stored, tolerance):
    """Later releases may add columns."""
    for name in stored.columns.drop("source"):
        ours, theirs = (table[name].explode() for table in (found, stored))
        if isinstance(theirs.iloc[0], float | np.floating):
            np.testing.assert_allclose(ours.astype(float), theirs.astype(float), tolerance, tolerance, err_msg=name)
        else:
            assert ours.tolist() == theirs.tolist(), name


def test_the_released_model_gives_the_released_scores(tmp_path):
    found = predicted(tmp_path, f"model={FILES}/model", f"input={FILES}/events", "cascade=false", "hits=true")
    stored = pd.read_parquet(FILES / "scores")
    assert (len(stored), stored.candidate.any()) == (180, True)
    assert_same_table(found, stored, 1e-3)


def test_the_released_anais_model_gives_the_released_scores(tmp_path):
    found = predicted(tmp_path, f"model={FILES}/anais_model", f"input={FILES}/waveforms")
    assert_same_table(found, pd.read_parquet(FILES / "anais_scores"), 1e-5)


def test_the_released_model_keeps_the_identity_by_which_its_predictions_know_it():
    manifest = json.loads((FILES / "scores/_manifest.json").read_text())
    assert gvdnn.Pipeline.load(FILES / "model").identity == manifest["model"]


def test_the_released_calibration_opens_whole():
    calibration = Calibration.read(FILES / "calibration.json", "baikal")
    assert calibration.values["time_smear_ns"] == 28.71050886
    assert calibration.strengths["charge_scale"].error == pytest.approx(0.00482418)
    assert calibration.correlation.shape == (9, 9)


def test_keys_from_the_primary_the_header_and_the_hits_stay():
    def single(*values):
        return np.array(values, np.float32)

    primary = primary_columns(single(138.5, 27), single(10.25, 300), single(1e3, 42), single(19, 1), single(1, 1))
    assert primary.key.tolist() == [13603632611426843500, 7727745613967137319]
    assert header_columns(*np.array([[2020], [4], [31], [12586]])).key.tolist() == [15787678105599706541]
    hits = Columns(q=single(1.5, 2), t=single(10, 70), x=single(1, 2), y=single(3, 4), z=single(5, 20))
    assert prepare(Events(np.array([0, 2]), hits, Columns())).rows.key.tolist() == [11482792492395242293]


def test_simulated_events_keep_their_keys_and_splits():
    keys = np.asarray(gvdnn.read(FILES / "events/eas").key)
    assert keys[:3].tolist() == [1941361977360696792, 12734595679413414502, 6137104338281556674]
    assert "".join(map(str, split_of(keys))) == "010210120202221022010100000000220001000210000100100102020202"
