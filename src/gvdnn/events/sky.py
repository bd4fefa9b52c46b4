"""Between a particle's direction of motion in the detector and the place on the sky that it came from.

Angles are in degrees. Zenith is from the z axis, so 0 moves straight up, and azimuth is from x towards y.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gvdnn.events.detector import Site
from gvdnn.events.table import Array

SECOND = 10**9  # ns
DATES = (315_532_800 * SECOND, 4_102_444_800 * SECOND)  # 1980 and 2100; a stamp outside is from an unset clock
_ASTROPY = threading.Lock()  # its settings are global, so one thread must not restore them under another


def is_date(time_ns: Array) -> Array:
    return np.asarray((time_ns >= DATES[0]) & (time_ns < DATES[1]))


def unix_ns(time_ns: ArrayLike, site: Site | None) -> Array:
    """Return the detector's time stamps as Unix time."""
    return np.asarray(time_ns, np.int64) - (round(site.clock_ahead * SECOND) if site else 0)


def to_sky(zenith: ArrayLike, azimuth: ArrayLike, time_ns: ArrayLike, site: Site) -> tuple[Array, Array]:
    """Return the right ascension and declination (ICRS) of the source."""
    from astropy import units
    from astropy.coordinates import SkyCoord

    bearing = site.x_bearing + _sense(site) * np.asarray(azimuth, float) + 180
    with _horizon(time_ns, site) as frame:
        source = SkyCoord(az=bearing * units.deg, alt=(np.asarray(zenith, float) - 90) * units.deg, frame=frame).icrs
    return source.ra.deg, source.dec.deg


def from_sky(ra: ArrayLike, dec: ArrayLike, time_ns: ArrayLike, site: Site) -> tuple[Array, Array]:
    """Return the zenith and azimuth of the motion of a particle from that source."""
    from astropy.coordinates import SkyCoord

    with _horizon(time_ns, site) as frame:
        seen = SkyCoord(ra, dec, unit="deg").transform_to(frame)
    return seen.alt.deg + 90, _sense(site) * (seen.az.deg - 180 - site.x_bearing) % 360


def _sense(site: Site) -> int:
    """Return 1 if the azimuth grows as a compass bearing does, and otherwise -1."""
    return 1 if (site.y_bearing - site.x_bearing) % 360 < 180 else -1


@contextmanager
def _horizon(time_ns: ArrayLike, site: Site) -> Iterator[Any]:
    """Yield the site's horizontal frame, and keep astropy offline meanwhile.

    For dates beyond its own tables of the Earth's rotation it warns, and is off by under 0.005 degrees.
    """
    from astropy.coordinates import AltAz, EarthLocation
    from astropy.time import Time
    from astropy.utils import data, iers

    with (
        _ASTROPY,
        data.conf.set_temp("allow_internet", False),
        iers.conf.set_temp("auto_download", False),
        iers.conf.set_temp("auto_max_age", None),
        iers.conf.set_temp("iers_degraded_accuracy", "ignore"),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".*(dubious year|Tried to get polar motions)")
        times = Time(unix_ns(time_ns, site) / SECOND, format="unix")
        yield AltAz(obstime=times, location=EarthLocation.from_geodetic(site.longitude, site.latitude))
