"""One pass over the samples of both PMTs: baseline, software trigger, peaks and running charge."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.jit import kernel
from gvdnn.events.table import Array

TAIL = 500.0  # ns after the trigger; an earlier last peak is too often two photoelectrons
NOISE_SIGMAS = 6.0  # of the running mean's noise, which a trigger must pass,
MAX_RAISE = 2.0  # up to this multiple of its level: electrical pick-up still triggers, and is cut as such
STRETCH = 200.0  # ns; the pulse starts in the first such stretch that holds
STRETCH_SHARE = 0.1  # this fraction of the charge of the richest one
STRIDE = 16  # samples from one stretch to the next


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
    trigger: Literal["pulse", "first"]
    trigger_mean: PositiveFloat  # ns
    trigger_level: PositiveFloat  # mV
    low_pass: PositiveFloat  # ns
    peak_level: PositiveFloat  # mV
    sparse_peaks: PositiveInt
    photoelectron_window: PositiveFloat  # ns
    decay: PositiveFloat  # ns
    slow_decay: PositiveFloat  # ns
    slow_share: float = Field(ge=0, le=1)

    def log_density(self, time: Array) -> Array:
        """Return the log density of scintillation light, per ns, at `time` ns after its start."""
        parts = ((1 - self.slow_share, self.decay), (self.slow_share, self.slow_decay))
        density = sum(share / decay * np.exp(-time / decay) for share, decay in parts)
        return np.asarray(np.log(density + np.finfo(float).tiny))


class Pulses(NamedTuple):
    """What one pass measures. Each array is (events, 2), by PMT, unless noted. Charges are in mV ns."""

    saturated: Array
    rms: Array  # mV, of the baseline
    trigger: Array  # ns into the record; inf where there is none
    area: Array  # from the PMT's own trigger to the record's end
    peaks: Array
    single: Array  # the charge of the last peak, where that is a lone photoelectron in a sparse pulse, or NaN
    flash: Array  # mV after the low-pass filter, at the summed pulse's first peak
    likelihood: Array  # the mean log density of the later peaks' times, by height; with none, that of the last sample
    mean_time: Array  # (events,) ns after the earlier trigger, of the summed pulse's peaks, by height
    charge: Array  # (events, 2, times + 1), from the earlier trigger to each time, and to the record's end


class _Rules(NamedTuple):
    """The settings in samples and counts."""

    sign: int
    baseline: int
    trigger_mean: int
    trigger_level: float
    noise_sigmas: float
    stretch: int  # 0 takes the first crossing of the level
    low_pass: int
    peak_level: float
    sparse_peaks: int
    half_window: int
    tail: int
    period: float  # ns
    millivolts: float
    limits: tuple[float, float]


def measure_pulses(pmt0: Array, pmt1: Array, times: Array, digitizer: Digitizer, settings: PulseSettings) -> Pulses:
    """Measure the records, and their charge up to each of `times`, in ns after the trigger."""
    span, events = digitizer.span, len(pmt0)
    rules = _Rules(
        sign=digitizer.sign,
        baseline=span(settings.baseline),
        trigger_mean=span(settings.trigger_mean),
        trigger_level=settings.trigger_level / digitizer.millivolts,
        noise_sigmas=NOISE_SIGMAS if settings.trigger == "pulse" else 0.0,
        stretch=span(STRETCH) if settings.trigger == "pulse" else 0,
        low_pass=span(settings.low_pass),
        peak_level=settings.peak_level / digitizer.millivolts,
        sparse_peaks=settings.sparse_peaks,
        half_window=span(settings.photoelectron_window / 2),
        tail=span(TAIL),
        period=1 / digitizer.sampling,
        millivolts=digitizer.millivolts,
        limits=digitizer.limits,
    )
    edges = np.array([span(time) for time in times])
    needed = rules.baseline + max(edges.max(), rules.trigger_mean, 2 * rules.low_pass)
    if pmt0.shape[1] < needed:
        raise UserError(
            f"records of {pmt0.shape[1]} samples at {digitizer.sampling:g} GS/s are shorter than the {needed} that "
            f"the baseline and {times.max():g} ns of pulse need; check input.sampling and input.samples"
        )
    pulses = Pulses(
        saturated=np.empty((events, 2), bool),
        rms=np.empty((events, 2)),
        trigger=np.full((events, 2), np.inf),
        area=np.zeros((events, 2)),
        peaks=np.zeros((events, 2)),
        single=np.full((events, 2), np.nan),
        flash=np.zeros((events, 2)),
        likelihood=np.zeros((events, 2)),
        mean_time=np.full(events, np.nan),
        charge=np.zeros((events, 2, len(edges) + 1)),
    )
    dtype = np.result_type(pmt0, pmt1)
    # Integer sums are exact, so that a flat top stays flat, and they are the faster ones.
    sums = np.zeros((3, pmt0.shape[1] + 2), np.float64 if dtype.kind == "f" else np.int64)
    shape = settings.log_density(np.arange(pmt0.shape[1]) * rules.period)
    _measure(np.ascontiguousarray(pmt0, dtype), np.ascontiguousarray(pmt1, dtype), edges, shape, rules, sums, pulses)
    return pulses


@kernel
def _measure(pmt0: Array, pmt1: Array, edges: Array, shape: Array, rules: _Rules, sums: Array, out: Pulses) -> None:
    """Fill `out`.

    Index 2 of `smooth`, `floors` and `peaks` is the summed pulse. `smooth[i]` is centred on sample i + lag.
    """
    samples, lag, gain = pmt0.shape[1], rules.low_pass - 1, rules.low_pass**2
    unit = rules.millivolts * rules.period
    smooth = np.empty((3, samples - 2 * lag), sums.dtype)
    baselines, levels, floors = np.empty(2), np.empty(2), np.empty(3)
    peaks, counts = np.empty((3, samples), np.int64), np.empty(3, np.int64)
    for event in range(len(pmt0)):
        for pmt in range(2):
            trace, once = pmt1[event] if pmt else pmt0[event], sums[pmt, : samples + 1]
            _filter(trace, rules.sign, rules.low_pass, once, sums[2], smooth[pmt])
            baseline = baselines[pmt] = once[rules.baseline] / rules.baseline
            floors[pmt], counts[pmt] = baseline * gain, 0
            rms = _rms(trace[: rules.baseline], rules.sign * baseline)
            clear = rules.noise_sigmas * rms / np.sqrt(rules.trigger_mean)
            levels[pmt] = min(max(clear, rules.trigger_level), MAX_RAISE * rules.trigger_level)
            out.rms[event, pmt], out.saturated[event, pmt] = rms * rules.millivolts, _reaches(trace, rules.limits)

        start, earliest = samples, _find_pulse(sums[0], sums[1], baselines[0] + baselines[1], samples, rules)
        skipped = earliest - rules.baseline  # samples whose peaks are not the pulse's
        for pmt in range(2):
            once, baseline = sums[pmt, : samples + 1], baselines[pmt]
            trigger = _find_trigger(once, earliest, baseline + levels[pmt], rules.trigger_mean)
            if trigger < samples:
                start = min(start, trigger)
                counts[pmt] = _find_peaks(smooth[pmt, skipped:], floors[pmt] + rules.peak_level * gain, peaks[pmt])
                peaks[pmt, : counts[pmt]] += skipped
                out.trigger[event, pmt], out.peaks[event, pmt] = trigger * rules.period, counts[pmt]
                out.area[event, pmt] = _charge(once, baseline, trigger, samples) * unit
                out.single[event, pmt] = _single(once, baseline, trigger, peaks[pmt, : counts[pmt]], rules) * unit

        np.add(smooth[0], smooth[1], smooth[2])
        floors[2] = floors[0] + floors[1]
        counts[2] = _find_peaks(smooth[2], floors[2] + rules.peak_level * gain, peaks[2])
        first, moment, weight = -1, 0.0, 0.0
        for peak in peaks[2, : counts[2]]:
            if peak + lag >= start:
                first = peak if first < 0 else first
                moment += (smooth[2, peak] - floors[2]) * (peak + lag - start)
                weight += smooth[2, peak] - floors[2]
        if first < 0:
            continue
        out.mean_time[event] = moment / weight * rules.period

        for pmt in range(2):
            for edge in range(len(edges) + 1):
                stop = min(start + edges[edge], samples) if edge < len(edges) else samples
                out.charge[event, pmt, edge] = _charge(sums[pmt], baselines[pmt], start, stop) * unit
            out.flash[event, pmt] = (smooth[pmt, first] - floors[pmt]) / gain * rules.millivolts
            moment = weight = 0.0
            for peak in peaks[pmt, : counts[pmt]]:
                if peak > first + rules.low_pass:
                    moment += (smooth[pmt, peak] - floors[pmt]) * shape[peak - first]
                    weight += smooth[pmt, peak] - floors[pmt]
            out.likelihood[event, pmt] = moment / weight if weight else shape[-1]


@kernel
def _filter(trace: Array, sign: int, width: int, once: Array, twice: Array, smooth: Array) -> None:
    """Fill the running sums, and from them the sum of `width` samples taken twice over, at a fixed cost."""
    first, second, firsts, seconds = once[0], twice[0], once[1:], twice[2:]
    for sample in range(len(trace)):
        first += sign * trace[sample]
        second += first
        firsts[sample], seconds[sample] = first, second
    middle, ahead = twice[width:], twice[2 * width :]
    for sample in range(len(smooth)):
        smooth[sample] = ahead[sample] - 2 * middle[sample] + twice[sample]


@kernel
def _reaches(trace: Array, limits: tuple[float, float]) -> bool:
    low = high = trace[0]
    for sample in range(len(trace)):
        low, high = min(low, trace[sample]), max(high, trace[sample])
    return bool(low <= limits[0] or high >= limits[1])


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
def _single(once: Array, baseline: float, trigger: int, peaks: Array, rules: _Rules) -> float:
    half = rules.half_window
    if 2 <= len(peaks) <= rules.sparse_peaks and peaks[-1] - peaks[-2] >= 2 * half:
        last = peaks[-1] + rules.low_pass - 1
        if trigger + max(rules.tail, half) <= last < len(once) - half:
            return _charge(once, baseline, last - half, last + half)
    return np.nan


@kernel
def _find_pulse(first: Array, second: Array, baseline: float, samples: int, rules: _Rules) -> int:
    """Return the sample from which to look for the trigger, which passes over noise long before the pulse."""
    width, richest = rules.stretch, -np.inf
    starts = range(rules.baseline, samples - width, STRIDE)
    for start in starts:
        richest = max(richest, first[start + width] - first[start] + second[start + width] - second[start])
    enough = baseline * width + STRETCH_SHARE * (richest - baseline * width)
    for start in starts:
        if first[start + width] - first[start] + second[start + width] - second[start] >= enough:
            return start
    return rules.baseline


@kernel
def _find_trigger(once: Array, earliest: int, level: float, width: int) -> int:
    """Return the middle of the first running mean from `earliest` on that passes `level`, or the record's length."""
    behind, ahead, total = once[earliest:], once[earliest + width :], level * width
    for sample in range(len(ahead)):
        if ahead[sample] - behind[sample] > total:
            return earliest + sample + width // 2
    return len(once) - 1


@kernel
def _find_peaks(values: Array, level: float, peaks: Array) -> int:
    """Fill `peaks` as `scipy.signal.find_peaks(values, height=level)` would: a flat top counts once, at its middle."""
    before, inner, after = values[:-2], values[1:-1], values[2:]
    words = np.zeros(len(inner) // 8 + 1, np.uint64)
    tops = words.view(np.uint8)  # marked without a branch, and then searched eight at a time: twice as fast
    for sample in range(len(inner)):
        tops[sample] = (inner[sample] >= level) & (inner[sample] > before[sample]) & (inner[sample] >= after[sample])
    count = 0
    for word in range(len(words)):
        for first in range(8 * word, 8 * word + 8 if words[word] else 0):
            if tops[first]:
                last = first
                while last < len(inner) - 1 and after[last] == inner[first]:
                    last += 1
                if after[last] < inner[first]:
                    peaks[count] = (first + last) // 2 + 1
                    count += 1
    return count
