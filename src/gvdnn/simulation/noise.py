"""Windows in which noise alone triggered.

Given a pair of pulses that triggers, the rest of a Poisson process is as ever. So the pair is drawn, and noise added.
"""

import math

import numpy as np
from numpy.random import Generator

from gvdnn.core.errors import UserError
from gvdnn.events.jit import kernel
from gvdnn.events.table import Array, Events
from gvdnn.simulation.apparatus import Apparatus, Electronics
from gvdnn.simulation.electronics import DEAD, PULSE, add_pulse, new_buffer, read_out
from gvdnn.simulation.kernels import Records, with_room
from gvdnn.simulation.recorded import at_rate, recorded
from gvdnn.simulation.settings import Noise
from gvdnn.simulation.spectra import log_above, value_at

SIGMAS = 5.0  # the factor on the noise goes no further from its median, so that a buffer can hold the pulses


class NoiseTriggers:
    """The hits of its events have a column `pair`, which marks the two that triggered."""

    def __init__(self, noise: Noise, apparatus: Apparatus) -> None:
        electronics, self._noise, self._apparatus = apparatus.electronics, noise, apparatus
        if not electronics.noise_can_trigger():
            raise UserError(
                "noise alone never triggers this detector; for pseudo-data, set simulation.exp.noise_share=0"
            )
        high, low = (math.exp(log_above(electronics.noise_charges, q)) for q in (electronics.high, electronics.low))
        self._pairs = np.cumsum(electronics.paired[:-1] * electronics.noise[:-1] * electronics.noise[1:])
        least, most = np.subtract(1, electronics.dead_share)
        both_alive = (least**2 + least * most + most**2) / 3
        mean_square = noise.scale**2 * math.exp(2 * noise.spread**2)
        per_ns = self._pairs[-1] * (2 * high * low - high**2) * 2 * electronics.coincidence * both_alive * mean_square
        self._rate = 1e9 * per_ns

    def __call__(self, size: int, rng: Generator) -> Events:
        # Triggers come as the square of the noise, which moves a log-normal factor up by two of its variances.
        spread = self._noise.spread
        factors = self._noise.scale * np.exp(spread * (2 * spread + rng.standard_normal(size).clip(-SIGMAS, SIGMAS)))
        counts, pulses = _windows(factors, self._pairs, self._apparatus.electronics, rng)
        events = at_rate(recorded(counts, pulses, self._apparatus.cluster), self._rate)
        return events.with_hits(pair=events.hits.signal, signal=np.zeros(len(pulses), bool))


@kernel
def _windows(factors: Array, pairs: Array, electronics: Electronics, rng: Generator) -> tuple[Array, Records]:
    """Return each window's number of pulses, and the pulses. Here `signal` marks the pair."""
    charges, (least_dead, most_dead) = electronics.noise_charges, electronics.dead_share
    above_high, above_low = log_above(charges, electronics.high), log_above(charges, electronics.low)
    buffer = new_buffer(electronics, 1, factors.max())
    hits, n_hits, counts = np.empty(0, PULSE), 0, np.zeros(len(factors), np.int64)
    for event, factor in enumerate(factors):
        # The triggers of a period go as the square of its live share.
        live_share = rng.uniform((1 - most_dead) ** 3, (1 - least_dead) ** 3) ** (1 / 3)
        for channel in range(len(buffer.counts)):
            buffer.counts[channel] = 0 if rng.random() < live_share * electronics.working[channel] else DEAD
        lower = np.sum(pairs <= rng.random() * pairs[-1])
        buffer.counts[lower : lower + 2] = 0
        side, lag = int(rng.random() < 0.5), electronics.coincidence * rng.uniform(-1, 1)
        high = max(value_at(charges, above_high - rng.standard_exponential()), electronics.high)  # despite rounding
        low = max(value_at(charges, above_low - rng.standard_exponential()), electronics.low)
        add_pulse(buffer, lower + side, 0.0, high, True)
        add_pulse(buffer, lower + 1 - side, lag, low, True)
        hits = with_room(hits, n_hits, buffer.pulses.size)
        counts[event] = read_out(buffer, max(lag, 0.0), factor, electronics, rng, hits[n_hits:])
        n_hits += counts[event]
    return counts, hits[:n_hits]
