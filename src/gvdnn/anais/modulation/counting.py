"""From predictions and live times to a table of rates."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from gvdnn.anais.modulation.live_times import Intervals, read_live_times
from gvdnn.anais.modulation.rates import Rates
from gvdnn.anais.modulation.settings import Modulation
from gvdnn.anais.modules import of_modules
from gvdnn.anais.selection.grid import span_of
from gvdnn.anais.selection.keys import refuse_repeats
from gvdnn.anais.selection.predictions import Acceptance, FilterSummary
from gvdnn.anais.times import DAY, date_of, is_date
from gvdnn.core.console import progress
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import read_json
from gvdnn.events.table import Array
from gvdnn.io.containers.parquet import open_parquet
from gvdnn.scoring.ledger import SUMMARY

MAX_FIXED_GAIN = 0.05  # the largest fraction of events that may lack a calibration by period
MIN_EXPECTED = 50  # events; a live time that should hold so many is never empty, even at half the mean rate


class Counted(NamedTuple):
    rates: Rates
    year: int  # from whose 1 January the days count
    simulated: bool
    notices: list[str]


def count_events(folders: Sequence[Path], settings: Modulation) -> Counted:
    if not settings.live_times:
        raise UserError("predictions need live_times=, a table of start and stop in s since 1970")
    summaries = [_summary_of(folder) for folder in folders]
    acceptance = summaries[0].acceptance
    if any(summary.acceptance != acceptance for summary in summaries):
        raise UserError("the predictions come from different models; score all runs with one")
    notices = _gain_notices(summaries, settings.allow_fixed_gain)
    sensitive = _sensitive_masses(acceptance, settings)
    live = read_live_times(settings.live_times.expanduser(), list(sensitive))

    events = pd.concat(_selected(folders, settings))
    if undated := (~is_date(events["time"].to_numpy())).sum():
        raise UserError(
            f"{undated:,} selected events have no date; predict with anais.input.names.time, in s since 1970"
        )
    is_repeat = events.duplicated(["detector", "time", "score"])
    refuse_repeats(int(is_repeat.sum()), len(events), "the input")
    events = events[~is_repeat]

    year = int(date_of(min(own.start[0] for own in live.values()))[:4])
    origin, stop = pd.Timestamp(year, 1, 1).timestamp(), max(own.stop[-1] for own in live.values())
    edges = np.arange(origin, stop + 2 * settings.bin_days * DAY, settings.bin_days * DAY)
    tables = []
    for module, intervals in live.items():
        time = _while_live(events["time"][events["detector"] == module].to_numpy(), intervals, module)
        seconds, middle = intervals.binned(edges)
        columns = {"day": (middle - origin) / DAY, "detector": str(module), "counts": np.histogram(time, edges)[0]}
        tables.append(pd.DataFrame(columns | {"exposure": seconds / DAY * sensitive[module]}).dropna())
    rates = Rates.of(pd.concat(tables, ignore_index=True))

    if left_out := len(events) - int(rates.counts.sum()):
        notices.append(f"{left_out:,} of {len(events):,} selected events lie outside the live times, and are left out.")
    if is_repeat.any():
        notices.append(f"{is_repeat.sum():,} events repeat another, and are left out.")
    if n_seen := events["seen"].sum():
        notices.append(f"{n_seen:,} of the {len(events):,} selected events helped to set the model's thresholds.")
    return Counted(rates, year, any(summary.simulated for summary in summaries), notices)


def _summary_of(folder: Path) -> FilterSummary:
    stored = read_json(folder / SUMMARY) or {}
    with naming_file(folder):
        if stored.get("complete") is False or (not stored and any(folder.glob("part-*.parquet"))):
            raise UserError("these predictions are incomplete; run the same gvdnn predict again until it succeeds")
        if "acceptance" not in stored:
            raise UserError("holds no predictions with times; make them with gvdnn predict and an ANAIS-112 model")
        return TypeAdapter(FilterSummary).validate_python(stored)


def _gain_notices(summaries: Sequence[FilterSummary], allow_fixed_gain: bool) -> list[str]:
    total = sum(sum(summary.statuses.values()) for summary in summaries)
    share = sum(summary.fixed_gain_events for summary in summaries) / max(total, 1)
    if share <= MAX_FIXED_GAIN:
        return []
    fault = (
        f"{share:.0%} of the events were not calibrated by period, so a seasonal drift of the gain can fake a signal"
    )
    if not allow_fixed_gain:
        raise UserError(
            f"{fault}. Predict on dated events with anais.photoelectron=measure, and with a lower "
            "anais.periods.min_pulses if they are few; allow_fixed_gain=true fits them as they are"
        )
    return [f"{fault}."]


def _sensitive_masses(acceptance: Acceptance, settings: Modulation) -> dict[int, float]:
    """Return each module's keV kg, times the efficiency. The modulation is taken to be flat within the range."""
    edges, (low, high), modules = np.array(acceptance.bins), settings.energy, sorted(acceptance.efficiencies)
    if not {low, high} <= set(acceptance.bins) or low >= high:
        raise UserError(f"energy must run between two edges of the model's bins, which are {acceptance.bins}")
    if settings.mass:
        masses = of_modules(settings.mass, np.array(modules), "mass").tolist()
    elif acceptance.mass:
        masses = [acceptance.mass[module] for module in modules]
    else:
        raise UserError("the model has not recorded its modules' mass; give mass= in kg")
    widths = np.diff(edges) * ((edges[:-1] >= low) & (edges[1:] <= high))
    return {
        module: mass * widths @ acceptance.efficiencies[module] for module, mass in zip(modules, masses, strict=True)
    }


def _selected(folders: Sequence[Path], settings: Modulation) -> Iterator[pd.DataFrame]:
    shards = [shard for folder in folders for shard in sorted(folder.glob("part-*.parquet"))]
    columns, n_selected = ["detector", "time", "score", "seen"], 0
    with progress("counting", len(shards), "files") as bar:
        for shard in shards:
            with naming_file(shard), open_parquet(shard) as file:
                rows = file.read([*columns, "energy", "multiplicity", "passes"]).to_pandas()
            is_wanted = (rows["multiplicity"] > 1) == (settings.hits == "multiple")
            rows = rows[rows["passes"] & is_wanted & rows["energy"].between(*settings.energy, inclusive="left")]
            n_selected += len(rows)
            yield rows[columns].astype({"seen": bool})
            bar.update()
    if not n_selected:
        raise UserError(f"no {settings.hits} hit at {span_of(settings.energy)} passes the filter")


def _while_live(time: Array, intervals: Intervals, module: int) -> Array:
    """Return the times that lie within the intervals. Live time without events means that a run is missing."""
    time = np.sort(time[intervals.holding(time) >= 0])
    if not len(time):
        raise UserError(f"module {module} has no events in its live times; a column detector gives each module its own")
    seconds, _ = intervals.binned(np.concatenate([intervals.start[:1], time, intervals.stop[-1:]]))
    gaps = seconds * len(time) / seconds.sum()  # the events that are expected from one to the next
    if gaps.max() > MIN_EXPECTED:
        since = np.append(intervals.start[0], time)[gaps.argmax()]
        raise UserError(
            f"after {date_of(since)}, module {module} has no events over a live time in which {gaps.max():.0f} are "
            "expected; is a run missing from the predictions, or excluded but still in live_times?"
        )
    return time
