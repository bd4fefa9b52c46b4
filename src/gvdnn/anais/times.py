"""Time stamps, which count seconds since 1970 in UTC."""

import numpy as np

from gvdnn.events.table import Array

DAY = 86400.0  # s


def is_date(time: Array) -> Array:
    """Tell dates between 1973 and 2286 from missing times, other units, and clocks that start with a run."""
    return np.asarray((time > 1e8) & (time < 1e10))


def date_of(time: float) -> str:
    return str(np.datetime64(int(time), "s")).replace("T", " ")
