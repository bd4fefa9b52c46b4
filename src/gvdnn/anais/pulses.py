"""One pass over the samples of both PMTs: baseline, software trigger, peaks and running charge."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.runs.errors import UserError
from gvdnn.runs.settings import Settings

TAIL = 500.0  # ns after the trigger; an earlier last peak is too often two photoelectrons


class Digitizer(Settings):
    polarity: Literal["negative", "positive"]
    sampling: PositiveFloat  # GS/s
    samples: PositiveInt
    millivolts: PositiveFloat  # per count
    limits: tuple[float, float]  # counts

    @property
    def sign(self) -> int:
        return 1 if self.polarity == "positive" else -1

    def span(self, nanoseconds: float) -> int:
        return max(1, round(nanoseconds * self.sampling))


class PulseSettings(Settings):
    baseline: PositiveFloat  # ns
    trigger_mean: PositiveFloat  # ns
    trigger_level: PositiveFloat  # mV
    low_pass: PositiveFloat  # ns
    peak_level: PositiveFloat  # mV
    sparse_peaks: PositiveInt
    photoelectron_window: PositiveFloat  # ns


class Pulses(NamedTuple):
    """Each (events, 2), by PMT, unless noted. Charges are in mV ns."""

    saturated: Array
    rms: Array  # mV, of the baseline
    trigger: Array  # ns into the record; inf where there is none
    area: Array  # from the PMT's own trigger to the record's end
    peaks: Array
    single: Array  # the charge of the last peak, where that is a lone photoelectron in a sparse pulse, or NaN
    mean_time: Array  # (events,) ns after the earlier trigger, of the summed pulse's peaks, by height
    charge: Array  # (events, 2, times + 1), from the earlier trigger to each time, and to the record's end


class _Rules(NamedTuple):
    """The settings in samples and counts."""

    sign: int
    baseline: int
    trigger_mean: int
    trigger_level: float
    low_pass: int
    peak_level: float
    sparse_peaks: int
    half_window: int
    tail: int
    period: float  # ns
    millivolts: float


def measure_pulses(pmt0: Array, pmt1: Array, times: Array, digitizer: Digitizer, settings: PulseSettings) -> Pulses:
    """`times` are in ns after the trigger."""
    span, events = digitizer.span, len(pmt0)
    rules = _Rules(
        sign=digitizer.sign,
        baseline=span(settings.baseline),
        trigger_mean=span(settings.trigger_mean),
        trigger_level=settings.trigger_level / digitizer.millivolts,
        low_pass=span(settings.low_pass),
        peak_level=settings.peak_level / digitizer.millivolts,
        sparse_peaks=settings.sparse_peaks,
        half_window=span(settings.photoelectron_window / 2),
        tail=span(TAIL),
        period=1 / digitizer.sampling,
        millivolts=digitizer.millivolts,
    )
    edges = np.array([span(time) for time in times])
    needed = rules.baseline + max(edges.max(), rules.trigger_mean, 2 * rules.low_pass)
    if pmt0.shape[1] < needed:
        raise UserError(
            f"records of {pmt0.shape[1]} samples at {digitizer.sampling:g} GS/s are shorter than the {needed} that "
            f"the baseline and {times.max():g} ns of pulse need; check input.sampling and input.samples"
        )
    low, high = digitizer.limits
    pulses = Pulses(
        saturated=np.column_stack([(pmt.min(axis=1) <= low) | (pmt.max(axis=1) >= high) for pmt in (pmt0, pmt1)]),
        rms=np.empty((events, 2)),
        trigger=np.full((events, 2), np.inf),
        area=np.zeros((events, 2)),
        peaks=np.zeros((events, 2)),
        single=np.full((events, 2), np.nan),
        mean_time=np.full(events, np.nan),
        charge=np.zeros((events, 2, len(edges) + 1)),
    )
    dtype = np.result_type(pmt0, pmt1)
    # Integer sums are exact, so that a flat top stays flat, and they are the faster ones.
    sums = np.zeros((2, 3, pmt0.shape[1] + 2), np.float64 if dtype.kind == "f" else np.int64)
    _measure(np.ascontiguousarray(pmt0, dtype), np.ascontiguousarray(pmt1, dtype), edges, rules, sums, pulses)
    return pulses


@kernel
def _measure(pmt0: Array, pmt1: Array, edges: Array, rules: _Rules, sums: Array, out: Pulses) -> None:
    samples, width = pmt0.shape[1], rules.low_pass
    unit = rules.millivolts * rules.period
    filtered = samples - 2 * width + 2  # where the filter lies wholly within the record
    baselines, peaks = np.empty(2), np.empty(samples, np.int64)
    total = np.empty(filtered, sums.dtype)
    for event in range(len(pmt0)):
        start = samples
        for pmt in range(2):
            trace = pmt1[event] if pmt else pmt0[event]
            once, smooth = sums[pmt, 0], sums[pmt, 2, :filtered]
            _filter(trace, rules.sign, width, once, sums[pmt, 1], smooth)
            baseline = baselines[pmt] = once[rules.baseline] / rules.baseline
            out.rms[event, pmt] = _rms(trace[: rules.baseline], rules.sign * baseline) * rules.millivolts
            trigger = _find_trigger(once[: samples + 1], baseline, rules)
            if trigger == samples:
                continue
            start = min(start, trigger)
            out.trigger[event, pmt] = trigger * rules.period
            out.area[event, pmt] = _charge(once, baseline, trigger, samples) * unit
            count = _find_peaks(smooth, (baseline + rules.peak_level) * width**2, peaks)
            out.peaks[event, pmt] = count
            if 2 <= count <= rules.sparse_peaks:
                last, half = peaks[count - 1] + width - 1, rules.half_window
                if peaks[count - 1] - peaks[count - 2] >= 2 * half and trigger + rules.tail <= last <= samples - half:
                    out.single[event, pmt] = _charge(once, baseline, last - half, last + half) * unit
        if start == samples:
            continue
        for pmt in range(2):
            for edge in range(len(edges) + 1):
                stop = min(start + edges[edge], samples) if edge < len(edges) else samples
                out.charge[event, pmt, edge] = _charge(sums[pmt, 0], baselines[pmt], start, stop) * unit
        for sample in range(filtered):
            total[sample] = sums[0, 2, sample] + sums[1, 2, sample]
        floor, moment, weight = baselines.sum() * width**2, 0.0, 0.0
        for peak in range(_find_peaks(total, floor + rules.peak_level * width**2, peaks)):
            height, delay = total[peaks[peak]] - floor, peaks[peak] + width - 1 - start
            if delay >= 0:
                moment += height * delay
                weight += height
        out.mean_time[event] = moment / weight * rules.period


@kernel
def _filter(trace: Array, sign: int, width: int, once: Array, twice: Array, smooth: Array) -> None:
    """Running sums, and from them the sum of `width` samples taken twice over, at a cost that `width` leaves alone."""
    first, second, firsts, seconds = once[0], twice[0], once[1:], twice[2:]
    for sample in range(len(trace)):
        first += sign * trace[sample]
        second += first
        firsts[sample], seconds[sample] = first, second
    middle, ahead = twice[width:], twice[2 * width :]
    for sample in range(len(smooth)):
        smooth[sample] = ahead[sample] - 2 * middle[sample] + twice[sample]


@kernel
def _rms(trace: Array, mean: float) -> float:
    squares = 0.0
    for sample in range(len(trace)):
        squares += (trace[sample] - mean) ** 2
    return float(np.sqrt(squares / len(trace)))


@kernel
def _charge(once: Array, baseline: float, start: int, stop: int) -> float:
    return float(once[stop] - once[start] - baseline * (stop - start))


@kernel
def _find_trigger(once: Array, baseline: float, rules: _Rules) -> int:
    """The middle of the first running mean after the baseline that passes the level, or the record's length."""
    behind, ahead = once[rules.baseline :], once[rules.baseline + rules.trigger_mean :]
    level = (baseline + rules.trigger_level) * rules.trigger_mean
    for sample in range(len(ahead)):
        if ahead[sample] - behind[sample] > level:
            return rules.baseline + sample + rules.trigger_mean // 2
    return len(once) - 1


@kernel
def _find_peaks(values: Array, level: float, peaks: Array) -> int:
    """Fill `peaks` as `scipy.signal.find_peaks(values, height=level)` would: a flat top counts once, at its middle."""
    count, inner = 0, values[1:-1]
    for before in range(len(inner)):
        value = inner[before]
        if value >= level and values[before] < value and value >= values[before + 2]:
            after = before + 2
            while after < len(values) - 1 and values[after] == value:
                after += 1
            if values[after] < value:
                peaks[count] = (before + after) // 2
                count += 1
    return count
