"""What the events of a training were like, so that input from another set-up is recognised."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from gvdnn.anais.inputs.units import MIN_EVENTS, median_of, peaks_per_kev
from gvdnn.anais.status import NAMES, Status, count_statuses
from gvdnn.anais.waveforms.calibration import Pair, fixed_charges
from gvdnn.anais.waveforms.gains import MIN_PULSES
from gvdnn.core.settings import Settings
from gvdnn.events.table import Columns

# The factors by which input may differ. Gains drift by up to 20% over the years, and noise differs between modules.
CHARGE_FACTOR, RMS_FACTOR, T0_FACTOR, ENERGY_FACTOR = 1.3, 1.6, 1.15, 1.5
UNUSABLE = NAMES[[Status.SATURATED, Status.EMPTY, Status.LATE]]
MORE_UNUSABLE = 0.4  # the fraction of all events by which those may exceed the training's


class Reference(Settings):
    """The medians of a training's events. None stands for one that is not known."""

    photoelectron: dict[int, Pair]  # mV ns, as measured
    rms: float | None  # mV
    t0: float | None  # ns
    peaks_per_kev: float | None
    unusable: float | None  # the fraction of events that are saturated, empty or late

    @classmethod
    def of(cls, events: Columns, statuses: Mapping[str, int], photoelectron: dict[int, Pair]) -> Self:
        """Describe the usable `events`, given the count of all events by status."""
        total = sum(statuses.values()) - statuses.get("excluded", 0)
        return cls(
            photoelectron=photoelectron,
            rms=median_of(events.rms0 + events.rms1) if events.keys() >= {"rms0", "rms1"} else None,
            t0=median_of(events.t0) if "t0" in events else None,
            peaks_per_kev=peaks_per_kev(events) if "energy" in events else None,
            unusable=sum(statuses.get(name, 0) for name in UNUSABLE) / total if total >= 2 * MIN_EVENTS else None,
        )

    def for_other_records(self) -> Self:
        """Keep what holds on a digitiser that the user has declared to be another."""
        return self.model_copy(update={"rms": None, "t0": None, "unusable": None})

    def mismatches(self, events: Columns) -> list[str]:
        """Return a sentence for each way in which `events`, measured but not yet calibrated, differ from these."""
        rows = np.flatnonzero(events.status == Status.OK)[:4000]
        usable = events.only("status", "detector", "energy", "n0", "n1", "t0", "rms0", "rms1", "single0", "single1")
        usable = usable.take(rows)
        return self._charge_mismatch(usable) + self.differences(self.of(usable, count_statuses(events.status), {}))

    def differences(self, other: "Reference") -> list[str]:
        found = []
        if ratio := _beyond(other.t0, self.t0, T0_FACTOR):
            found.append(f"its pulses start at {other.t0:.0f} ns, not {self.t0:.0f}: check input.sampling")
        if ratio := _beyond(other.rms, self.rms, RMS_FACTOR):
            found.append(f"its baseline is {ratio:.2g} times as noisy: check input.millivolts")
        if ratio := _beyond(self.peaks_per_kev, other.peaks_per_kev, ENERGY_FACTOR):
            found.append(f"its energies are {ratio:.3g} times as high for as many peaks: check input.names.energy")
        if other.unusable and self.unusable is not None and other.unusable > self.unusable + MORE_UNUSABLE:
            found.append(
                f"{other.unusable:.0%} of its events are saturated, empty or late, not {self.unusable:.0%}: "
                "check input.limits, input.millivolts and input.sampling"
            )
        return found

    def _charge_mismatch(self, events: Columns) -> list[str]:
        if not events.keys() >= {"single0", "detector"}:
            return []
        ratios = np.column_stack([events.single0, events.single1]) / fixed_charges(events, self.photoelectron)
        ratios = ratios[np.isfinite(ratios)]
        if len(ratios) < MIN_PULSES:
            return []
        factor = CHARGE_FACTOR + 3 * ratios.std() / np.sqrt(len(ratios))
        if not (ratio := _beyond(float(ratios.mean()), 1.0, factor)):
            return []
        return [f"one photoelectron has {ratio:.2g} times the charge: check input.millivolts and input.sampling"]


def _beyond(value: float | None, expected: float | None, factor: float) -> float | None:
    """Return the ratio of two known values if they differ by more than `factor`."""
    if not value or not expected or 1 / factor <= value / expected <= factor:
        return None
    return value / expected
