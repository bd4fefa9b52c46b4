"""Each PMT's charge of one photoelectron, measured period by period from the last peaks of sparse pulses."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from gvdnn.anais.status import Status
from gvdnn.anais.times import DAY, is_date
from gvdnn.anais.waveforms.calibration import Charges, Pair, fixed_charges
from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.table import Array, Columns

MIN_PULSES = 30  # with a spread of 40%, their mean charge is then known to 7%
MAX_DAYS = 62  # a period of this length still takes out 90% of a seasonal drift
DAYS_IN_KEY = 1 << 20
SUMS = ("events", "rms0", "rms1", "t0", "pulses0", "pulses1", "sum0", "sum1", "squares0", "squares1")


class Periods(Settings):
    days: PositiveInt
    min_pulses: PositiveInt


def daily_sums(events: Columns) -> Array:
    """Return one row for each module and day of measured waveforms: its key, and then `SUMS`."""
    usable = events.only("detector", "time", "rms0", "rms1", "t0", "single0", "single1")
    usable = usable.take((events.status == Status.OK) & (events.detector >= 0))
    singles = [usable.single0.astype(float), usable.single1.astype(float)]
    pulses, charges = ~np.isnan(singles), np.nan_to_num(singles)
    terms = [np.ones(len(usable.t0)), usable.rms0, usable.rms1, usable.t0, *pulses, *charges, *charges**2]
    return _by_key(_keys(usable), terms)


def joined(sums: Iterable[Array]) -> Array:
    """Add up the results of `daily_sums`."""
    keys, *terms = np.concatenate([np.reshape(rows, (-1, 1 + len(SUMS))) for rows in (np.empty(0), *sums)]).T
    return _by_key(keys, terms)


def of_modules_only(sums: Array, modules: Array) -> Array:
    return np.asarray(sums[np.isin(sums[:, 0] // DAYS_IN_KEY, modules)])


def _keys(events: Columns) -> Array:
    """Number the events by module and day. An event without a date has the day 0."""
    day = np.where(is_date(events.time), events.time / DAY, 0).astype(np.int64) if "time" in events else 0
    return np.asarray(events.detector.astype(np.int64) * DAYS_IN_KEY + day)


def _by_key(keys: Array, terms: list[Array]) -> Array:
    unique, rows = np.unique(keys, return_inverse=True)
    return np.column_stack([unique, *(np.bincount(rows, term) for term in terms)]).astype(float)


@dataclass(frozen=True)
class Gains:
    """The calibration of every module and period.

    `table` has `detector`, `first_day` and `last_day` (since 1970; NaN without dates), `SUMS`, the charges `charge0`
    and `charge1` in mV ns with `error0` and `error1`, and `measured`, which is False where they are a model's.
    """

    table: pd.DataFrame

    @classmethod
    def measure(cls, sums: Array, periods: Periods, fallback: Charges | None = None) -> Self:
        """Calibrate from `daily_sums`. A module with too few sparse pulses for one period takes `fallback`."""
        days = pd.DataFrame(sums[:, 1:], columns=SUMS)
        days["detector"], day = np.divmod(sums[:, 0].astype(np.int64), DAYS_IN_KEY)
        days["day"], days["period"] = np.where(day > 0, day, np.nan), day // periods.days
        for _, own in days.groupby("detector"):
            days.loc[own.index, "period"] = _merged(own, periods.min_pulses)
        totals = {name: (name, "sum") for name in SUMS}
        grouped = days.groupby(["detector", "period"], as_index=False)
        table = grouped.agg(first_day=("day", "min"), last_day=("day", "max"), **totals).drop(columns="period")
        for pmt in "01":
            pulses = table[f"pulses{pmt}"]
            table[f"charge{pmt}"] = charge = table[f"sum{pmt}"] / pulses
            table[f"error{pmt}"] = np.sqrt((table[f"squares{pmt}"] / pulses - charge**2).clip(0) / pulses)
        pulses = table[["pulses0", "pulses1"]].min(axis=1)
        table["measured"] = pulses >= (periods.min_pulses if fallback else min(MIN_PULSES, periods.min_pulses))
        if not table["measured"].all():
            lacking = table[~table["measured"]]
            if not fallback:
                raise UserError(
                    f"a PMT of module {lacking['detector'].iloc[0]} has {pulses[lacking.index[0]]:.0f} sparse pulses, "
                    f"and the charge of a photoelectron takes {MIN_PULSES}; give more events, or "
                    "photoelectron=[q0,q1] in mV ns"
                )
            modules = Columns(detector=lacking["detector"].to_numpy(), status=np.zeros(len(lacking)))
            table.loc[lacking.index, ["charge0", "charge1"]] = fixed_charges(modules, fallback)
            table.loc[lacking.index, ["error0", "error1"]] = np.nan
        return cls(table)

    @cached_property
    def _lookup(self) -> tuple[Array, Array, Array]:
        """The key at which each period starts, its module and its charges. A last row stands for unknown modules."""
        modules = self.table["detector"].to_numpy()
        first_day = self.table["first_day"].where(self.table["detector"].duplicated(), 0).to_numpy()
        charges = np.vstack([self.table[["charge0", "charge1"]].to_numpy(), [np.nan, np.nan]])
        return modules * DAYS_IN_KEY + first_day.astype(np.int64), np.append(modules, -2), charges

    def charges(self, events: Columns) -> Array:
        """Return each event's two charges, (events, 2), and NaN for a module that has none."""
        starts, modules, charges = self._lookup
        rows = np.searchsorted(starts, _keys(events), side="right") - 1
        return np.asarray(charges[np.where(modules[rows] == events.detector, rows, -1)])

    @property
    def has_periods(self) -> bool:
        """Whether some module has more than one."""
        return bool(self.table["detector"].duplicated().any())

    def means(self) -> dict[int, Pair]:
        """Return the charges over all periods, for the modules that could be measured."""
        totals = self.table.groupby("detector").sum().query("measured > 0")
        charges = totals[["sum0", "sum1"]].to_numpy() / totals[["pulses0", "pulses1"]].to_numpy()
        return {int(module): (q0, q1) for module, (q0, q1) in zip(totals.index, charges.tolist(), strict=True)}

    def unfollowed_share(self) -> float:
        """Return the fraction of events whose charges cannot follow a seasonal drift."""
        table = self.table
        follows = table["measured"] & (table["last_day"] - table["first_day"] < MAX_DAYS)
        return float(table["events"][~follows].sum() / max(table["events"].sum(), 1))

    def describe(self) -> str:
        """Say how the calibration went, and where it fell short."""
        table = self.table.dropna(subset="charge0")
        measured, days = table[table["measured"]], table["last_day"] - table["first_day"] + 1
        sentences = []
        if days[measured.index].notna().any():
            typical = days[measured.index].median()
            sentences.append(
                f"The photoelectron charge was measured by period, of typically {typical:.0f} days of data."
            )
        elif len(measured):
            sentences.append(
                "The events have no dates, so the photoelectron charge was measured on all of them at once."
            )
        if lacking := ", ".join(map(str, table["detector"][~table["measured"]])):
            sentences.append(f"These modules have too few sparse pulses, and keep the given charges: {lacking}.")
        return " ".join(sentences)

    def as_table(self) -> pd.DataFrame:
        """Return the table for people: with dates, and with the mean baseline RMS and trigger time."""
        table = self.table.drop(columns=["sum0", "sum1", "squares0", "squares1"])
        for name in ("first_day", "last_day"):
            table[name] = pd.to_datetime(table[name], unit="D")
        for name in ("rms0", "rms1", "t0"):
            table[name] /= table["events"]
        return table.astype(dict.fromkeys(("events", "pulses0", "pulses1"), int))


def _merged(days: pd.DataFrame, min_pulses: int) -> Array:
    """Number one module's periods anew, joining neighbours until both PMTs have `min_pulses` in each."""
    pulses = days.groupby("period")[["pulses0", "pulses1"]].sum()
    numbers, number, gathered = [], 0, np.zeros(2)
    for counts in pulses.to_numpy():
        numbers.append(number)
        gathered += counts
        if gathered.min() >= min_pulses:
            number, gathered = number + 1, np.zeros(2)
    complete = np.minimum(numbers, max(number - 1, 0))  # what is left over joins the last whole period
    return np.asarray(complete[np.searchsorted(pulses.index, days["period"])])
