"""Runs and PMTs that the user does not trust."""

from collections.abc import Collection
from typing import Self

import numpy as np
from pydantic import NonNegativeInt

from gvdnn.anais.status import Status
from gvdnn.core.settings import Settings
from gvdnn.events.table import Columns


class Exclusions(Settings):
    runs: list[NonNegativeInt]
    channels: list[NonNegativeInt]  # module k has the channels 2k and 2k + 1, and needs both

    @classmethod
    def none(cls) -> Self:
        return cls(runs=[], channels=[])

    def apply(self, events: Columns, matched: set[str] | None) -> Columns:
        """Give the excluded events their status, and add the exclusions that apply to `matched`."""
        for name, (column, value) in self._by_name().items():
            if column in events and (rows := events[column] == value).any():
                events["status"] = np.where(rows, np.int8(Status.EXCLUDED), events.status)
                if matched is not None:
                    matched.add(name)
        return events

    def unmatched(self, matched: Collection[str]) -> list[str]:
        """Return a message for each exclusion that no event of the whole input has met."""
        return [
            f"{name} matches no event, by the column {column}"
            for name, (column, _) in self._by_name().items()
            if name not in matched
        ]

    def _by_name(self) -> dict[str, tuple[str, int]]:
        runs = {f"exclude.runs: {run}": ("run", run) for run in self.runs}
        return runs | {f"exclude.channels: {channel}": ("detector", channel // 2) for channel in self.channels}
