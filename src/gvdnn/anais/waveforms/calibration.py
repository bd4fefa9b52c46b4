"""From charge to photoelectrons, and from photoelectrons to energy."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, ValidationError, WrapValidator

from gvdnn.anais.status import Status, end
from gvdnn.core.errors import UserError
from gvdnn.events.table import Array, Columns


def _must_be(expected: str) -> WrapValidator:
    """One message for a choice of types, where pydantic would give one for each."""

    def check(value: Any, parse: Callable[[Any], Any]) -> Any:
        try:
            return parse(value)
        except ValidationError:
            raise ValueError(f"must be {expected}") from None

    return WrapValidator(check)


Pair = tuple[PositiveFloat, PositiveFloat]  # mV ns of one photoelectron, by PMT
Charges = Pair | dict[int, Pair]  # for every module, or by module
Photoelectron = Annotated[Literal["measure"] | Pair, _must_be("measure, or two charges in mV ns like [38,41]")]
LightYield = Annotated[
    PositiveFloat | Annotated[list[PositiveFloat], Field(min_length=1)],
    _must_be("photoelectrons per keV, or a list of them by module"),
]

MIN_SINGLES = 30  # with a spread of 40%, their mean is then known to 7%


def measure_photoelectrons(chunks: Iterable[Columns]) -> dict[int, Pair]:
    """Each PMT's mean charge of the last peak of sparse pulses."""
    parts = [
        pd.DataFrame(chunk.only("detector", "single0", "single1"))[chunk.status == Status.OK]
        .groupby("detector")
        .agg(["sum", "count"])
        for chunk in chunks
        if "single0" in chunk
    ]
    if not parts:
        return {}
    totals = pd.concat(parts).astype(float).groupby("detector").sum()
    sums, counts = totals.to_numpy()[:, ::2], totals.to_numpy()[:, 1::2]
    for module, pmt in np.argwhere(counts < MIN_SINGLES):
        raise UserError(
            f"PMT {pmt} of module {totals.index[module]} has {counts[module, pmt]:.0f} sparse pulses, and the charge "
            f"of a photoelectron takes {MIN_SINGLES}; give more events, or photoelectron=[q0,q1] in mV ns"
        )
    return {int(module): (q0, q1) for module, (q0, q1) in zip(totals.index, (sums / counts).tolist(), strict=True)}


def count_photoelectrons(events: Columns, charges: Charges) -> Columns:
    """Add the features that are in photoelectrons to measured waveforms."""
    unit = np.full((len(events.status), 2), np.nan if isinstance(charges, dict) else charges)
    for module, pair in charges.items() if isinstance(charges, dict) else ():
        unit[events.detector == module] = pair
    nphe0, nphe1 = events.area0 / unit[:, 0], events.area1 / unit[:, 1]
    nphe = nphe0 + nphe1
    flash = events.flash0 / unit[:, 0] + events.flash1 / unit[:, 1]  # photoelectrons per ns
    with np.errstate(all="ignore"):
        found = {
            "nphe": nphe,
            "Asynphe": (nphe0 - nphe1) / nphe,
            "flash": flash,
            "flash_share": flash / nphe,
            "prompt": events.prompt0 / unit[:, 0] + events.prompt1 / unit[:, 1],
            "per_peak": nphe / np.maximum(events.n0 + events.n1, 1),
        }
    status = end(end(events.status, nphe <= 0, Status.EMPTY), np.isnan(unit[:, 0]), Status.UNKNOWN_DETECTOR)
    used = [f"{name}{pmt}" for name in ("area", "single", "flash", "prompt") for pmt in (0, 1)]
    kept = {name: column for name, column in events.items() if name not in used}
    return Columns(kept | {name: values.astype(np.float32) for name, values in found.items()} | {"status": status})


def energy_of(events: Columns, light_yield: LightYield) -> Array:
    """keV, and NaN for a module that has no light yield."""
    if not isinstance(light_yield, list):
        return np.asarray(events.nphe / light_yield, np.float32)
    known = (events.detector >= 0) & (events.detector < len(light_yield))
    yields = np.array([*light_yield, np.nan])[np.where(known, events.detector, -1)]
    return np.asarray(events.nphe / yields, np.float32)
