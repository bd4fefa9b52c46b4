"""The classifiers' inputs, from records."""

import numpy as np

from gvdnn.anais.status import Status, mark
from gvdnn.anais.waveforms.pulses import Digitizer, PulseSettings, measure_pulses
from gvdnn.events.table import Columns

CAPS = (50, 100, 200, 300, 400, 500, 600, 700, 800)  # ns
PAPER = ("P1", "P2", "mu_p", *(f"CAP{time}" for time in CAPS), "Asynphe", "n0", "n1")
EXTRA = ("flash", "flash_share", "prompt", "like0", "like1", "per_peak")
PROMPT = 15  # ns, which hold most of one photoelectron
TIMES = np.array([PROMPT, *CAPS])


def measure(records: Columns, digitizer: Digitizer, settings: PulseSettings) -> Columns:
    """Replace the waveforms by all that can be known before calibration. A record's own `status` stands.

    The column `pulses` counts the PMTs that triggered, whatever the status.
    """
    if "pmt0" not in records:  # a feature table
        return records
    pulses = measure_pulses(records.pmt0, records.pmt1, TIMES, digitizer, settings)
    t0 = pulses.trigger.min(axis=1)
    with np.errstate(all="ignore"):  # the status below names the events that divide by zero
        total = pulses.charge.sum(axis=1)
        until = dict(zip(TIMES.tolist(), total.T, strict=False))
        found = {"P1": 1 - until[100] / until[600], "P2": until[50] / until[600], "mu_p": pulses.mean_time}
        found |= {f"CAP{time}": until[time] / total[:, -1] for time in CAPS}
    by_pmt = {"n": pulses.peaks, "rms": pulses.rms, "area": pulses.area, "single": pulses.single}
    by_pmt |= {"like": pulses.likelihood, "flash": pulses.flash, "prompt": pulses.charge[:, :, 0]}
    found |= {f"{name}{pmt}": values[:, pmt] for name, values in by_pmt.items() for pmt in (0, 1)} | {"t0": t0}

    status = records.get("status", np.zeros(len(t0), np.int8))
    for traces in (records.pmt0, records.pmt1):
        if traces.dtype.kind == "f":
            status = mark(status, ~np.isfinite(np.abs(traces).max(axis=1)), Status.NOT_FINITE)
    status = mark(status, pulses.saturated[:, 0] | pulses.saturated[:, 1], Status.SATURATED)
    lit = (until[600] > 0) & (total[:, -1] > 0) & (pulses.area.max(axis=1) > 0) & (pulses.mean_time > 0)
    status = mark(status, ~lit, Status.EMPTY)
    status = mark(status, t0 + TIMES[-1] > digitizer.samples / digitizer.sampling, Status.LATE)
    usable = status == Status.OK
    found = {name: np.where(usable, values, np.nan).astype(np.float32) for name, values in found.items()}
    found["pulses"] = np.isfinite(pulses.trigger).sum(axis=1, dtype=np.int8)
    others = {name: column for name, column in records.items() if name not in ("pmt0", "pmt1")}
    return Columns(others | found | {"status": status})
