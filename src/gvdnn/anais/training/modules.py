"""Which modules a training covers, and the checks that their counts can be compared."""

import numpy as np

from gvdnn.anais.modules import MAX_MODULES
from gvdnn.anais.selection.grid import Grid
from gvdnn.anais.times import is_date
from gvdnn.core.errors import UserError
from gvdnn.events.table import Array, Columns

MIN_NEUTRONS = 0.05  # of the median module's
MIN_RATE = 0.6  # likewise; the crystals' own backgrounds differ by less
MAX_GAPS = 0.05  # the fraction of the time in which only the other modules have events


def grid_of(background: Columns, neutrons: Columns, bins: list[float]) -> Grid:
    """Return the grid of the background's modules. Each must have `neutrons`, which are clean scintillation."""
    grid = Grid(np.unique(background.detector), np.array(bins))
    if len(grid.modules) > MAX_MODULES:
        raise UserError(f"data.background has {len(grid.modules):,} different detectors; the limit is {MAX_MODULES}")
    counts = grid.count(neutrons).sum(axis=1)
    if len(lacking := np.flatnonzero(counts <= MIN_NEUTRONS * np.median(counts))):
        module = grid.modules[lacking[0]]
        raise UserError(
            f"module {module} is in data.background, but data.neutron has {counts[lacking[0]]} usable events of it, so "
            f"its efficiency is unknown. If it is the blank module, set stage.blank_module={module}; "
            f"exclude.channels=[{2 * module}] leaves it out"
        )
    return grid


def refuse_unequal_live_times(grid: Grid, background: Columns, slow_p1: float, masses: Array) -> None:
    """Refuse one live time for all modules if some module plainly had less."""
    advice = "so it cannot have had the same live time; give stage.live_days as a list by module"
    upper_half = grid.edges[1:] > (grid.edges[0] + grid.edges[-1]) / 2  # there, slow pulses are scintillation
    counts = grid.count(background, background.P1 > slow_p1)[:, upper_half].sum(axis=1)  # noqa: SIM300
    expected = np.quantile(counts / masses, 0.5, method="higher") * masses
    if len(low := np.flatnonzero(counts + 3 * np.sqrt(counts + 1) < MIN_RATE * expected)):
        share = counts[low[0]] / expected[low[0]]
        raise UserError(f"module {grid.modules[low[0]]} has {share:.0%} of the others' scintillation per kg, {advice}")
    if "time" not in background or not is_date(background.time).all():
        return
    in_order = background.detector[np.argsort(background.time)]
    for module in grid.modules:
        places = np.flatnonzero(in_order == module)
        steps = np.diff(places, prepend=-1, append=len(in_order))
        gaps = steps[steps > 30 * len(in_order) / len(places)].sum() / len(in_order)
        if gaps > MAX_GAPS:
            raise UserError(f"module {module} has no events during {gaps:.0%} of data.background, {advice}")
