"""Runs and channels that the user does not trust."""

import re
from collections.abc import Collection, Iterator
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, NonNegativeInt

from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.table import Array, Columns, Events

RUN = r"s(\d+)_c(\d+)_r(\d+)"  # season, cluster and run, as in the collaboration's file names
RECONSTRUCTED_RUN = r"(\d{4})_cl(\d+)_run(\d+)"  # the same in the names of their reconstructed files
RUN_COLUMNS = ("season", "cluster", "run")
NUMBERS = r"\d{1,18}(-\d{1,18})?"  # one number, or a range with both ends


def run_name(season: int, cluster: int, run: int) -> str:
    return f"s{season}_c{cluster:02d}_r{run:04d}"


def run_in(name: str) -> dict[str, int]:
    """Return the season, cluster and run that the name of a file or part gives, or nothing."""
    matches = [*re.findall(rf"{RUN}(?![\d-])", name), *re.findall(RECONSTRUCTED_RUN, name)]
    return dict(zip(RUN_COLUMNS, map(int, matches[0]), strict=True)) if len(matches) == 1 else {}


def _written_as(pattern: str, examples: str) -> AfterValidator:
    def check(given: int | str) -> int | str:
        if not re.fullmatch(pattern, str(given)):
            raise ValueError(f"must be a number, or written like {examples}")
        if "-" in str(given) and not _numbers(str(given).rpartition(":")[2]):
            raise ValueError("a range is written lowest-highest")
        return given

    return AfterValidator(check)


class Exclusions(Settings):
    runs: list[Annotated[NonNegativeInt | str, _written_as(f"{RUN}|{NUMBERS}", "31-40 or s2020_c04_r0031")]]
    channels: list[Annotated[NonNegativeInt | str, _written_as(f"({RUN}:)?{NUMBERS}", "72-107 or s2020_c04_r0031:17")]]

    def mark_runs(self, events: Events) -> Events:
        """Add the row column `excluded`, if any run is excluded."""
        if not self.runs:
            return events
        return events.with_rows(excluded=np.any([_in_run(events, str(run)) for run in self.runs], axis=0))

    def masked_hits(self, events: Events) -> Array:
        if "channel" not in events.hits:
            raise UserError("has no channel numbers, so exclude.channels cannot apply")
        masked = np.zeros(len(events.hits.channel), bool)
        for _, in_run, channels in self._channels(events):
            masked |= in_run & _among(events.hits.channel, channels)
        return masked

    def matched(self, events: Events, channels_per_cluster: int) -> set[str]:
        """Return the exclusions that apply to some of these unmasked events, for `refuse_unmatched`.

        A dead channel has no hits, so it is enough that the channel's cluster has some.
        """
        found = {f"runs={run}" for run in self.runs if _in_run(events, str(run)).any()}
        for given, in_run, channels in self._channels(events):
            first = channels.start - channels.start % channels_per_cluster
            cluster = range(first, max(first + channels_per_cluster, channels.stop))
            if (in_run & _among(events.hits.channel, cluster)).any():
                found.add(f"channels={given}")
        return found

    def refuse_unmatched(self, matched: Collection[str]) -> None:
        """Raise for the exclusions that are not in `matched`, the union of what all inputs have matched."""
        given = [*(f"runs={run}" for run in self.runs), *(f"channels={channel}" for channel in self.channels)]
        if unmatched := [f"exclude.{name}" for name in given if name not in matched]:
            raise UserError(f"no run or channel of the input matches {', '.join(unmatched)}; correct or remove it")

    def _channels(self, events: Events) -> Iterator[tuple[str, Array | bool, range]]:
        """Yield each channel exclusion whose run is among the events: its text, that run's hits, and its channels."""
        for given in map(str, self.channels):
            run, _, channels = given.rpartition(":")
            if not run:
                yield given, True, _numbers(channels)
            elif (rows := _in_run(events, run)).any():
                yield given, events.per_hit(rows), _numbers(channels)


def one_hit_of_each(runs: Collection[dict[str, int]]) -> Events:
    """Return events that match the same exclusions as measured runs do, whose channels are numbered from 0."""
    rows = Columns({name: np.array([run[name] for run in runs]) for name in RUN_COLUMNS})
    return Events(np.arange(len(runs) + 1), Columns(channel=np.zeros(len(runs), int)), rows)


def _numbers(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def _among(values: Array, numbers: range) -> Array:
    return (values >= numbers.start) & (values < numbers.stop)


def _in_run(events: Events, run: str) -> Array:
    """Events without a header, such as Monte Carlo, are in no run."""
    wanted = {name: range(value, value + 1) for name, value in run_in(run).items()} or {"run": _numbers(run)}
    unknown = np.full(len(events), -1)
    return np.asarray(np.all([_among(events.rows.get(name, unknown), wanted[name]) for name in wanted], axis=0))
