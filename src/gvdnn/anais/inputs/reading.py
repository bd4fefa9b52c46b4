"""The user's files as events under our names: records with waveforms, or rows of features."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import awkward as ak
import numpy as np
from pydantic import NonNegativeInt, field_validator

from gvdnn.anais.inputs import files, wavedump
from gvdnn.anais.inputs.files import Layout, as_numbers, read_columns
from gvdnn.anais.inputs.formula import Formula
from gvdnn.anais.status import Status, end
from gvdnn.anais.waveforms.features import EXTRA, PAPER
from gvdnn.anais.waveforms.pulses import Digitizer
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.table import Array, Columns
from gvdnn.io.sources import Source, Sources, expand, suffix_of

PMTS = ("pmt0", "pmt1")
VETOES = ("multiplicity", "since_muon")
FACTS = ("detector", "energy", *VETOES)  # what a file may say about any event
MEASURED = ("nphe", "t0", "rms0", "rms1")  # and what a feature table may hold beside the features
RECORDS, ROWS = 2048, 100_000  # in a chunk
TYPICAL = {  # a median outside these bounds means another unit
    "mu_p": (5, 1e4, "in ns"),
    "t0": (5, 1e5, "in ns"),
    "since_muon": (0, 3600, "in s"),
    "multiplicity": (1, np.inf, "the number of modules that triggered"),
}


class Input(Digitizer):
    names: dict[str, str]
    detector: NonNegativeInt | None
    vetoed: bool

    @field_validator("names")
    @classmethod
    def _are_ours(cls, names: dict[str, str]) -> dict[str, str]:
        ours = (*PMTS, *FACTS, *MEASURED, *PAPER, *EXTRA)
        if unknown := [name for name in names if name not in ours]:
            raise ValueError(f"{unknown[0]} is not one of {', '.join(ours)}")
        return names

    def require(self, events: Columns, vetoes: bool) -> None:
        """What the events of a module with a crystal must have."""
        if "detector" not in events:
            raise UserError("no column detector; set input.names.detector, or input.detector for a single module")
        if "energy" not in events and self.names.get("energy", "energy") != "energy":
            raise UserError(f"no column for input.names.energy={self.names['energy']}")
        if vetoes and not self.vetoed and (missing := [name for name in VETOES if name not in events]):
            raise UserError(
                f"no column {' or '.join(missing)}, which the single-hit cut and the muon veto need; "
                "set input.names, or input.vetoed=true if the events have had those cuts"
            )


def find_sources(sources: Sources) -> list[Source]:
    """A module's two WaveDump files are one source."""
    found = expand(sources, (*files.SUFFIXES, wavedump.SUFFIX))
    return list(
        dict.fromkeys(
            Source(wavedump.module_files(source.path)[1], None) if _is_wavedump(source) else source for source in found
        )
    )


def read_events(source: Source, settings: Input) -> Iterator[Columns]:
    """Every event of the file, with `status`, and with `detector` unless that is unknown."""
    module = settings.detector
    if _is_wavedump(source):
        own, *paths = wavedump.module_files(source.path)
        module = own if module is None else module
        chunks = wavedump.read_module(paths[0], paths[1], settings.samples, RECORDS)
    else:
        chunks = _read_named(source, settings)
    for number, events in enumerate(chunks):
        if number == 0:
            with naming_file(source):
                _check_units(events, settings)
        if module is not None:
            events.setdefault("detector", np.full(len(events.status), module, np.int32))
        yield events


def read_inputs(source: Source, inputs: Sequence[str], names: Mapping[str, str]) -> Iterator[Columns]:
    """The inputs of a TMVA forest."""
    formulas = {name: Formula(names.get(name, name)) for name in inputs}
    for chunk in read_columns(source, Layout(_columns(formulas, inputs), (), ROWS)):
        with naming_file(source):
            events = _evaluate(formulas, chunk)
        yield events


def _is_wavedump(source: Source) -> bool:
    return suffix_of(source.path) == wavedump.SUFFIX


def _read_named(source: Source, settings: Input) -> Iterator[Columns]:
    formulas = {name: Formula(settings.names.get(name, name)) for name in (*FACTS, *MEASURED, *PAPER, *EXTRA)}
    pmts = [settings.names.get(name, name) for name in PMTS]
    waveforms = Layout(pmts, _columns(formulas, FACTS), RECORDS)
    table = Layout(_columns(formulas, PAPER), _columns(formulas, (*FACTS, *MEASURED, *EXTRA)), ROWS)
    for chunk in read_columns(source, waveforms, table):
        with naming_file(source):
            has_waveforms = pmts[0] in chunk
            events = _evaluate({name: formulas[name] for name in (FACTS if has_waveforms else formulas)}, chunk)
            status = np.zeros(len(next(iter(chunk.values()))), np.int8)
            for name, theirs in zip(PMTS, pmts if has_waveforms else (), strict=False):
                events[name], whole = _as_traces(chunk[theirs], theirs, settings.samples)
                status = end(status, ~whole, Status.TRUNCATED)
            for name in events.keys() - PMTS:  # an infinite time since the last muon means that there was none
                usable = ~np.isnan(events[name]) if name == "since_muon" else np.isfinite(events[name])
                status = end(status, ~usable, Status.NOT_FINITE)
            if "detector" in events:
                events["detector"] = _as_modules(events.detector)
        yield Columns(events | {"status": status})


def _columns(formulas: Mapping[str, Formula], names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(column for name in names for column in formulas[name].columns))


def _evaluate(formulas: Mapping[str, Formula], chunk: files.Chunk) -> Columns:
    """Those formulas whose columns the chunk has, in single precision as the forests take them."""
    known = {name: formula for name, formula in formulas.items() if chunk.keys() >= set(formula.columns)}
    numbers = {column: as_numbers(chunk[column], column) for column in _columns(known, list(known))}
    with np.errstate(over="ignore"):
        return Columns({name: np.asarray(formula(numbers), np.float32) for name, formula in known.items()})


def _as_modules(numbers: Array) -> Array:
    """-1 where the number is missing."""
    known = np.isfinite(numbers)
    for number in numbers[known & ((numbers < 0) | (numbers >= 2**24) | (numbers != np.floor(numbers)))]:
        raise UserError(f"modules are numbered 0, 1, 2 and so on, but an event has the detector {number:g}")
    return np.where(known, numbers, -1).astype(np.int32)


def _as_traces(column: Any, name: str, samples: int) -> tuple[Array, Array]:
    """(events, samples), and which of them are whole."""
    if column.ndim != 2:
        raise UserError(f"column {name} must hold one list of samples per event")
    column = ak.Array(column)
    lengths = ak.to_numpy(ak.fill_none(ak.num(column), 0))
    if lengths.max(initial=0) > samples or (len(lengths) > 9 and 0 < lengths.min() == lengths.max() < samples):
        raise UserError(f"column {name} has records of {lengths.max()} samples, but input.samples={samples}")
    flat, whole = as_numbers(ak.flatten(column), name), lengths == samples
    if whole.all():
        return flat.reshape(-1, samples), whole
    traces = np.zeros((len(whole), samples), flat.dtype)
    traces[whole] = flat[np.repeat(whole, lengths)].reshape(-1, samples)
    return traces, whole


def _check_units(events: Columns, digitizer: Digitizer) -> None:
    """Catch the wrong settings that would otherwise give plausible numbers."""
    events = events.take(np.flatnonzero(events.status == Status.OK)[:200])
    if len(events.status) < 10:
        return
    if "pmt0" in events:
        traces = digitizer.sign * (events.pmt0.astype(np.float64) + events.pmt1)
        low, middle, high = np.quantile(traces, [0, 0.5, 1], axis=1)
        if np.median(middle - low) > 2 * np.median(high - middle):
            raise UserError(f"its pulses do not go the way of input.polarity={digitizer.polarity}")
    for name, (low, high, meaning) in TYPICAL.items():
        values = events.get(name, np.empty(0))
        finite = values[np.isfinite(values)]
        if len(finite) and not low <= (median := np.median(finite)) <= high:
            raise UserError(f"{name} must be {meaning}, but is about {median:g}; input.names takes a formula")
