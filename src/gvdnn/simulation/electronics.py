"""Pulses, noise and the trigger, on the modules of one event."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Electronics
from gvdnn.simulation.lean import Records, lean, with_room
from gvdnn.simulation.spectra import log_above, value_at

PULSE = np.dtype([("t", "f8"), ("q", "f8"), ("channel", "i4"), ("signal", "?")], align=True)
UNASKED, DEAD = -2, -1
MIN_CHARGE = 0.1  # p.e.


class Board(NamedTuple):
    counts: Array  # by channel: its number of pulses, or UNASKED, or DEAD
    pulses: Records  # (slots, channels) of PULSE, each channel's in time order


@kernel
def new_board(electronics: Electronics, most_sources: int) -> Board:
    most_noise = int(10 * electronics.noise.max() * electronics.window) + 50  # beyond any Poisson's reach
    n_channels = len(electronics.noise)
    return Board(np.full(n_channels, UNASKED, np.int32), np.empty((most_sources + most_noise, n_channels), PULSE))


@lean
def add_pulse(board: Board, channel: int, t: float, q: float, signal: bool) -> None:
    slot = board.counts[channel]
    board.counts[channel] += 1
    while slot and board.pulses[slot - 1, channel].t > t:
        board.pulses[slot, channel] = board.pulses[slot - 1, channel]
        slot -= 1
    pulse = board.pulses[slot, channel]
    pulse.t, pulse.q, pulse.channel, pulse.signal = t, q, channel, signal


@lean
def add_light(board: Board, channel: int, t: float, count: float, electronics: Electronics, rng: Generator) -> None:
    """`count` photoelectrons that arrive together, as the module measures them."""
    q = max(count + electronics.charge_spread * math.sqrt(count) * rng.standard_normal(), MIN_CHARGE)
    add_pulse(board, channel, t + electronics.time_jitter * rng.standard_normal(), q, True)


@lean
def integrate(board: Board, channel: int, electronics: Electronics) -> None:
    """Add each pulse to an earlier one that is still being summed, up to the saturation."""
    kept = 0
    for slot in range(board.counts[channel]):
        pulse, last = board.pulses[slot, channel], board.pulses[max(kept - 1, 0), channel]
        if kept and pulse.t - last.t < electronics.integration:
            last.q, last.signal = min(last.q + pulse.q, electronics.saturation), last.signal or pulse.signal
        else:
            pulse.q = min(pulse.q, electronics.saturation)
            board.pulses[kept, channel] = pulse
            kept += 1
    board.counts[channel] = kept


@lean
def trigger_time(board: Board, channel: int, electronics: Electronics) -> float:
    """When `channel` and the next one first complete a trigger. Infinite if they never do."""
    time = math.inf
    if electronics.paired[channel]:
        for i in range(board.counts[channel]):
            for j in range(board.counts[channel + 1]):
                one, other = board.pulses[i, channel], board.pulses[j, channel + 1]
                bright = max(one.q, other.q) >= electronics.high and min(one.q, other.q) >= electronics.low
                if bright and abs(one.t - other.t) <= electronics.coincidence:
                    time = min(time, max(one.t, other.t))
    return time


@lean
def read_out(board: Board, electronics: Electronics, rng: Generator, hits: Records) -> int:
    """Add noise to the window round the first trigger, write its pulses to `hits`, and return their number.

    `hits` must have room for `board.pulses.size`.
    """
    trigger, n = math.inf, 0
    for channel in range(len(board.counts)):
        trigger = min(trigger, trigger_time(board, channel, electronics))
    wait = rng.standard_exponential()  # one Poisson process runs through all modules, so a quiet one costs no draw
    for channel in range(len(board.counts)):
        if board.counts[channel] == DEAD:
            continue
        wait -= electronics.noise[channel] * electronics.window
        while wait < 0:
            q = value_at(electronics.noise_charges, -rng.standard_exponential())
            add_pulse(board, channel, trigger + (rng.random() - 0.5) * electronics.window, q, False)
            wait += rng.standard_exponential()
        integrate(board, channel, electronics)
        for slot in range(board.counts[channel]):
            if abs(board.pulses[slot, channel].t - trigger) <= electronics.window / 2:
                hits[n] = board.pulses[slot, channel]
                n += 1
    return n


@kernel
def trigger_on_noise(n_events: int, electronics: Electronics, rng: Generator) -> tuple[Array, Records]:
    """Windows in which noise alone triggered: how many hits each has, and the hits.

    Given a pair that triggers, the rest of a Poisson process is as ever. So the pair is drawn, and noise added.
    Here `signal` marks that pair.
    """
    charges, noise, (least_dead, most_dead) = electronics.noise_charges, electronics.noise, electronics.dead_share
    above_high, above_low = log_above(charges, electronics.high), log_above(charges, electronics.low)
    pairs = np.cumsum(electronics.paired[:-1] * noise[:-1] * noise[1:])
    board, hits, n_hits, counts = new_board(electronics, 1), np.empty(0, PULSE), 0, np.zeros(n_events, np.int64)
    for event in range(n_events):
        # The triggers of a period go as the square of its live share.
        live_share = rng.uniform((1 - most_dead) ** 3, (1 - least_dead) ** 3) ** (1 / 3)
        for channel in range(len(noise)):
            board.counts[channel] = 0 if rng.random() < live_share * electronics.working[channel] else DEAD
        lower = np.sum(pairs <= rng.random() * pairs[-1])
        board.counts[lower : lower + 2] = 0
        side, lag = int(rng.random() < 0.5), electronics.coincidence * rng.uniform(-1, 1)
        high = max(value_at(charges, above_high - rng.standard_exponential()), electronics.high)  # despite rounding
        low = max(value_at(charges, above_low - rng.standard_exponential()), electronics.low)
        add_pulse(board, lower + side, 0.0, high, True)
        add_pulse(board, lower + 1 - side, lag, low, True)
        hits = with_room(hits, n_hits, board.pulses.size)
        counts[event] = read_out(board, electronics, rng, hits[n_hits:])
        n_hits += counts[event]
    return counts, hits[:n_hits]
