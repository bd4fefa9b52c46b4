"""Counts and exposures by detector and time bin, and the table that holds them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gvdnn.anais.modulation.tables import read_frame, refuse_rows
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.table import Array

COLUMNS = ("day", "detector", "counts", "exposure")
MAX_DETECTORS, MAX_BINS = 64, 200_000
MAX_DAY = 40_000  # a larger number is a Julian date or a time stamp


@dataclass(frozen=True)
class Rates:
    """One row for each bin that has exposure, sorted by detector and day."""

    day: Array  # the bin's centre, counted from a 1 January
    detector: Array  # names
    counts: Array
    exposure: Array  # keV kg days, times the efficiency

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """Check a table with `COLUMNS`. A bin without counts and exposure is a gap, and is left out."""
        table = table[(table["counts"].fillna(0) != 0) | (table["exposure"].fillna(0) != 0)]
        counts, exposure = table["counts"].astype(float), table["exposure"].astype(float)
        faults = {
            "has no detector": table["detector"] == "",
            "needs a day that counts from a 1 January, not a Julian date or a time stamp": ~(
                table["day"].abs() < MAX_DAY
            ),
            "needs a whole number of counts, not corrected for efficiency": ~(
                (counts >= 0) & ((counts - counts.round()).abs() < 1e-6)
            ),
            "needs an exposure above 0": ~((exposure > 0) & np.isfinite(exposure)),
            "repeats the day and detector of an earlier row": table.duplicated(["day", "detector"]),
        }
        refuse_rows(faults)
        if table.empty:
            raise UserError("holds no bin with exposure")
        if len(table) > MAX_BINS or table["detector"].nunique() > MAX_DETECTORS:
            raise UserError(f"the fit takes up to {MAX_BINS:,} bins of up to {MAX_DETECTORS} detectors")
        table = table.sort_values(["detector", "day"])
        numbers = {name: table[name].to_numpy(float) for name in ("day", "counts", "exposure")}
        return cls(detector=table["detector"].to_numpy(str), **numbers)

    @classmethod
    def read(cls, path: Path) -> Self:
        with naming_file(path):
            return cls.of(read_frame(path, COLUMNS, text="detector"))

    def as_table(self) -> pd.DataFrame:
        return pd.DataFrame({name: getattr(self, name) for name in COLUMNS}).astype({"counts": int})

    @cached_property
    def by_detector(self) -> dict[str, Array]:
        return {str(name): np.flatnonzero(self.detector == name) for name in np.unique(self.detector)}

    @cached_property
    def width(self) -> float:
        """The bins' width in days: the usual step from one of a detector's bins to the next."""
        steps = np.diff(self.day)[self.detector[1:] == self.detector[:-1]]
        return float(np.median(steps)) if len(steps) else 0.0

    @property
    def span(self) -> float:
        """The days from the start of the first bin to the end of the last."""
        return float(np.ptp(self.day)) + self.width

    @property
    def rate(self) -> Array:
        return np.asarray(self.counts / self.exposure)

    @cached_property
    def mean_rate(self) -> Array:
        """For each bin, the mean rate of its detector."""
        means = np.empty(len(self.day))
        for rows in self.by_detector.values():
            means[rows] = self.counts[rows].sum() / self.exposure[rows].sum()
        return means
