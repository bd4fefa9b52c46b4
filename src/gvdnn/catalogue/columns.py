"""The columns that a catalogue adds to the predictions: a name, and a place on the sky."""

import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa

from gvdnn.catalogue.exposure import DAY, RUN
from gvdnn.events.detector import Site
from gvdnn.events.sky import SECOND, is_date, to_sky, unix_ns
from gvdnn.events.table import Array
from gvdnn.reconstruction.track_fit import angles_of, unit_vectors

MJD_OF_1970 = 40_587
ERRORS = ["radius_90", "ellipse_major", "ellipse_minor", "ellipse_angle"]
ENERGY = ["log10_energy", "log10_energy_error"]
BRIGHTEST = ["brightest_x", "brightest_y", "brightest_z"]
STORED = pa.schema(  # the columns of predictions that every catalogue has, even if an older folder lacks them
    dict.fromkeys(["source", "event_id"], pa.string())
    | dict.fromkeys(["entry", "time_ns"], pa.int64())
    | dict.fromkeys([*RUN, "n_hits", "n_signal_hits", "n_signal_strings"], pa.int32())
    | dict.fromkeys(["nu_logit", "zenith", "azimuth", *ERRORS, *ENERGY, *BRIGHTEST], pa.float32())
)
NULLABLE = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def as_frame(predictions: pa.Table) -> pd.DataFrame:
    """Return predictions with all `STORED` columns, and with whole numbers that stay whole beside nulls."""
    table = pa.concat_tables([STORED.empty_table(), predictions], promote_options="permissive")
    return pd.DataFrame(table.replace_schema_metadata().to_pandas(types_mapper=NULLABLE.get))


def stamps(events: pd.DataFrame) -> Array:
    """Return the time stamps, with -1 for null."""
    return events["time_ns"].to_numpy(np.int64, na_value=-1)


def as_utc(time_ns: "pd.Series[int]", site: Site | None) -> "pd.Series[pd.Timestamp]":
    times = time_ns.to_numpy(np.int64, na_value=-1)
    return pd.Series(pd.to_datetime(unix_ns(times, site), unit="ns", utc=True), time_ns.index).where(is_date(times))


def named(events: pd.DataFrame, site: Site | None) -> pd.DataFrame:
    """Name each event by its time, or else by a hash of its id, so that it has the same name in every catalogue."""
    ids = events[[*RUN, "event_id", "n_hits"]].itertuples(index=False)
    hashes = pd.Series([hashlib.sha256(" ".join(map(str, one)).encode()).hexdigest()[:12] for one in ids], events.index)
    names = "nu-" + as_utc(events["time_ns"], site).dt.strftime("%Y%m%dT%H%M%S.%f").fillna(hashes).astype(str)
    repeats = names.groupby(names).cumcount()  # as with a clock that has whole seconds only
    return events.assign(name=names.where(repeats == 0, names + "-" + (repeats + 1).astype(str)))


def on_sky(events: pd.DataFrame, site: Site | None) -> pd.DataFrame:
    """Add `mjd`, `ra`, `dec`, and the `position_angle` of the error ellipse. They are NaN where they are unknown."""
    times = stamps(events)
    mjd = np.where(is_date(times), MJD_OF_1970 + unix_ns(times, site) / (DAY * SECOND), np.nan)
    ra, dec, angle = np.full((3, len(events)), np.nan)
    known = is_date(times) & events["zenith"].notna().to_numpy()
    if site and known.any():
        from astropy.coordinates import position_angle

        zenith, azimuth, turn = events[["zenith", "azimuth", "ellipse_angle"]][known].to_numpy(float).T
        cos, sin = np.cos(np.radians(turn))[:, None], np.sin(np.radians(turn))[:, None]
        major_axis = cos * unit_vectors(zenith + 90, azimuth) + sin * unit_vectors(np.full(len(turn), 90), azimuth + 90)
        beside = angles_of(unit_vectors(zenith, azimuth) + 1e-3 * np.nan_to_num(major_axis))
        ras, decs = to_sky([zenith, beside[0]], [azimuth, beside[1]], times[known], site)
        ra[known], dec[known] = ras[0], decs[0]
        along = position_angle(*np.radians([ras[0], decs[0], ras[1], decs[1]])).deg % 180
        angle[known] = np.where(np.isnan(turn), np.nan, along)
    return events.assign(mjd=mjd, ra=ra, dec=dec, position_angle=angle)
