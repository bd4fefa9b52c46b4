import numpy as np
import pytest

from gvdnn.events.light import track_residuals

UP = [0, 0, 1, 0, 0, 0, 100]  # through the origin at 100 ns
ARRIVAL = 100 + (30 + 10 * 0.93643) / 0.299792458  # at 10 m from it and 30 m along: sqrt(1.37^2 - 1) = 0.93643


def residuals(times, *muons):
    t, ones = np.array(times), np.ones(len(times))
    tracks = np.array(muons, float).reshape(-1, 7)
    return track_residuals(np.array([0, len(t)]), t, 6 * ones, 8 * ones, 30 * ones, np.array([0, len(muons)]), tracks)


def test_a_late_hit_has_a_positive_residual():
    t_res, distance = residuals([ARRIVAL + 7, ARRIVAL - 2], UP)
    assert t_res == pytest.approx([7, -2], abs=1e-3)
    assert distance == pytest.approx([10, 10])


def test_the_best_muon_need_not_be_the_nearest():
    t_res, distance = residuals([ARRIVAL + 1], [0, 0, 1, 6, 5, 0, 100], UP)
    assert (t_res[0], distance[0]) == pytest.approx((1, 3), abs=1e-3)


def test_without_muons_there_is_no_residual():
    assert np.isnan(residuals([0.0])).all()
