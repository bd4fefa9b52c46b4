"""The paper's 15 features, event by event in plain SciPy: what the kernel is tested and timed against."""

import numpy as np
from scipy.signal import find_peaks

CAPS = (50, 100, 200, 300, 400, 500, 600, 700, 800)


def features(traces, digitizer, settings):
    """Return them for (2, samples) counts, with equal gains and trigger=first, or None without a trigger."""
    span, period = digitizer.span, 1 / digitizer.sampling
    quiet, mean, width = span(settings.baseline), span(settings.trigger_mean), span(settings.low_pass)
    counts = digitizer.sign * traces.astype(float)
    baselines = counts[:, :quiet].mean(axis=1, keepdims=True)
    pulses = (counts - baselines) * digitizer.millivolts
    # Whole-number taps keep equal sums equal, so that flat tops are not left to rounding.
    taps = np.convolve(np.ones(width), np.ones(width))
    filtered = np.array([np.convolve(trace, taps, "valid") for trace in counts])

    def peaks_of(values, baseline):
        smooth = (values / width**2 - baseline) * digitizer.millivolts
        places, found = find_peaks(smooth, height=settings.peak_level)
        return places + width - 1, found["peak_heights"]

    found, triggers, areas = {}, [], [0.0, 0.0]
    for pmt in (0, 1):
        above = np.convolve(pulses[pmt, quiet:], np.ones(mean) / mean, "valid") > settings.trigger_level + 1e-9
        found[f"rms{pmt}"], found[f"n{pmt}"] = pulses[pmt, :quiet].std(), 0
        if above.any():
            triggers.append(quiet + above.argmax() + mean // 2)
            areas[pmt] = pulses[pmt, triggers[-1] :].sum()
            found[f"n{pmt}"] = len(peaks_of(filtered[pmt], baselines[pmt])[0])
    if not triggers:
        return None
    start = min(triggers)
    total = pulses.sum(axis=0)[start:]
    places, heights = peaks_of(filtered.sum(axis=0), baselines.sum())
    after = places >= start
    if not after.any():
        return None
    return found | {
        "t0": start * period,
        "P1": total[span(100) : span(600)].sum() / total[: span(600)].sum(),
        "P2": total[: span(50)].sum() / total[: span(600)].sum(),
        "mu_p": np.average(places[after] - start, weights=heights[after]) * period,
        **{f"CAP{time}": total[: span(time)].sum() / total.sum() for time in CAPS},
        "Asynphe": (areas[0] - areas[1]) / sum(areas),
    }
