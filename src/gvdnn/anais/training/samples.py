"""The three samples of a training, measured and calibrated, from the simulator or from files."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gvdnn.anais.inputs.exclusions import Exclusions
from gvdnn.anais.inputs.reading import Reader, Records
from gvdnn.anais.inputs.settings import PMTS
from gvdnn.anais.inputs.units import check_energy
from gvdnn.anais.modules import of_modules
from gvdnn.anais.selection.reference import Reference
from gvdnn.anais.simulation.simulator import DIGITIZER, RUNS, Run
from gvdnn.anais.status import Status, count_statuses
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.waveforms.calibration import Charges, LightYield, count_photoelectrons, energy_of, fixed_charges
from gvdnn.anais.waveforms.features import measure
from gvdnn.anais.waveforms.gains import Gains, daily_sums, joined
from gvdnn.anais.waveforms.pulses import Digitizer
from gvdnn.core.console import progress
from gvdnn.core.errors import UserError, naming_file, raise_for
from gvdnn.events.table import Columns

UNUSED = ("entry", "run", "event", "pulses", "triggered")  # columns that a training need not hold in memory


@dataclass(frozen=True)
class Sample:
    events: Columns  # those that have features
    first: Columns  # the first few of them, with their waveforms if they came with any
    digitizer: Digitizer
    statuses: dict[str, int]  # of all events
    sources: list[str]  # none for the simulator
    simulated: bool  # also if the simulator's events went through files
    gains: Gains | None  # as measured; None for feature tables
    charges: Charges  # of the whole sample; an empty dict for feature tables
    own_energy: bool  # from a column, not from the light yield

    @property
    def names(self) -> list[str]:
        return self.sources or ["simulated"]

    @property
    def reference(self) -> Reference:
        return Reference.of(self.events, self.statuses, self.gains.means() if self.gains else {})


def simulate_sample(run: Run, stage: Stage, seed: int) -> Sample:
    size = stage.simulated_events[run]
    chunks = (
        Columns(measure(records, DIGITIZER, stage.pulses) | records.only(*PMTS))
        for records in stage.simulator.records(run, size, seed)
    )
    return _gather(chunks, size, run, [], DIGITIZER, stage)


def read_samples(data: Mapping[str, Any], stage: Stage, exclusions: Exclusions) -> dict[Run, Sample]:
    if missing := [f"data.{run}" for run in RUNS if not data.get(run)]:
        raise UserError(f"stage=anais needs {' and '.join(missing)}")
    matched: set[str] = set()
    opened = {run: _open(run, data[run], stage, exclusions) for run in RUNS}

    def chunks(run: Run) -> Iterator[Columns]:
        reader, parts = opened[run]
        for part in parts:
            for events in reader.events(part, matched=matched, waveforms=part is parts[0]):
                with naming_file(part.name):
                    yield _checked(events, run, stage)

    for run in RUNS:  # a wrong name fails now, not after hours of reading the other samples
        next(chunks(run), None)
    samples = {run: _gather(chunks(run), None, run, opened[run][1], stage.input, stage) for run in RUNS}
    raise_for(exclusions.unmatched(matched))
    neutron, background = samples["neutron"], samples["background"]
    if neutron.own_energy != background.own_energy:
        raise UserError("only one of data.neutron and data.background has an energy column, so their scales may differ")
    if differences := background.reference.model_copy(update={"unusable": None}).differences(neutron.reference):
        raise UserError(f"data.neutron is unlike data.background: {'; '.join(differences)}")
    return samples


def _open(run: Run, sources: Any, stage: Stage, exclusions: Exclusions) -> tuple[Reader, list[Records]]:
    settings = stage.input.model_copy(update={"keep": []})
    if run != "blank":
        reader = Reader(settings, stage.pulses, exclusions, run == "background", others=stage.baseline.formulas)
    else:
        if stage.blank_module is None:  # its files are then its own, however they are named and numbered
            settings = settings.model_copy(update={"module_prefix": None})
            exclusions = exclusions.model_copy(update={"channels": []})
        reader = Reader(settings, stage.pulses, exclusions, False, slots=[stage.blank_module or 0])
    reader, listing = reader.open(sources)
    return reader, list({part.identity: part for part in map(reader.part, listing.complete())}.values())


def _checked(events: Columns, run: Run, stage: Stage) -> Columns:
    """Return the sample's own events, if they have the columns that it needs."""
    if stage.blank_module is not None and "detector" in events:
        events = events.take((events.detector == stage.blank_module) == (run == "blank"))
    if run == "blank":
        events["detector"] = np.zeros(len(events.status), np.int32)
    else:
        stage.input.require_detector(events)
        stage.input.require_energy(events)
        check_energy(events)
    if run == "background":
        stage.input.require_vetoes(events, stage.muon_veto)
    else:
        events = Columns({name: column for name, column in events.items() if name != "multiplicity"})
    if not {"area0", "nphe", "energy"} & events.keys():
        raise UserError("no column energy or nphe")
    return events


def _gather(
    measured: Iterable[Columns], size: int | None, run: Run, parts: list[Records], digitizer: Digitizer, stage: Stage
) -> Sample:
    chunks: list[Columns] = []
    with progress(f"{run} events", size) as bar:
        for chunk in measured:
            if not chunks:
                waveforms = chunk.only(*PMTS)
            chunks.append(Columns({name: column for name, column in chunk.items() if name not in (*PMTS, *UNUSED)}))
            bar.update(len(chunk.status))
    with naming_file(f"data.{run}"):
        if not chunks:
            raise UserError("holds no events")
        if differing := set.union(*map(set, chunks)) - set.intersection(*map(set, chunks)) - {"time"}:
            raise UserError(f"only some of its files have {', '.join(sorted(differing))}")
        fixed = None if stage.photoelectron == "measure" else stage.photoelectron
        gains = Gains.measure(joined(map(daily_sums, chunks)), stage.periods, fixed) if "area0" in chunks[0] else None
        statuses: Counter[str] = Counter()
        for number, chunk in enumerate(chunks):  # in place, so that the events are not held a second time
            if gains:
                chunk = count_photoelectrons(chunk, fixed_charges(chunk, fixed) if fixed else gains.charges(chunk))
            statuses.update(count_statuses(chunk.status))
            chunks[number] = chunk.take(usable := chunk.status == Status.OK)
            waveforms = waveforms.take(usable) if number == 0 else waveforms
        events = Columns.concatenate(chunks)
        if not len(events.status):
            raise UserError(f"no event can be used: {dict(statuses)}; check input.limits, input.millivolts and pulses")
        own_energy = "energy" in events
        _add_energy(events, run, stage.light_yield)
        if run != "blank" and stage.baseline.is_given:  # a missing column fails now
            stage.baseline.score(events.take(slice(1)))
    return Sample(
        events=events,
        first=Columns(events.take(slice(len(chunks[0].status))) | waveforms),
        digitizer=digitizer,
        statuses=dict(statuses),
        sources=[part.name for part in parts],
        simulated=not parts or any(part.simulated for part in parts),
        gains=gains,
        charges=(fixed or gains.means()) if gains else {},
        own_energy=own_energy,
    )


def _add_energy(events: Columns, run: Run, light_yield: LightYield) -> None:
    if run == "blank":  # it has no light yield, so its energy is that of as many photoelectrons in a mean module
        mean = float(np.mean(light_yield))
        events["nphe"] = events.nphe if "nphe" in events else events.energy * mean
        events["energy"] = energy_of(events, mean)
    elif "energy" not in events:
        of_modules(light_yield, np.unique(events.detector), "light_yield")
        events["energy"] = energy_of(events, light_yield)
