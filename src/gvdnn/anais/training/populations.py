"""The paper's training populations, and the events that set thresholds and that judge them."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from pandas.util import hash_array
from pydantic import Field

from gvdnn.anais.selection.cuts import RMS, after_veto, quiet, single_hit
from gvdnn.anais.selection.keys import is_among, keys_of, refuse_repeats
from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.table import Array, Columns

DISTINCT_PEAKS = 10
MIN_POPULATION = 100
REPORTED = 0.5  # of the events that were not trained on; the others set the thresholds


class PopulationSettings(Settings):
    neutron_energy: tuple[float, float]
    slow_p1: float
    latest_trigger: float
    blank_nphe: tuple[float, float]
    baseline_rms: float
    fast_share: float = Field(ge=0, lt=1)
    train_share: float = Field(gt=0.1, le=0.9)


class Step(NamedTuple):
    sample: str
    cut: str
    events: int | None  # that are left; None where the input lacks the column


class Halves(NamedTuple):
    tuning: Columns
    reported: Columns


@dataclass(frozen=True)
class Populations:
    train: Columns  # with `signal`
    test: Columns  # likewise
    neutron: Halves  # clean scintillation at any energy, none of it trained on
    background: Halves  # after the single-hit cut and the muon veto
    flow: list[Step]


def select(
    neutron: Columns, blank: Columns, background: Columns, settings: PopulationSettings, muon_veto: float, seed: int
) -> Populations:
    """Apply the cuts and split the samples. An event's part depends on its features and the seed, not on its file."""
    flow: list[Step] = []

    def cut(sample: str, events: Columns, name: str, passes: Array | None) -> Columns:
        events = events if passes is None else events.take(passes)
        flow.append(Step(sample, name, None if passes is None else len(events.status)))
        return events

    samples = {"neutron": neutron, "blank": blank, "background": background}
    for name, events in samples.items():
        samples[name] = _shuffled(events, name, seed)
        if len(samples[name].status) < len(events.status):
            flow.append(Step(name, "not a repeat of another event", len(samples[name].status)))
    _refuse_overlap(samples)
    neutron, blank, background = samples.values()

    p1, latest, (low, high) = settings.slow_p1, settings.latest_trigger, settings.neutron_energy
    neutron = cut("neutron", neutron, f"P1 > {p1:g}", neutron.P1 > p1)  # noqa: SIM300
    neutron = cut("neutron", neutron, f"t0 < {latest:g} ns", neutron.t0 < latest if "t0" in neutron else None)
    signal = cut("neutron", neutron, f"{low:g} to {high:g} keV", (neutron.energy >= low) & (neutron.energy < high))

    (low, high), rms = settings.blank_nphe, settings.baseline_rms
    blank = cut("blank", blank, f"{low:g} to {high:g} photoelectrons", (blank.nphe >= low) & (blank.nphe <= high))
    blank = cut("blank", blank, f"baseline RMS < {rms:g} mV", quiet(blank, rms) if blank.keys() >= RMS else None)

    fast, share = blank.P1 < p1, settings.fast_share  # noqa: SIM300
    n_slow = min(int((~fast).sum()), round((1 - share) * len(signal.status)))
    n_fast = min(int(fast.sum()), round(n_slow * share / (1 - share)))
    chosen = np.where(fast, np.cumsum(fast) <= n_fast, np.cumsum(~fast) <= n_slow)
    noise = cut("blank", blank, f"{n_fast / max(n_fast + n_slow, 1):.0%} fast, and no more than the neutrons", chosen)
    signal = cut("neutron", signal, "no more than the blank", np.arange(len(signal.status)) < len(noise.status))
    if len(signal.status) < MIN_POPULATION:
        steps = "; ".join(f"{step.sample}, {step.cut}: {step.events}" for step in flow[:-2] if step.events is not None)
        raise UserError(f"training takes {MIN_POPULATION} events in each population, but the cuts leave: {steps}")

    trained = _first(np.ones(len(signal.status), bool), settings.train_share)
    is_fast = noise.P1 < p1  # noqa: SIM300
    noise_trained = _first(is_fast, settings.train_share) | _first(~is_fast, settings.train_share)
    train = _labelled(cut("neutron", signal, "trained on", trained), cut("blank", noise, "trained on", noise_trained))
    test = _labelled(signal.take(~trained), noise.take(~noise_trained))

    single = single_hit(background) if "multiplicity" in background else None
    background = cut("background", background, "single hit", single)
    if muon_veto:
        late = after_veto(background, muon_veto) if "since_muon" in background else None
        background = cut("background", background, f"over {muon_veto:g} s after a muon", late)
    untrained = neutron.take(~np.isin(neutron.key, signal.key[trained]))
    return Populations(train, test, _halves(untrained, seed), _halves(background, seed), flow)


def _shuffled(events: Columns, name: str, seed: int) -> Columns:
    """Return the events with their `key`, each once, in an order that depends on the keys and the seed alone."""
    key = keys_of(events)
    order = np.argsort(hash_array(key ^ np.uint64(seed % 2**64), categorize=False))
    # Two pulses with a few peaks can have the same features, once a table has rounded them.
    is_distinct = (events.n0 + events.n1 >= DISTINCT_PEAKS)[order]
    is_repeat = np.append(False, np.diff(key[order]) == 0) & is_distinct
    refuse_repeats(int(is_repeat.sum()), int(is_distinct.sum()), f"data.{name}")
    return Columns(events | {"key": key}).take(order[~is_repeat])


def _refuse_overlap(samples: dict[str, Columns]) -> None:
    keys = {name: np.sort(events.key) for name, events in samples.items()}
    for one, other in combinations(samples, 2):
        shared = is_among(keys[one], keys[other]).sum()
        if shared > 0.01 * min(len(keys[one]), len(keys[other])):
            raise UserError(f"data.{one} and data.{other} have {shared:,} events in common")


def _first(mask: Array, share: float) -> Array:
    return np.asarray(mask & (np.cumsum(mask) <= round(share * mask.sum())))


def _labelled(signal: Columns, noise: Columns) -> Columns:
    label = np.repeat([True, False], [len(signal.status), len(noise.status)])
    return Columns(Columns.concatenate([signal, noise]) | {"signal": label})


def _halves(events: Columns, seed: int) -> Halves:
    reported = hash_array(events.key + np.uint64((seed + 1) % 2**64), categorize=False) < REPORTED * 2**64
    return Halves(events.take(~reported), events.take(reported))
