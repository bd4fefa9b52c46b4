"""What a detector's events look like whatever made them, so that input with other conventions can be refused.

A trigger's first hits are noise. They are alike in air showers, neutrinos and flashes, so no label is needed, and a
sample of one class passes. docs/checking.md gives the false alarms, and the smallest sample that shows each fault.
"""

from typing import Literal, NamedTuple, Self

import numpy as np

from gvdnn.core.settings import Settings
from gvdnn.events.detector import Detector
from gvdnn.events.keys import key_of
from gvdnn.events.prepare import prepare
from gvdnn.events.table import FEATURES, Array, Columns, Events, offsets_of

FIRST_HITS = 16  # an event is judged by so many of its first hits, and one with fewer is not judged
ENOUGH_EVENTS = 400  # a chunk is judged by so many events, evenly spaced; more would show no more
FEWEST_TO_DESCRIBE = 30  # events; fewer do not tell what is usual
MARGIN = 1.5  # the factor by which most events of a large sample must miss the usual range
SIGNIFICANCE = 7.0  # standard deviations, for the slope of noise against height: chance gives one in 1e12
LONGEST_PAUSE = 5000.0  # ns; hits before a longer one are a fault of the run, which `health` names
CELL = {"x": 20.0, "y": 20.0, "z": 5.0}  # m; without channel numbers, the hits in one cell count as one module's


class Usual(Settings):
    """The 1%, 50% and 99% points of a quantity among events."""

    low: float
    median: float
    high: float


class Quantity(NamedTuple):
    found: str  # with a place for the value
    unit: str
    if_low: str  # the likely cause
    if_high: str


Name = Literal["charge", "duration", "height", "width"]
QUANTITIES: dict[Name, Quantity] = {
    "charge": Quantity(
        "A dim hit typically has a charge of {}",
        "p.e.",
        "Are the charges in another unit than photoelectrons, or logarithms?",
        "Are the charges in ADC counts, or another unit than photoelectrons?",
    ),
    "duration": Quantity(
        "A typical event lasts {}",
        "ns",
        "Are the times in clock ticks instead of ns, or have the noise hits been removed?",
        "Are the times in a smaller unit than ns, or are several triggers joined in one event?",
    ),
    "height": Quantity(
        "A typical event's first hits span {} in z",
        "m",
        "Is z in another unit than metres or swapped with x or y, or have the noise hits been removed?",
        "Is z in another unit than metres, or swapped with x or y?",
    ),
    "width": Quantity(
        "A typical event's first hits span {} in x or y",
        "m",
        "Are x and y in another unit than metres, or have the noise hits been removed?",
        "Are x and y in another unit than metres, or is one of them swapped with z?",
    ),
}


class Conventions(Settings):
    """A summary of events that needs no labels. What is not known is left out, and is not compared."""

    usual: dict[Name, Usual]
    noise_top_to_bottom: float | None  # the ratio of noise rates; None unless it plainly changes with height
    charges_vary: bool  # False for a source that has no charges, or if that is not known
    hits_repeat: bool  # the source lists hits twice

    @classmethod
    def of(cls, events: Events) -> Self:
        """Summarise prepared events with all their hits, before any noise filter."""
        chosen = _choose(events, 10 * ENOUGH_EVENTS)
        if len(chosen) < FEWEST_TO_DESCRIBE:
            return cls(usual={}, noise_top_to_bottom=None, charges_vary=False, hits_repeat=False)
        measured = measure(events, chosen)
        points = {name: np.quantile(measured[name], (0.01, 0.5, 0.99)).tolist() for name in QUANTITIES}
        ratio = _noise_top_to_bottom(events, chosen)
        return cls(
            usual={name: Usual(low=low, median=median, high=high) for name, (low, median, high) in points.items()},
            noise_top_to_bottom=ratio if ratio and not 1 / MARGIN < ratio < MARGIN else None,
            charges_vary=bool(measured.equal_charges.mean() < 0.01),
            hits_repeat=bool(measured.doubled.mean() >= 0.01),
        )

    @classmethod
    def described_by(cls, detector: Detector) -> Self:
        """Summarise the noise that a detector's file describes. A mere geometry rules out zero charges and repeats."""
        return cls.of(_noise_of(detector))

    def mismatches(self, events: Events) -> list[str]:
        """Say how prepared events plainly differ from these conventions, and what the likely cause is."""
        chosen = _choose(events, ENOUGH_EVENTS)
        if not len(chosen):
            return []
        measured, found = measure(events, chosen), []
        usual = self.usual.copy()
        if _most(measured.equal_charges):
            charge = np.median(measured.charge)
            if self.charges_vary or (charge == 0 and "charge" not in usual):
                found.append(f"All hits of an event have the same charge, {charge:.3g}. Are the charges missing?")
                usual.pop("charge", None)
        margin = MARGIN ** (1 + 4 / len(chosen))  # 3.4 for two events, 1.8 for ten
        for name, expected in usual.items():
            values = measured[name]
            low, high = _clearly_most(values < expected.low / margin), _clearly_most(values > expected.high * margin)
            if name == "charge" and events.hits.q.min() > expected.high * MARGIN:
                high = True  # even one event shows this, since every honest one has dim hits
            if low or high:
                quantity = QUANTITIES[name]
                found.append(
                    f"{quantity.found.format(_rounded(np.median(values)))}, where about {_rounded(expected.median)} "
                    f"{quantity.unit} is expected. {quantity.if_low if low else quantity.if_high}"
                )
        if _most(measured.doubled) and not self.hits_repeat:
            found.append(
                "Hits occur twice, at the same time on the same module, where each is expected once. "
                "Was a table joined to itself, or are two readouts of each module listed?"
            )
        if self.noise_top_to_bottom and len(chosen) >= FEWEST_TO_DESCRIBE:
            ratio = _noise_top_to_bottom(events, chosen)
            if ratio and np.log(ratio) / np.log(self.noise_top_to_bottom) < -0.5:  # nearer to the mirror than to flat
                found.append(
                    f"The noise rate at the highest z is {ratio:.2g} times that at the lowest, where "
                    f"{self.noise_top_to_bottom:.2g} times is expected. Is z a depth, or are the modules numbered "
                    "from the top? z must point up."
                )
        return found


def _choose(events: Events, limit: int) -> Array:
    """Return the indices of at most `limit` events that would be scored and have enough hits to be judged."""
    usable = events.n_hits >= FIRST_HITS
    for flag in events.rows.only("excluded", "outside").values():
        usable &= flag == 0
    (index,) = usable.nonzero()
    return index if len(index) <= limit else index[np.arange(limit) * len(index) // limit]


def measure(events: Events, chosen: Array) -> Columns:
    """Return one row for each chosen event, with the `QUANTITIES` and two flags."""
    index = events.offsets[chosen, None] + np.arange(FIRST_HITS)
    first = np.array([events.hits[name][index] for name in FEATURES])  # (5, events, hits)
    repeats = (first[1:, :, 1:] == first[1:, :, :-1]).all(axis=0).sum(axis=1)
    t = first[1]
    start = np.where(t[:, 1:] - t[:, :-1] > LONGEST_PAUSE, t[:, 1:], t[:, :1]).max(axis=1)
    first.sort()
    charge_span, _, x_span, y_span, z_span = first[:, :, -1] - first[:, :, 0]
    return Columns(
        charge=first[0, :, FIRST_HITS // 4],  # the lower quartile, which a few hits of light do not move
        duration=events.hits.t[events.offsets[chosen + 1] - 1] - start,
        height=z_span,
        width=np.maximum(x_span, y_span),
        equal_charges=charge_span == 0,
        doubled=repeats >= FIRST_HITS // 3,
    )


def _most(flags: Array) -> bool:
    return bool(2 * np.count_nonzero(flags) > len(flags))


def _clearly_most(flags: Array) -> bool:
    """Ask for more than a bare majority, because one or two events can be odd by chance."""
    return bool(2 * np.count_nonzero(flags) > len(flags) + 1)


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def _noise_top_to_bottom(events: Events, chosen: Array) -> float | None:
    """Return the ratio of noise rates at the top and the bottom, or None if chance could explain it.

    It is a fit to the logarithm of each module's hits, so dead modules do not enter. The counts are clipped, against
    hot modules and against those that sway into a second cell.
    """
    sample = Events(events.offsets, events.hits.only("t", "x", "y", "z", "channel"), Columns()).take(chosen)
    t, starts, stops = sample.hits.t, sample.offsets[:-1], sample.offsets[1:]
    noise = sample.hits.take(np.flatnonzero(t < sample.per_hit(0.6 * t[starts] + 0.4 * t[stops - 1])))  # before light
    cells = (np.floor(noise[axis] / size) for axis, size in CELL.items())
    modules = noise.channel if "channel" in noise else key_of(*cells)
    _, which, counts = np.unique(modules, return_inverse=True, return_counts=True)
    if len(counts) < SIGNIFICANCE**2:
        return None
    heights, rates = np.bincount(which, noise.z) / counts, np.log(np.clip(counts / np.median(counts), 0.5, 2))
    if np.ptp(heights) < CELL["z"] or np.ptp(rates) == 0:
        return None
    correlation = np.corrcoef(heights, rates)[0, 1]
    if abs(correlation) * np.sqrt(len(counts)) < SIGNIFICANCE:
        return None
    return float(np.exp(correlation * rates.std() / heights.std() * np.ptp(heights)))


def _noise_of(detector: Detector) -> Events:
    """Draw windows of the noise that the detector's file describes, if it does."""
    if not (modules := detector.modules) or not detector.trigger:
        return Events.none()
    random, positions, window = np.random.default_rng(0), detector.geometry.positions(), detector.trigger.window
    live = len(positions) * (1 - np.mean(modules.dead_share))
    counts = random.poisson(modules.noise_rate * 1e-6 * window * live, 2 * ENOUGH_EVENTS)  # kHz times ns
    n_hits = counts.sum()
    rates = modules.noise_top_to_bottom ** (positions[:, 2] / max(np.ptp(positions[:, 2]), 1))
    x, y, z = random.choice(positions, n_hits, p=rates / rates.sum()).T
    charges, above = np.log(modules.noise_charges[::-1]).T
    q = np.exp(np.interp(-random.exponential(size=n_hits), above, charges))
    hits = Columns(q=q, t=random.uniform(0, window, n_hits), x=x, y=y, z=z)
    return prepare(Events(offsets_of(counts), hits, Columns()))
