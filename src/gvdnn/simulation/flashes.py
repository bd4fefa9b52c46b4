"""Point flashes of LEDs and lasers, in and near the cluster."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.light import LIGHT_SPEED
from gvdnn.events.table import Array, Events
from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.electronics import DEAD, PULSE, add_light, first_trigger, integrate, new_buffer, read_out
from gvdnn.simulation.kernels import Records, poisson, with_room
from gvdnn.simulation.optics import STEPS_PER_METRE, acceptance
from gvdnn.simulation.recorded import Triggers, at_rate, recorded, until_triggered
from gvdnn.simulation.settings import Flashes

FLASH = np.dtype(
    [
        ("place", "f8", 3),  # m
        ("axis", "f8", 3),  # a unit vector
        ("focus", "f8"),  # a beam falls off as exp(focus * (cos - 1)) round its axis; near 0 it is isotropic
        ("energy", "f8"),  # GeV of shower that give as much light
        ("trigger_time", "f8"),  # ns after the flash
    ]
)
ISOTROPIC = 1e-6  # the focus of a flash without a beam
STRAY_LIGHT = 0.02  # the share of a beam that scatters into all directions
FROM_MODULE = 0.5  # m between a module's centre and its LED


class PointFlashes:
    def __init__(self, flashes: Flashes, apparatus: Apparatus) -> None:
        self._flashes, self._apparatus = flashes, apparatus

    def __call__(self, size: int, rng: Generator) -> Events:
        events, _ = until_triggered("flash", size, partial(self._attempt, rng), rng)
        return at_rate(events, self._flashes.per_day / 86_400)

    def _attempt(self, rng: Generator, n: int) -> Triggers:
        flashes = self._draw(n, rng)
        counts, pulses = _respond(flashes, self._apparatus, rng)
        events, flashes = recorded(counts[counts > 0], pulses, self._apparatus.cluster), flashes[counts > 0]
        hits = events.hits
        distance = np.linalg.norm(np.column_stack([hits.x, hits.y, hits.z]) - events.per_hit(flashes["place"]), axis=1)
        arrival = distance * self._apparatus.optics.group_index / LIGHT_SPEED - events.per_hit(flashes["trigger_time"])
        events = events.with_hits(t_res=(hits.t - arrival).astype(np.float32), distance=distance.astype(np.float32))
        return Triggers(events.with_rows(energy=flashes["energy"].astype(np.float32)), n + len(pulses))

    def _draw(self, n: int, rng: Generator) -> Records:
        settings, cluster, flashes = self._flashes, self._apparatus.cluster, np.zeros(n, FLASH)
        radius, bearing = (cluster.radius + settings.margin) * np.sqrt(rng.random(n)), rng.uniform(0, 2 * np.pi, n)
        height = (cluster.half_height + settings.margin) * rng.uniform(-1, 1, n)
        anywhere = np.column_stack([radius * np.cos(bearing), radius * np.sin(bearing), height])
        on_module = rng.choice(cluster.positions.T, n) + FROM_MODULE * _directions(n, rng)
        flashes["place"] = np.where(rng.random((n, 1)) < settings.module_share, on_module, anywhere)
        flashes["axis"] = _directions(n, rng)
        half_width = np.radians(rng.uniform(*settings.beam_width, n)) / 2
        beam = math.log(2) / (1 - np.cos(half_width))
        flashes["focus"] = np.where(rng.random(n) < settings.beam_share, beam, ISOTROPIC)
        flashes["energy"] = np.exp(np.interp(rng.random(n), (0, 1), np.log(settings.energy)))
        return flashes


def _directions(n: int, rng: Generator) -> Array:
    vectors = rng.standard_normal((n, 3))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


@kernel
def _respond(flashes: Records, apparatus: Apparatus, rng: Generator) -> tuple[Array, Records]:
    """Return each flash's number of hits, which is 0 without a trigger, and the hits."""
    electronics, optics, positions = apparatus.electronics, apparatus.optics, apparatus.cluster.positions
    buffer, (least, most) = new_buffer(electronics, 1, 1.0), electronics.dead_share
    hits, n_hits, counts = np.empty(0, PULSE), 0, np.zeros(len(flashes), np.int64)
    for number, flash in enumerate(flashes):
        dead_share, (x, y, z), (east, north, up) = rng.uniform(least, most), flash.place, flash.axis
        on_axis = (1 - STRAY_LIGHT) * 2 * flash.focus / -math.expm1(-2 * flash.focus)  # the beam's mean is then 1
        for channel in range(len(buffer.counts)):
            buffer.counts[channel] = 0 if electronics.working[channel] and rng.random() >= dead_share else DEAD
            dx, dy, dz = positions[0, channel] - x, positions[1, channel] - y, positions[2, channel] - z
            path = math.sqrt(dx * dx + dy * dy + dz * dz + 1e-12)
            if buffer.counts[channel] == DEAD or path >= optics.reach:
                continue
            beam = STRAY_LIGHT + on_axis * math.exp(flash.focus * ((dx * east + dy * north + dz * up) / path - 1))
            mean = flash.energy * optics.shower[int(path * STEPS_PER_METRE)] * beam * acceptance(-dz / path, optics)
            count = poisson(mean, rng)
            if count > 0:
                add_light(buffer, channel, path * optics.group_index / LIGHT_SPEED, count, electronics, rng)
                integrate(buffer, channel, electronics.integration, electronics)
        flash.trigger_time = first_trigger(buffer, electronics)
        if flash.trigger_time < math.inf:
            hits = with_room(hits, n_hits, buffer.pulses.size)
            counts[number] = read_out(buffer, flash.trigger_time, 1.0, electronics, rng, hits[n_hits:])
            n_hits += counts[number]
    return counts, hits[:n_hits]
