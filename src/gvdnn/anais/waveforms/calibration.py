"""From charge to photoelectrons, and from photoelectrons to energy."""

from typing import Annotated

import numpy as np
from pydantic import PositiveFloat

from gvdnn.anais.modules import OneOrList, must_be
from gvdnn.anais.status import Status, mark
from gvdnn.events.table import Array, Columns

Pair = tuple[PositiveFloat, PositiveFloat]  # mV ns of one photoelectron, by PMT
Charges = Pair | dict[int, Pair]  # for every module, or by module
LightYield = Annotated[OneOrList, must_be("photoelectrons per keV, or a list of them by module")]


def fixed_charges(events: Columns, charges: Charges) -> Array:
    """Return each event's two charges, (events, 2), and NaN for a module that has none."""
    if not isinstance(charges, dict):
        return np.full((len(events.status), 2), charges)
    found = np.full((len(events.status), 2), np.nan)
    for module, pair in charges.items():
        found[events.detector == module] = pair
    return found


def count_photoelectrons(events: Columns, charges: Array) -> Columns:
    """Add the features that are in photoelectrons to measured waveforms. `charges` is (events, 2), in mV ns."""
    unit0, unit1 = charges.T
    nphe0, nphe1 = events.area0 / unit0, events.area1 / unit1
    nphe = nphe0 + nphe1
    flash = events.flash0 / unit0 + events.flash1 / unit1  # photoelectrons per ns
    with np.errstate(all="ignore"):
        found = {
            "nphe": nphe,
            "Asynphe": (nphe0 - nphe1) / nphe,
            "flash": flash,
            "flash_share": flash / nphe,
            "prompt": events.prompt0 / unit0 + events.prompt1 / unit1,
            "per_peak": nphe / np.maximum(events.n0 + events.n1, 1),
        }
    status = mark(mark(events.status, nphe <= 0, Status.EMPTY), np.isnan(unit0), Status.UNKNOWN_DETECTOR)
    used = [f"{name}{pmt}" for name in ("area", "single", "flash", "prompt") for pmt in (0, 1)]
    kept = {name: column for name, column in events.items() if name not in used}
    return Columns(kept | {name: values.astype(np.float32) for name, values in found.items()} | {"status": status})


def energy_of(events: Columns, light_yield: LightYield) -> Array:
    """Return the energies in keV, and NaN for a module that has no light yield."""
    if not isinstance(light_yield, list):
        return np.asarray(events.nphe / light_yield, np.float32)
    known = (events.detector >= 0) & (events.detector < len(light_yield))
    yields = np.array([*light_yield, np.nan])[np.where(known, events.detector, -1)]
    return np.asarray(events.nphe / yields, np.float32)
