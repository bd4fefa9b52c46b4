"""From primaries to the pulses of triggered events."""

import math

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.light import LIGHT_SPEED
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import COSINES, OCTAVES, STEP, Apparatus
from gvdnn.simulation.primaries import Primaries
from gvdnn.simulation.spectra import draw, log_above


@kernel
def respond(p: Primaries, a: Apparatus, rng: Generator):
    n_channels = len(a.working)
    hits = [(0, 0.0, 0.0, True)][:0]
    pulses = hits[:0]
    tracks = [(0.0, 0.0, 0.0, 0.0)][:0]
    showers = tracks[:0]
    near = [0][:0]
    triggered, counts, times = near[:0], near[:0], [0.0][:0]
    asked = np.full(n_channels, -1)
    exposed = np.full(n_channels, -1)
    spans = np.zeros((n_channels, 2), np.int64)
    alive = np.zeros(n_channels, np.bool_)
    strings = np.empty_like(a.strings)
    for i in range(len(p.energy)):
        cos = p.cos_zenith[i]
        sin = max(math.sqrt(1 - cos * cos), 1e-9)
        tracks.clear()
        showers.clear()
        near.clear()
        pulses.clear()
        if p.cascade[i] > 0:
            showers.append((p.u[p.offsets[i]], p.v[p.offsets[i]], p.start[i], p.cascade[i]))
        for m in range(p.offsets[i], p.offsets[i + 1]):
            u, v, energy = p.u[m], p.v[m], p.muon_energy[m]
            half = math.sqrt(max((a.radius + a.reach) ** 2 - u * u, 0.0))
            top = a.half_height + a.reach
            z1, z2 = (-top - v * sin) / cos, (top - v * sin) / cos
            s = max((v * cos - half) / sin, min(z1, z2), p.start[i])
            end = min((v * cos + half) / sin, max(z1, z2))
            critical = a.ionisation / a.radiation
            energy = (energy + critical) * math.exp(-a.radiation * (s - p.start[i])) - critical
            if energy <= 0 or s >= end:
                continue
            first = s
            log_rate = log_above(a.showers, a.min_shower / energy)
            free_path = math.exp(-log_rate)
            while True:
                step = free_path * rng.standard_exponential()
                left = min(energy / a.ionisation, end - s)
                if not step < left:
                    s += left
                    break
                s += step
                energy -= a.ionisation * step
                loss = energy * draw(a.showers, log_rate, rng)
                if loss > a.min_shower:
                    showers.append((u, v, s, loss))
                    energy -= loss
            tracks.append((u, v, first, s))
        if not tracks and not showers:
            continue
        ca, sa = math.cos(p.azimuth[i]), math.sin(p.azimuth[i])
        for k in range(len(strings)):
            strings[k, 0] = a.strings[k, 1] * ca - a.strings[k, 0] * sa
            strings[k, 1] = a.strings[k, 0] * ca + a.strings[k, 1] * sa
        crowd = max(len(tracks), 1)
        for j in range(len(tracks) + len(showers)):
            is_track = j < len(tracks)
            u, v, s, size = tracks[j] if is_track else showers[j - len(tracks)]
            if is_track:
                radius = a.track_range[min(math.ceil(math.log2(crowd)), OCTAVES - 1)]
            else:
                radius = a.shower_range[min(max(math.ceil(math.log2(size * crowd)), 0), OCTAVES - 1)]
            for k in range(len(strings)):
                room = radius**2 - (strings[k, 0] - u) ** 2
                if not is_track:
                    room -= (strings[k, 1] - (s * sin - v * cos)) ** 2
                if room <= 0:
                    continue
                if is_track:
                    z, half = (v + strings[k, 1] * cos) / sin, math.sqrt(room) / sin
                else:
                    z, half = v * sin + s * cos, math.sqrt(room)
                lo = math.ceil(max((z - half + a.half_height) / a.spacing, 0))
                hi = math.floor(min((z + half + a.half_height) / a.spacing, a.storeys - 1))
                for channel in range(k * a.storeys + lo, k * a.storeys + hi + 1):
                    if asked[channel] != i:
                        asked[channel] = i
                        near.append(channel)
        if not near:
            continue
        dead = rng.uniform(a.dead_share[0], a.dead_share[1])
        fired = False
        everything = False
        j = 0
        while j < len(near):
            channel = near[j]
            j += 1
            exposed[channel] = i
            alive[channel] = a.working[channel] and rng.random() >= dead
            begin = len(pulses)
            if alive[channel]:
                k, storey = divmod(channel, a.storeys)
                z = storey * a.spacing - a.half_height
                mu, mv, ms = strings[k, 0], z * sin - strings[k, 1] * cos, z * cos + strings[k, 1] * sin
                budget = rng.standard_exponential()
                c0, c1, c2, c3 = a.acceptance
                for u, v, first, last in tracks:
                    rho = math.sqrt((mu - u) ** 2 + (mv - v) ** 2) + 1e-9
                    path = rho / a.sin_cherenkov
                    s = ms - path * a.cos_cherenkov
                    if rho < a.reach and first <= s <= last:
                        c = -((mv - v) * sin / path + a.cos_cherenkov * cos)
                        budget -= (
                            a.track_light[int(rho / STEP)] / max(rho, 0.2) * max(c0 + c * (c1 + c * (c2 + c * c3)), 0)
                        )
                        if budget < 0:
                            pulses.append(
                                (channel, (s + path * a.group_index) / LIGHT_SPEED, 1.0 + rng.poisson(-budget), True)
                            )
                            budget = rng.standard_exponential()
                for u, v, s, energy in showers:
                    r2 = (mu - u) ** 2 + (mv - v) ** 2 + (ms - s) ** 2
                    if r2 < a.reach**2:
                        path = math.sqrt(r2) + 1e-9
                        c = -((mv - v) * sin + (ms - s) * cos) / path
                        profile = a.shower_profile[int(((ms - s) / path + 1) * (COSINES / 2) + 0.5)]
                        budget -= (
                            energy
                            * a.shower_light[int(path / STEP)]
                            * profile
                            * max(c0 + c * (c1 + c * (c2 + c * c3)), 0)
                        )
                        if budget < 0:
                            pulses.append(
                                (channel, (s + path * a.group_index) / LIGHT_SPEED, 1.0 + rng.poisson(-budget), True)
                            )
                            budget = rng.standard_exponential()
                if len(pulses) > begin:
                    for n in range(begin, len(pulses)):
                        _, t, q, _ = pulses[n]
                        q = max(q + a.charge_spread * math.sqrt(q) * rng.standard_normal(), 0.1)
                        pulses[n] = (channel, t + a.time_jitter * rng.standard_normal(), q, True)
                    _integrate(pulses, begin, a.integration, a.saturation)
                    for n in range(begin, len(pulses)):
                        if pulses[n][2] >= a.high:
                            for other in (channel - 1, channel + 1):
                                if 0 <= other < n_channels and asked[other] != i:
                                    asked[other] = i
                                    near.append(other)
                            fired = True
            spans[channel, 0], spans[channel, 1] = begin, len(pulses)
            if j == len(near) and fired and not everything and _trigger_time(pulses, a) < math.inf:
                everything = True
                for other in range(n_channels):
                    if asked[other] != i:
                        near.append(other)
        if not everything:
            continue
        t0 = _trigger_time(pulses, a)
        before = len(hits)
        _read_out(pulses, spans, alive, t0, a, rng, hits)
        triggered.append(i)
        counts.append(len(hits) - before)
        times.append(t0)
    return np.array(triggered), np.array(times), np.array(counts), _as_array(hits)


@kernel
def _as_array(hits):
    out = np.empty((4, len(hits)))
    for n, (channel, t, q, signal) in enumerate(hits):
        out[0, n], out[1, n], out[2, n], out[3, n] = channel, t, q, signal
    return out


@kernel
def noise_triggers(n, a, rng):
    hits = [(0, 0.0, 0.0, True)][:0]
    counts = np.zeros(n, np.int64)
    chance = np.cumsum(a.paired * a.noise * np.roll(a.noise, -1))
    for i in range(n):
        dead = rng.uniform(a.dead_share[0], a.dead_share[1])
        alive = a.working & (rng.random(len(a.working)) >= dead)
        lower = np.searchsorted(chance, rng.random() * chance[-1], side="right")
        alive[lower : lower + 2] = True
        high = draw(a.noise_charges, log_above(a.noise_charges, a.high), rng)
        low = draw(a.noise_charges, log_above(a.noise_charges, a.low), rng)
        q = (high, low) if rng.random() < 0.5 else (low, high)
        dt = rng.uniform(-a.coincidence, a.coincidence)
        pulses = [(lower, min(dt, 0.0), q[0], False), (lower + 1, min(-dt, 0.0), q[1], False)]
        spans = np.zeros((len(alive), 2), np.int64)
        spans[lower, 1] = spans[lower + 1, 0] = 1
        spans[lower + 1, 1] = 2
        before = len(hits)
        _read_out(pulses, spans, alive, 0.0, a, rng, hits)
        counts[i] = len(hits) - before
    return counts, _as_array(hits)


@kernel
def _read_out(pulses, spans, alive, t0, a, rng, hits):
    budget = rng.standard_exponential()
    for channel in range(len(alive)):
        if alive[channel]:
            begin = len(hits)
            for n in range(spans[channel, 0], spans[channel, 1]):
                _, t, q, signal = pulses[n]
                if abs(t - t0) <= a.window / 2:
                    hits.append((channel, t - t0, q, signal))
            budget -= a.noise[channel] * a.window
            while budget < 0:
                hits.append((channel, (rng.random() - 0.5) * a.window, draw(a.noise_charges, 0.0, rng), False))
                budget += rng.standard_exponential()
            if len(hits) > begin + 1:
                _integrate(hits, begin, a.integration, a.saturation)


@kernel
def _integrate(pulses, begin, integration, saturation):
    for n in range(begin + 1, len(pulses)):
        while n > begin and pulses[n][1] < pulses[n - 1][1]:
            pulses[n], pulses[n - 1] = pulses[n - 1], pulses[n]
            n -= 1
    kept = begin - 1
    for n in range(begin, len(pulses)):
        channel, t, q, signal = pulses[n]
        if kept >= begin and t - pulses[kept][1] < integration:
            t, q, signal = pulses[kept][1], q + pulses[kept][2], signal or pulses[kept][3]
        else:
            kept += 1
        pulses[kept] = (channel, t, min(q, saturation), signal)
    while len(pulses) > kept + 1:
        pulses.pop()


@kernel
def _trigger_time(pulses, a):
    time = math.inf
    for channel, t, q, _ in pulses:
        if q >= a.high:
            for other, t_other, q_other, _ in pulses:
                if (
                    abs(other - channel) == 1
                    and a.paired[min(channel, other)]
                    and q_other >= a.low
                    and abs(t - t_other) <= a.coincidence
                ):
                    time = min(time, max(t, t_other))
    return time
