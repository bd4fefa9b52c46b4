"""Waveforms of neutron calibrations, the blank module and background runs, after `conf/anais/simulator.yaml`."""

from collections.abc import Iterator
from datetime import date
from typing import Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from gvdnn.anais.times import DAY
from gvdnn.anais.waveforms.pulses import Digitizer
from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings, Share
from gvdnn.events.jit import kernel
from gvdnn.events.table import Array, Columns

Run = Literal["neutron", "blank", "background"]
RUNS: tuple[Run, ...] = get_args(Run)
Range = tuple[PositiveFloat, PositiveFloat]

DIGITIZER = Digitizer(polarity="negative", sampling=2.0, samples=2520, millivolts=0.125, limits=(0, 16383))
PEDESTAL = 15000.0  # counts
WINDOW = DIGITIZER.samples / DIGITIZER.sampling  # ns
CHUNK = 4096  # events before the coincidence
RUN_DAYS = 14
YEAR, PEAK_DAY = 365.25, 152.5  # days; the modulation and the gain are highest on 2 June


class Pmt(Settings):
    height: PositiveFloat
    width: PositiveFloat
    spread: PositiveFloat
    gain_spread: Share
    gain_drift: float = Field(gt=-1, lt=1)
    jitter: NonNegativeFloat
    afterpulses: Share
    afterpulse_delay: Range
    dark_rate: NonNegativeFloat
    baseline_rms: Range


class Scintillation(Settings):
    decay: PositiveFloat
    slow_decay: PositiveFloat
    slow_share: Share
    sharing: tuple[Share, Share]
    energy: Range
    rate: NonNegativeFloat
    modulation: NonNegativeFloat
    mass: PositiveFloat
    multiple_hits: Share


class Neutrons(Settings):
    rate: PositiveFloat
    mean_energy: PositiveFloat
    multiple_hits: Share
    delayed: Share
    delay: PositiveFloat


class Noise(Settings):
    rate: NonNegativeFloat
    size: PositiveFloat
    flash: tuple[Share, Share]
    flash_sharing: tuple[Share, Share]
    glow_sharing: tuple[Share, Share]
    decay: Range


class Pickup(Settings):
    rate: NonNegativeFloat
    amplitude: Range
    frequency: Range


class MuonTails(Settings):
    rate: NonNegativeFloat
    size: PositiveFloat
    decay: PositiveFloat


class Light(NamedTuple):
    """Photoelectrons."""

    event: Array
    pmt: Array
    time: Array  # ns, from an origin of the event's own


class Simulator(Settings):
    modules: PositiveInt
    start: date
    live_fraction: float = Field(gt=0, le=1)
    light_yield: PositiveFloat
    onset: Range
    coincidence: PositiveFloat
    muon_rate: PositiveFloat
    pmt: Pmt
    scintillation: Scintillation
    neutrons: Neutrons
    noise: dict[str, Noise]
    dark_coincidences: PositiveFloat
    pickup: Pickup
    muon_tails: MuonTails

    def rates(self, run: Run) -> dict[str, float]:
        """Return the highest rate of each kind of event, per module and live day. The blank module has no crystal."""
        crystal = self.scintillation
        flat = (crystal.rate + crystal.modulation) * crystal.mass * abs(crystal.energy[1] - crystal.energy[0])
        return {
            "scintillation": {"neutron": self.neutrons.rate, "blank": 0.0, "background": flat}[run],
            **{name: noise.rate for name, noise in self.noise.items()},
            "dark_coincidence": self.dark_coincidences,
            "pickup": self.pickup.rate,
            "muon_tail": 0.0 if run == "blank" else self.muon_tails.rate,
        }

    def gains(self) -> Array:
        """Return the PMTs' mean gains, (modules, 2), which are the same in every run."""
        return np.reshape(1 + self.pmt.gain_spread * np.cos(2.4 * np.arange(2 * self.modules)), (-1, 2))

    @property
    def start_time(self) -> float:
        return (self.start - date(1970, 1, 1)).days * DAY

    def live_share(self, muon_veto: float) -> float:
        return float(self.live_fraction * np.exp(-self.muon_rate * muon_veto))

    def live_days(self, last_time: float, muon_veto: float) -> float:
        return (last_time - self.start_time) / DAY * self.live_share(muon_veto)

    def records(self, run: Run, events: int, seed: int) -> Iterator[Columns]:
        """Yield chunks of records with the truth: `kind`, a position in `rates`, and `true_energy`."""
        rng = np.random.default_rng([seed, RUNS.index(run)])
        white_noise = rng.standard_normal(2**20, np.float32)
        now, done = self.start_time, 0
        while done < events:
            rows, light = self._draw(run, now, rng)
            now = rows.time[-1]
            rows, light = self._trigger(rows, light, events - done, rng)
            if not len(rows.kind):
                raise UserError("the simulator's events do not trigger; check simulator.coincidence")
            pickup = rows.kind == list(self.rates(run)).index("pickup")
            rows["run"] = 1 + ((rows.time - self.start_time) // (RUN_DAYS * DAY)).astype(np.int32)
            rows["event"] = done + np.arange(len(rows.kind))
            yield Columns(self._digitize(rows, light, pickup, white_noise, rng) | rows)
            done += len(rows.kind)

    def _draw(self, run: Run, now: float, rng: np.random.Generator) -> tuple[Columns, Light]:
        rates, modules = self.rates(run), 1 if run == "blank" else self.modules
        total = sum(rates.values())
        rows = Columns(
            detector=rng.integers(modules, size=CHUNK, dtype=np.int16),
            time=now + np.cumsum(rng.exponential(DAY / (total * modules * self.live_fraction), CHUNK)),
            multiplicity=np.ones(CHUNK, np.int16),
            since_muon=rng.exponential(1 / self.muon_rate, CHUNK),
            kind=rng.choice(len(rates), CHUNK, p=np.array(list(rates.values())) / total).astype(np.int8),
            true_energy=np.zeros(CHUNK),
            onset=_uniform(self.onset, CHUNK, rng),
        )
        of_kind = {name: np.flatnonzero(rows.kind == kind) for kind, name in enumerate(rates)}
        lights = [self._scintillate(run, of_kind["scintillation"], rows, rng)]
        for name, noise in self.noise.items():
            lights += _draw_noise_light(noise, of_kind[name], rng)
        pairs = np.repeat(np.concatenate([of_kind["dark_coincidence"], of_kind["pickup"]]), 2)
        lights.append(Light(pairs, np.arange(len(pairs)) % 2, rng.uniform(0, self.coincidence, len(pairs))))
        tails = of_kind["muon_tail"]
        rows.since_muon[tails] = rng.exponential(self.muon_tails.decay, len(tails))
        event, pmt = _draw_photoelectrons(
            rng.exponential(self.muon_tails.size, len(tails)), np.full(len(tails), 0.5), rng
        )
        lights.append(Light(tails[event], pmt, rng.uniform(0, WINDOW, len(event))))
        return rows, _join(lights)

    def _scintillate(self, run: Run, events: Array, rows: Columns, rng: np.random.Generator) -> Light:
        crystal, size = self.scintillation, len(events)
        if run == "neutron":
            energy = crystal.energy[0] + rng.exponential(self.neutrons.mean_energy, size)
            multiple = rng.random(size) < self.neutrons.multiple_hits
            late = multiple & (rng.random(size) < self.neutrons.delayed)
            rows.onset[events] += late * rng.exponential(self.neutrons.delay, size)
        else:
            # Multiple hits take the low end of the highest rate, and what the season leaves of the top gives no light.
            energy, place = _uniform(crystal.energy, size, rng), rng.random(size) * (crystal.rate + crystal.modulation)
            multiple = place < crystal.multiple_hits * crystal.rate
            energy[place > crystal.rate + crystal.modulation * _season(rows.time[events])] = 0
        rows.true_energy[events], rows.multiplicity[events] = energy, 1 + multiple
        decays, shares = np.array([crystal.decay, crystal.slow_decay]), [1 - crystal.slow_share, crystal.slow_share]
        recorded = 1 - np.dot(shares, np.exp(-(WINDOW - np.mean(self.onset)) / decays))
        sharing = _uniform(crystal.sharing, size, rng)
        sharing = np.where(rng.random(size) < 0.5, sharing, 1 - sharing)
        event, pmt = _draw_photoelectrons(energy * self.light_yield / recorded, sharing, rng)
        return Light(events[event], pmt, rng.exponential(rng.choice(decays, len(event), p=shares)))

    def _trigger(self, rows: Columns, light: Light, limit: int, rng: np.random.Generator) -> tuple[Columns, Light]:
        """Keep the first `limit` coincidences, and put the first photoelectron of each at its onset."""
        time = light.time + rng.normal(0, self.pmt.jitter, len(light.time))
        first = np.full(2 * CHUNK, np.inf)
        np.minimum.at(first, 2 * light.event + light.pmt, time)
        earlier, later = np.minimum(first[::2], first[1::2]), np.maximum(first[::2], first[1::2])
        kept = later < earlier + self.coincidence
        number = np.cumsum(kept) - 1
        kept &= number < limit
        time += (rows.pop("onset") - earlier)[light.event]
        seen = kept[light.event]
        return rows.take(kept), Light(number[light.event[seen]], light.pmt[seen], time[seen])

    def _digitize(
        self, rows: Columns, light: Light, pickup: Array, white_noise: Array, rng: np.random.Generator
    ) -> Columns:
        pmt, events = self.pmt, len(rows.detector)
        echo = np.flatnonzero(rng.random(len(light.time)) < pmt.afterpulses)
        echoes = Light(
            light.event[echo], light.pmt[echo], light.time[echo] + _uniform(pmt.afterpulse_delay, len(echo), rng)
        )
        dark = rng.poisson(2 * events * pmt.dark_rate * WINDOW * 1e-9)
        darks = Light(rng.integers(events, size=dark), rng.integers(2, size=dark), rng.uniform(0, WINDOW, dark))
        light = _join([light, echoes, darks])
        gains = self.gains()[rows.detector] * (1 + pmt.gain_drift * _season(rows.time))[:, None]
        charge = rng.gamma(pmt.spread**-2, pmt.spread**2, len(light.time)) * gains[light.event, light.pmt]
        trace = light.pmt * events + light.event
        order = np.argsort(trace.astype(np.int16), kind="stable")

        counts = DIGITIZER.sign / DIGITIZER.millivolts  # per mV
        sigma = pmt.width * DIGITIZER.sampling / np.sqrt(8 * np.log(2))  # samples
        reach = int(4 * sigma)
        shape = counts * pmt.height * np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
        traces = np.empty((2, events, DIGITIZER.samples), np.int16)
        _render(
            np.searchsorted(trace[order], np.arange(2 * events + 1)),
            np.rint(light.time[order] * DIGITIZER.sampling).astype(np.int64) - reach,
            charge[order].astype(np.float32),
            shape.astype(np.float32),
            white_noise,
            rng.integers(len(white_noise) - DIGITIZER.samples, size=(2 * events, 2)),
            (counts * _uniform(pmt.baseline_rms, 2 * events, rng) / np.sqrt(2)).astype(np.float32),
            traces.reshape(2 * events, -1),
        )
        size = (int(pickup.sum()), 1)
        cycles = _uniform(self.pickup.frequency, size, rng) * 1e-3 * np.arange(DIGITIZER.samples) / DIGITIZER.sampling
        wave = _uniform(self.pickup.amplitude, size, rng) * np.sin(2 * np.pi * (cycles + rng.random(size)).astype("f4"))
        traces[:, pickup] += np.rint(counts * wave).astype(np.int16)
        return Columns(pmt0=traces[0], pmt1=traces[1])


def _season(time: Array) -> Array:
    return np.asarray(np.cos(2 * np.pi * (time / DAY - PEAK_DAY) / YEAR))


def _uniform(bounds: tuple[float, float] | Array, size: int | tuple[int, int], rng: np.random.Generator) -> Array:
    return rng.uniform(min(bounds), max(bounds), size)


def _draw_photoelectrons(mean: Array, sharing: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw each event's photoelectrons, of which PMT 0 gets the share `sharing`: their events and PMTs."""
    event = np.repeat(np.arange(len(mean)), rng.poisson(mean))
    return event, (rng.random(len(event)) >= sharing[event]).astype(np.int64)


def _draw_noise_light(noise: Noise, events: Array, rng: np.random.Generator) -> list[Light]:
    """Draw the flash and the glow, which are nearer to the same PMT."""
    size = len(events)
    total, flash = rng.exponential(noise.size, size), _uniform(noise.flash, size, rng)
    decay, side = np.exp(_uniform(np.log(noise.decay), size, rng)), rng.integers(2, size=size)
    lights = []
    for share, sharing, delay in ((flash, noise.flash_sharing, 0 * decay), (1 - flash, noise.glow_sharing, decay)):
        event, pmt = _draw_photoelectrons(total * share, _uniform(sharing, size, rng), rng)
        lights.append(Light(events[event], pmt ^ side[event], rng.exponential(delay[event])))
    return lights


def _join(lights: list[Light]) -> Light:
    return Light(*(np.concatenate(parts) for parts in zip(*lights, strict=True)))


@kernel
def _render(
    offsets: Array,
    starts: Array,
    charges: Array,
    shape: Array,
    white_noise: Array,
    picks: Array,
    levels: Array,
    out: Array,
) -> None:
    """Fill the traces. Trace i has the photoelectrons offsets[i]:offsets[i + 1].

    Its noise is the sum of two stretches of `white_noise`, many times cheaper than fresh random numbers. Of the 1e12
    pairs, none is likely to recur.
    """
    samples = out.shape[1]
    wave = np.empty(samples, np.float32)
    for trace in range(len(out)):
        one, other, level = white_noise[picks[trace, 0] :], white_noise[picks[trace, 1] :], levels[trace]
        for sample in range(samples):
            wave[sample] = level * (one[sample] + other[sample]) + np.float32(PEDESTAL + 0.5)
        for photoelectron in range(offsets[trace], offsets[trace + 1]):
            start, charge = starts[photoelectron], charges[photoelectron]
            target, source = wave[max(start, 0) :], shape[max(-start, 0) :]
            for sample in range(min(len(target), len(source))):
                target[sample] += charge * source[sample]
        digits = out[trace]
        for sample in range(samples):
            digits[sample] = np.int32(max(wave[sample], np.float32(0)))
