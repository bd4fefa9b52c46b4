"""Runs and channels that the user does not trust."""

import re
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, NonNegativeInt

from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.table import Array, Events

RUN = r"s(\d+)_c(\d+)_r(\d+)"  # season, cluster and run, as in the collaboration's file names


def run_name(season: int, cluster: int, run: int) -> str:
    return f"s{season}_c{cluster:02d}_r{run:04d}"


def _written_as(pattern: str, example: str) -> AfterValidator:
    def check(given: int | str) -> int | str:
        if isinstance(given, str) and not re.fullmatch(pattern, given):
            raise ValueError(f"must be a number, or written like {example}")
        return given

    return AfterValidator(check)


class Exclusions(Settings):
    runs: list[Annotated[NonNegativeInt | str, _written_as(RUN, "s2020_c04_r0031")]]
    channels: list[Annotated[NonNegativeInt | str, _written_as(rf"{RUN}:\d+", "s2020_c04_r0031:17")]]

    def apply(self, events: Events) -> Events:
        """Mark the rows of excluded runs as `excluded`, and take the times of masked hits, so that they are dropped."""
        if self.runs:
            events = events.with_rows(excluded=np.any([_in_run(events, run) for run in self.runs], axis=0))
        if self.channels:
            if "channel" not in events.hits:
                raise UserError("has no channel numbers, so exclude.channels cannot apply")
            masked = np.isin(events.hits.channel, [channel for channel in self.channels if isinstance(channel, int)])
            for run, _, channel in (given.partition(":") for given in self.channels if isinstance(given, str)):
                if (rows := _in_run(events, run)).any():
                    masked |= events.per_hit(rows) & (events.hits.channel == int(channel))
            events = events.with_hits(t=np.where(masked, np.nan, events.since_first()))
        return events


def _in_run(events: Events, run: int | str) -> Array:
    """Events without a header, such as Monte Carlo, are in no run."""
    wanted = {"run": run} if isinstance(run, int) else _fields(run)
    matches = [events.rows.get(name, np.full(len(events), -1)) == value for name, value in wanted.items()]
    return np.asarray(np.all(matches, axis=0))


def _fields(run: str) -> dict[str, int]:
    return dict(zip(("season", "cluster", "run"), map(int, re.findall(r"\d+", run)), strict=True))
