import socket

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import angular_separation
from support import config_of

from gvdnn import UserError
from gvdnn.events.detector import Detector, Site
from gvdnn.events.sky import from_sky, to_sky
from gvdnn.simulation.settings import Simulation
from gvdnn.simulation.simulator import sample_identity

BAIKAL = Detector.named("baikal").site
JUNE = pd.Timestamp("2020-06-01").value


@pytest.fixture(autouse=True)
def no_connections(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **_: attempts.append(arguments) or [])
    yield
    assert not attempts


def test_a_known_direction_at_baikal():
    assert to_sky(30, 0, JUNE, BAIKAL) == pytest.approx((217.021, -42.773), abs=2e-3)


def test_the_directions_of_km3net_s_own_software(shared_data):
    table = pd.read_csv(shared_data / "sky/local2eq_aanet_2.7.1.csv").query("j2000")
    (place,) = np.degrees(table[["det_latitude", "det_longitude", "meridian_convergence"]].drop_duplicates().values)
    axes = {"x_bearing": 90 + place[2], "y_bearing": place[2]}  # of the UTM grid
    site = Site(telescope="ARCA", latitude=place[0], longitude=place[1], clock_ahead=0, **axes)
    times = pd.to_datetime(table[["year", "month", "day", "hour"]].assign(minute=table["min"], second=table.sec))
    found = to_sky(np.degrees(table.theta), np.degrees(table.phi), times.dt.as_unit("ns").astype(int), site)
    assert len(table) == 240
    assert np.degrees(angular_separation(*np.radians(found), table.eq_ra, table.eq_dec)).max() < 0.012


def test_the_axes_and_the_clock_are_the_detector_file_s():
    other = BAIKAL.model_copy(update={"x_bearing": 0, "y_bearing": 90, "clock_ahead": 37})
    assert to_sky(40, 70, JUNE + 37 * 10**9, other) == pytest.approx(to_sky(40, 20, JUNE, BAIKAL))
    assert from_sky(*to_sky(40, 70, JUNE, other), JUNE, other) == pytest.approx((40, 70))
    with pytest.raises(UserError, match="90 degrees apart"):
        Site.parse(BAIKAL.model_dump() | {"y_bearing": 10})


def test_dates_beyond_astropy_s_tables_need_no_download_and_give_no_warning():
    random = np.random.default_rng(0)
    zenith, azimuth = random.uniform(1, 179, 20), random.uniform(0, 360, 20)
    times = random.integers(JUNE, pd.Timestamp("2090").value, 20)
    np.testing.assert_allclose(from_sky(*to_sky(zenith, azimuth, times, BAIKAL), times, BAIKAL), [zenith, azimuth])


def test_the_site_is_no_part_of_a_cache_s_identity():
    simulation = Simulation.parse(config_of("train")["simulation"])
    assert "site" not in sample_identity("eas", Detector.named("baikal"), simulation)["detector"]
