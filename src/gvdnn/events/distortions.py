"""The ways in which measured events differ from Monte Carlo, each of which can be applied to labelled events."""

from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field
from scipy.special import ndtri

from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings, Share
from gvdnn.events.keys import key_of
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Array, Columns, Events

REPEAT_DELAY = (20.0, 60.0)  # ns: the least, and the mean beyond that
AFTERPULSE_DELAY = (300.0, 2500.0)  # ns: ions drift back through the tube
AFTERPULSE_CHARGE = 3.0  # p.e., the mean
MAX_DELAY_DISTANCE = 150.0  # m; no light comes from further, whatever the distance to the track


class Distortions(Settings):
    """The strength of each distortion. `conf/simulation/default.yaml` says what each means."""

    noise_scale: float = Field(ge=0, le=20)
    noise_spread: float = Field(ge=0, le=0.5)
    light_yield: float = Field(gt=0, le=1000)
    scattering_delay_ns_per_m: float = Field(ge=0, le=1000)
    repeated_pulses: Share
    dead_share: Share
    efficiency_spread: Share
    afterpulses: Share
    charge_scale: float = Field(gt=0, le=1000)
    time_smear_ns: float = Field(ge=0, le=1e5)
    tilt_degrees: float = Field(ge=0, le=10)

    @classmethod
    def only(cls, **strengths: float) -> Self:
        """Return the named distortions, and no other."""
        return cls.parse({name: effect.neutral for name, effect in EFFECTS.items()} | strengths)

    @classmethod
    def within_limits(cls, strengths: dict[str, float]) -> dict[str, float]:
        limits = cls.model_json_schema()["properties"]
        return {name: float(np.clip(value, 0, limits[name]["maximum"])) for name, value in strengths.items()}

    def apply(self, events: Events, seed: int, detector_seed: int | None = 0) -> Events:
        """Distort prepared events and prepare them again. They keep their keys, and the trigger is not asked again.

        A hit's random numbers depend on `seed`, its event's key and its `index` alone. So chunking does not matter,
        and the result changes smoothly with a strength, as a fit needs. `detector_seed` decides what is the same in
        all events: the strings' leanings, and the weak and the dead modules. With None, each event has its own.
        Added hits get a negative `index`.
        """
        for name, columns in lacking(self._in_use(), events).items():
            source = f"{events.rows.source[0]}: " if "source" in events.rows and len(events) else ""
            raise UserError(f"{source}the distortion {name} needs hits with {' and '.join(columns)}")
        for name in self._in_use():
            random = HashedRandom(events, name, seed, detector_seed)
            events = EFFECTS[name].function(events, getattr(self, name), random)
        return prepare(events)

    def _in_use(self) -> list[str]:
        return [name for name, effect in EFFECTS.items() if getattr(self, name) != effect.neutral]


def lacking(names: Iterable[str], events: Events) -> dict[str, list[str]]:
    """Return those of the named distortions that `events` cannot take, each with the hit columns that it misses."""
    missing = {name: [need for need in EFFECTS[name].needs if need not in events.hits] for name in names}
    return {name: columns for name, columns in missing.items() if columns}


class HashedRandom:
    """Uniform numbers in (0, 1) for one distortion, hashed from what they belong to."""

    def __init__(self, events: Events, effect: str, seed: int, detector_seed: int | None) -> None:
        self._events = key_of(events.rows.key ^ _salt(effect, seed))
        self._hits = events.per_hit(self._events) + events.hits.index.astype(np.uint64)
        self._detector = events.per_hit(key_of(self._events)) if detector_seed is None else _salt(effect, detector_seed)

    def per_event(self) -> Array:
        return _uniform(self._events)

    def per_hit(self, throw: int, which: Array | slice = slice(None)) -> Array:
        """Return a number for each hit. Each `throw` gives other numbers."""
        return _uniform(self._hits[which] ^ _salt(throw))

    def per_part(self, parts: Array) -> Array:
        """Return for each hit a number that its module or string decides."""
        return _uniform(parts.astype(np.uint64) ^ self._detector)


def _salt(*words: object) -> Array:
    return np.frombuffer(sha256(" ".join(map(str, words)).encode()).digest(), "<u8", count=1)


def _uniform(keys: Array) -> Array:
    return ((key_of(keys) >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52


def _smear_times(events: Events, sigma: float, random: HashedRandom) -> Events:
    return _delay(events, sigma * ndtri(random.per_hit(0)))


def _scatter(events: Events, ns_per_m: float, random: HashedRandom) -> Events:
    hits = events.hits
    lit = np.flatnonzero(hits.signal & np.isfinite(hits.distance))
    delay = np.zeros(len(hits.t))
    delay[lit] = -ns_per_m * np.minimum(hits.distance[lit], MAX_DELAY_DISTANCE) * np.log(random.per_hit(0, lit))
    return _delay(events, delay)


def _scale_charge(events: Events, factor: float, random: HashedRandom) -> Events:
    return events.with_hits(q=events.hits.q * factor)


def _scale_light(events: Events, factor: float, random: HashedRandom) -> Events:
    return events.with_hits(q=np.where(events.hits.signal, events.hits.q * factor, events.hits.q))


def _scale_noise(events: Events, factor: float | Array, random: HashedRandom) -> Events:
    """Less noise drops noise hits. More copies them to other times within their event's span."""
    hits, chance = events.hits, random.per_hit(0)
    kept = hits.signal | (chance < factor)
    first, last = _span(events)
    copies = []
    for copy in range(1, int(np.ceil(np.max(factor, initial=0)))):
        parents = np.flatnonzero(~hits.signal & (chance < factor - copy))
        delay = first[parents] + (last - first)[parents] * random.per_hit(copy, parents) - hits.t[parents]
        copies.append((parents, _delayed_copies(hits, parents, delay, hits.q[parents], False, random, copy)))
    return _rebuilt(events, np.flatnonzero(kept), copies)


def _vary_noise(events: Events, spread: float, random: HashedRandom) -> Events:
    """The lake's glow comes and goes: each event's noise is scaled by a log-normal factor with a median of 1."""
    return _scale_noise(events, events.per_hit(np.exp(spread * ndtri(random.per_event()))), random)


def _repeat_pulses(events: Events, chance: float, random: HashedRandom) -> Events:
    """Add late light, which the pulse finder sees as a second pulse of about one photoelectron."""
    parents = np.flatnonzero(events.hits.signal & (random.per_hit(0) < chance))
    delay = REPEAT_DELAY[0] - REPEAT_DELAY[1] * np.log(random.per_hit(1, parents))
    return _add_hits(events, parents, delay, 0.4 + 1.2 * random.per_hit(2, parents), True, random)


def _add_afterpulses(events: Events, chance: float, random: HashedRandom) -> Events:
    """Add at most one afterpulse to a hit. Those after the event's last hit are taken to be outside the window."""
    parents = np.flatnonzero(random.per_hit(0) < -np.expm1(-chance * events.hits.q))
    delay = np.interp(random.per_hit(1, parents), (0, 1), AFTERPULSE_DELAY)
    q = 1 - (AFTERPULSE_CHARGE - 1) * np.log(random.per_hit(2, parents))
    seen = events.hits.t[parents] + delay < _span(events)[1][parents]
    return _add_hits(events, parents[seen], delay[seen], q[seen], False, random)


def _tilt_strings(events: Events, degrees: float, random: HashedRandom) -> Events:
    """Each string turns about its middle. Positions move; times, `t_res` and `distance` do not."""
    hits = events.hits
    bearing = (2 * np.pi * random.per_part(hits.string)).astype(np.float32)
    shift = hits.z * np.float32(np.tan(np.radians(degrees)))
    return events.with_hits(x=hits.x + shift * np.cos(bearing), y=hits.y + shift * np.sin(bearing))


def _weaken_modules(events: Events, spread: float, random: HashedRandom) -> Events:
    """A hit of n photoelectrons vanishes if all n are lost, and otherwise keeps what is left on average."""
    hits = events.hits
    loss = np.minimum(spread * ndtri(0.5 + random.per_part(hits.channel) / 2), 0.99)
    all_lost = loss ** np.maximum(np.rint(hits.q), 1)
    return events.with_hits(q=hits.q * (1 - loss) / (1 - all_lost)).keep_hits(random.per_hit(0) > all_lost)


def _kill_modules(events: Events, share: float, random: HashedRandom) -> Events:
    return events.keep_hits(random.per_part(events.hits.channel) > share)


def _delay(events: Events, delay: Array) -> Events:
    return events.with_hits(**_delayed(events.hits, delay))


def _delayed(hits: Columns, delay: Array) -> dict[str, Array]:
    return {name: (column + delay).astype(column.dtype) for name, column in hits.only("t", "t_res").items()}


def _span(events: Events) -> tuple[Array, Array]:
    """Return for each hit the times of its event's first and last hit."""
    filled = events.n_hits > 0
    starts, counts = events.offsets[:-1][filled], events.n_hits[filled]
    first, last = (np.repeat(end.reduceat(events.hits.t, starts), counts) for end in (np.minimum, np.maximum))
    return first, last


def _add_hits(events: Events, parents: Array, delay: Array, q: Array, signal: bool, random: HashedRandom) -> Events:
    added = _delayed_copies(events.hits, parents, delay, q, signal, random, 0)
    return _rebuilt(events, np.arange(events.offsets[-1]), [(parents, added)])


def _delayed_copies(
    hits: Columns, parents: Array, delay: Array, q: Array, signal: bool, random: HashedRandom, copy: int
) -> Columns:
    """Return new hits on the modules of `parents`, `delay` after them."""
    new = hits.take(parents)
    index = (-1 - random.per_hit(-1 - copy, parents) * 2**30).astype(np.int32)
    return Columns(new | _delayed(new, delay), q=q.astype(np.float32), signal=np.full(len(q), signal), index=index)


def _rebuilt(events: Events, kept: Array, additions: list[tuple[Array, Columns]]) -> Events:
    """Return the events with the `kept` hits, and with each new hit in its parent's event."""
    places = np.concatenate([kept, *(parents for parents, _ in additions)])
    order = np.argsort(places, kind="stable")
    hits = Columns.concatenate([events.hits.take(kept), *(new for _, new in additions)]).take(order)
    return Events(np.searchsorted(places[order], events.offsets), hits, events.rows)


class Effect(NamedTuple):
    function: Callable[[Events, float, HashedRandom], Events]
    neutral: float  # the strength that changes nothing
    needs: tuple[str, ...]  # hit columns


EFFECTS = {  # in the order in which they act: water, modules, electronics, calibration
    "noise_scale": Effect(_scale_noise, 1.0, ("signal",)),
    "noise_spread": Effect(_vary_noise, 0.0, ("signal",)),
    "light_yield": Effect(_scale_light, 1.0, ("signal",)),
    "scattering_delay_ns_per_m": Effect(_scatter, 0.0, ("signal", "distance")),
    "repeated_pulses": Effect(_repeat_pulses, 0.0, ("signal",)),
    "dead_share": Effect(_kill_modules, 0.0, ("channel",)),
    "efficiency_spread": Effect(_weaken_modules, 0.0, ("channel",)),
    "afterpulses": Effect(_add_afterpulses, 0.0, ()),
    "charge_scale": Effect(_scale_charge, 1.0, ()),
    "time_smear_ns": Effect(_smear_times, 0.0, ()),
    "tilt_degrees": Effect(_tilt_strings, 0.0, ()),
}
