"""The three samples of a training, measured and calibrated, from the simulator or from files."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from gvdnn.anais.inputs.reading import find_sources, read_events
from gvdnn.anais.simulation.files import is_simulated
from gvdnn.anais.simulation.simulator import DIGITIZER, RUNS, Run
from gvdnn.anais.status import Status, tally
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.waveforms.calibration import (
    Charges,
    LightYield,
    count_photoelectrons,
    energy_of,
    measure_photoelectrons,
)
from gvdnn.anais.waveforms.features import measure
from gvdnn.anais.waveforms.pulses import Digitizer
from gvdnn.core.console import progress
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.table import Columns
from gvdnn.io.sources import Source


@dataclass(frozen=True)
class Sample:
    events: Columns  # those that have features
    first: Columns  # the first few of them, with their waveforms if they came with any
    digitizer: Digitizer
    statuses: dict[str, int]  # of all events
    sources: list[Source]  # none for the simulator
    charges: Charges  # an empty dict for feature tables
    own_energy: bool  # from a column, not from the light yield

    @property
    def names(self) -> list[str]:
        return [str(source) for source in self.sources] or ["simulated"]

    @cached_property
    def simulated(self) -> bool:
        """Also if the simulator's events went through files."""
        return not self.sources or any(is_simulated(source.path) for source in self.sources)


def load_samples(data: dict[str, Any], stage: Stage, seed: int) -> dict[Run, Sample]:
    if data["simulated"]:
        return {run: simulate_sample(run, stage, seed) for run in RUNS}
    if missing := [f"data.{run}" for run in RUNS if not data.get(run)]:
        raise UserError(f"stage=anais needs {' and '.join(missing)}")
    sources = {run: find_sources(data[run]) for run in RUNS}
    for run in RUNS:  # a wrong name fails now, not after hours of reading the other samples
        for events in islice(read_events(sources[run][0], stage.input), 1):
            _checked(events, sources[run][0], run, stage)
    samples = {}
    for run in RUNS:
        chunks = (
            _checked(one, source, run, stage) for source in sources[run] for one in read_events(source, stage.input)
        )
        samples[run] = _gather(chunks, None, run, sources[run], stage.input, stage)
    if samples["neutron"].own_energy != samples["background"].own_energy:
        raise UserError("only one of data.neutron and data.background has an energy column, so their scales may differ")
    return samples


def simulate_sample(run: Run, stage: Stage, seed: int) -> Sample:
    size = stage.simulated_events[run]
    return _gather(stage.simulator.records(run, size, seed), size, run, [], DIGITIZER, stage)


def _checked(events: Columns, source: Source, run: Run, stage: Stage) -> Columns:
    with naming_file(source):
        if run == "blank":
            events["detector"] = np.zeros(len(events.status), np.int32)
        else:
            stage.input.require(events, vetoes=run == "background")
        if not {"pmt0", "nphe", "energy"} & events.keys():
            raise UserError("no column energy or nphe")
    return events


def _gather(
    records: Iterable[Columns], size: int | None, run: Run, sources: list[Source], digitizer: Digitizer, stage: Stage
) -> Sample:
    chunks: list[Columns] = []
    with progress(f"{run} events", size) as bar:
        for chunk in records:
            if not chunks:
                waveforms = chunk.only("pmt0", "pmt1")
            chunks.append(measure(chunk, digitizer, stage.pulses))
            bar.update(len(chunks[-1].status))
    with naming_file(f"data.{run}"):
        if not chunks:
            raise UserError("holds no events")
        if differing := set.union(*map(set, chunks)) - set.intersection(*map(set, chunks)):
            raise UserError(f"only some of its files have {', '.join(sorted(differing))}")
        charges: Charges = {}
        if waveforms:
            charges = measure_photoelectrons(chunks) if stage.photoelectron == "measure" else stage.photoelectron
        statuses: Counter[str] = Counter()
        for number, chunk in enumerate(chunks):  # in place, so that the events are not held a second time
            chunk = count_photoelectrons(chunk, charges) if waveforms else chunk
            statuses.update(tally(chunk.status))
            chunks[number] = chunk.take(usable := chunk.status == Status.OK)
            waveforms = waveforms.take(usable) if number == 0 else waveforms
        events = Columns.concatenate(chunks)
        if not len(events.status):
            raise UserError(f"no event can be used: {dict(statuses)}; check input.limits, input.millivolts and pulses")
        own_energy = "energy" in events
        _add_energy(events, run, stage.light_yield)
    first = Columns(events.take(slice(len(chunks[0].status))) | waveforms)
    return Sample(events, first, digitizer, dict(statuses), sources, charges, own_energy)


def _add_energy(events: Columns, run: Run, light_yield: LightYield) -> None:
    if run == "blank":  # it has no light yield, so its energy is that of as many photoelectrons in a mean module
        mean = float(np.mean(light_yield))
        events["nphe"] = events.nphe if "nphe" in events else events.energy * mean
        events["energy"] = energy_of(events, mean)
    elif "energy" not in events:
        events["energy"] = energy_of(events, light_yield)
        for module in events.detector[np.isnan(events.energy)]:
            raise UserError(f"light_yield has no entry for module {module}; the list starts at module 0")
