"""Pulses, noise and the trigger, on the modules of one event."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Electronics
from gvdnn.simulation.kernels import Records, inlined
from gvdnn.simulation.spectra import value_at

PULSE = np.dtype([("t", "f8"), ("q", "f8"), ("channel", "i4"), ("signal", "?")], align=True)
UNASKED, DEAD = -2, -1
MIN_CHARGE = 0.1  # p.e.


class PulseBuffer(NamedTuple):
    counts: Array  # by channel: its number of pulses, or UNASKED, or DEAD
    pulses: Records  # (slots, channels) of PULSE, each channel's in time order


@kernel
def new_buffer(electronics: Electronics, most_sources: int, noise_factor: float) -> PulseBuffer:
    most_noise = (
        int(10 * noise_factor * electronics.noise.max() * electronics.window) + 50
    )  # beyond any Poisson's reach
    n_channels = len(electronics.noise)
    return PulseBuffer(np.full(n_channels, UNASKED, np.int32), np.empty((most_sources + most_noise, n_channels), PULSE))


@inlined
def add_pulse(buffer: PulseBuffer, channel: int, t: float, q: float, signal: bool) -> None:
    slot = buffer.counts[channel]
    buffer.counts[channel] += 1
    while slot and buffer.pulses[slot - 1, channel].t > t:
        buffer.pulses[slot, channel] = buffer.pulses[slot - 1, channel]
        slot -= 1
    pulse = buffer.pulses[slot, channel]
    pulse.t, pulse.q, pulse.channel, pulse.signal = t, q, channel, signal


@inlined
def add_light(
    buffer: PulseBuffer, channel: int, t: float, count: float, electronics: Electronics, rng: Generator
) -> None:
    """Add `count` photoelectrons that arrive together, as the module measures them."""
    q = max(count + electronics.charge_spread * math.sqrt(count) * rng.standard_normal(), MIN_CHARGE)
    add_pulse(buffer, channel, t + electronics.time_jitter * rng.standard_normal(), q, True)


@inlined
def integrate(buffer: PulseBuffer, channel: int, width: float, electronics: Electronics) -> None:
    """Add each pulse to one that began less than `width` ns before it, up to the saturation."""
    kept = 0
    for slot in range(buffer.counts[channel]):
        pulse, last = buffer.pulses[slot, channel], buffer.pulses[max(kept - 1, 0), channel]
        if kept and pulse.t - last.t < width:
            last.q, last.signal = min(last.q + pulse.q, electronics.saturation), last.signal or pulse.signal
        else:
            pulse.q = min(pulse.q, electronics.saturation)
            buffer.pulses[kept, channel] = pulse
            kept += 1
    buffer.counts[channel] = kept


@inlined
def trigger_time(buffer: PulseBuffer, channel: int, electronics: Electronics) -> float:
    """Return when `channel` and the next one first complete a trigger, or infinity if they never do."""
    time = math.inf
    if electronics.paired[channel]:
        for i in range(buffer.counts[channel]):
            for j in range(buffer.counts[channel + 1]):
                one, other = buffer.pulses[i, channel], buffer.pulses[j, channel + 1]
                bright = max(one.q, other.q) >= electronics.high and min(one.q, other.q) >= electronics.low
                if bright and abs(one.t - other.t) <= electronics.coincidence:
                    time = min(time, max(one.t, other.t))
    return time


@inlined
def first_trigger(buffer: PulseBuffer, electronics: Electronics) -> float:
    time = math.inf
    for channel in range(len(buffer.counts)):
        time = min(time, trigger_time(buffer, channel, electronics))
    return time


@inlined
def read_out(
    buffer: PulseBuffer, trigger: float, noise_factor: float, electronics: Electronics, rng: Generator, hits: Records
) -> int:
    """Add noise to the window round the time `trigger`, write its pulses to `hits`, and return their number.

    Their times count from the trigger. `hits` must have room for `buffer.pulses.size`.
    """
    n, width = 0, max(electronics.integration, electronics.merging)
    wait = rng.standard_exponential()  # one Poisson process runs through all modules, so a quiet one costs no draw
    for channel in range(len(buffer.counts)):
        if buffer.counts[channel] == DEAD:
            continue
        wait -= noise_factor * electronics.noise[channel] * electronics.window
        while wait < 0:
            q = value_at(electronics.noise_charges, -rng.standard_exponential())
            add_pulse(buffer, channel, trigger + (rng.random() - 0.5) * electronics.window, q, False)
            wait += rng.standard_exponential()
        integrate(buffer, channel, width, electronics)
        for slot in range(buffer.counts[channel]):
            if abs(buffer.pulses[slot, channel].t - trigger) <= electronics.window / 2:
                hits[n] = buffer.pulses[slot, channel]
                hits[n].t -= trigger
                n += 1
    return n
