"""Checks for the wrong settings and units that would otherwise give plausible numbers."""

from collections.abc import Sequence

import numpy as np

from gvdnn.anais.status import Status
from gvdnn.anais.waveforms.pulses import Digitizer
from gvdnn.core.errors import UserError
from gvdnn.events.table import Array, Columns

MIN_EVENTS = 10  # for a median to be judged
TYPICAL = {  # a median outside these bounds means another unit
    "mu_p": (5, 1e4, "in ns"),
    "t0": (5, 1e5, "in ns"),
    "since_muon": (0, 3600, "in s"),
    "multiplicity": (1, np.inf, "the number of modules that triggered"),
}
PEAKS_PER_KEV = (2, 60)  # NaI(Tl) gives 5 to 25 photoelectrons per keV


def check_polarity(modules: Sequence[Columns], digitizer: Digitizer) -> None:
    if "pmt0" not in modules[0]:
        return
    excursions = []
    for records in modules:
        rows = np.flatnonzero(records.status == Status.OK)[:50]
        traces = digitizer.sign * (records.pmt0[rows].astype(np.float32) + records.pmt1[rows])
        middle = np.median(traces[:, ::16], axis=1)
        excursions.append([middle - traces.min(axis=1), traces.max(axis=1) - middle])
    against, along = np.concatenate(excursions, axis=1)
    with_pulse = np.argsort(against + along)[-(len(along) // len(modules)) :]  # a trigger has a pulse in one module
    if len(with_pulse) >= MIN_EVENTS and np.median(against[with_pulse]) > 2 * np.median(along[with_pulse]):
        raise UserError(f"its pulses do not go the way of input.polarity={digitizer.polarity}")


def check_units(events: Columns) -> None:
    events = events.only(*TYPICAL, "energy", "n0", "n1").take(np.flatnonzero(events.status == Status.OK)[:2000])
    for name, (low, high, meaning) in TYPICAL.items():
        typical = median_of(events.get(name, np.empty(0)))
        if typical is not None and not low <= typical <= high:
            raise UserError(f"{name} must be {meaning}, but is about {typical:g}; input.names takes a formula")


def peaks_per_kev(events: Columns) -> float | None:
    """Return the median, over events whose peaks are few enough to be separate photoelectrons."""
    peaks = events.n0 + events.n1
    rows = (peaks >= 10) & (peaks <= 30)
    return median_of(peaks[rows] / np.maximum(events.energy[rows], 1e-9))


def check_energy(events: Columns) -> None:
    """Refuse a column `energy` that cannot be in keV."""
    typical = peaks_per_kev(events) if "energy" in events else None
    if typical is not None and not PEAKS_PER_KEV[0] <= typical <= PEAKS_PER_KEV[1]:
        raise UserError(
            f"energy must be in keV, but events with 15 peaks have about {15 / typical:.3g} where 1 is usual; "
            "input.names.energy takes a formula"
        )


def median_of(values: Array) -> float | None:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) >= MIN_EVENTS else None
