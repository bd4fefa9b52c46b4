import json

import numpy as np
import pytest
from support import simulated

from gvdnn import UserError
from gvdnn.events.calibration import Calibration, distorted

SMEAR = {"time_smear_ns": {"value": 30, "error": 2}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_typed_file_needs_only_its_strengths(tmp_path, encoding):
    (tmp_path / "mine.json").write_text(json.dumps(SMEAR), encoding)
    calibration, events = Calibration.read(tmp_path / "mine.json", "baikal"), simulated("eas", 300)
    after = calibration.apply(events)
    assert after.rows.key.tolist() == events.rows.key.tolist()
    order = np.lexsort([after.hits.index, after.per_hit(np.arange(300))])
    assert np.std(after.hits.t_res[order] - events.hits.t_res) == pytest.approx(30, rel=0.03)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "must name distortions among .* and names none"),
        ({"time_smear": {"value": 30, "error": 2}}, "and names time_smear$"),
        ({"time_smear_ns": 30}, "time_smear_ns=30: "),
        ({"time_smear_ns": {"value": 30}}, "time_smear_ns.error is required"),
        ({"charge_scale": {"value": -1, "error": 0}}, "charge_scale=-1.0: "),
        (SMEAR | {"detector": "orca6"}, "of the detector orca6, not of baikal"),
        (SMEAR | {"format_version": 99}, "needs a newer gvdnn"),
        (SMEAR | {"correlations": {"time_smear_ns": {"time_smear_ns": -1}}}, "its correlations"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, fields, message):
    (tmp_path / "calibration.json").write_text(json.dumps(fields))
    with pytest.raises(UserError, match=rf"calibration\.json: .*{message}"):
        Calibration.read(tmp_path, "baikal")


def test_each_event_has_dead_modules_of_its_own():
    events = simulated("eas", 300)
    after = distorted(events, {"dead_share": 0.3})
    assert after.offsets[-1] / events.offsets[-1] == pytest.approx(0.7, abs=0.02)
    assert set(after.hits.channel) == set(events.hits.channel)
