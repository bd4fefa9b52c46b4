"""How gain, baseline noise and trigger time move from period to period."""

import pandas as pd
from matplotlib.figure import Figure

from gvdnn.anais.waveforms.gains import Gains
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import BLUE, ORANGE, label_grid, panel_grid, panels, styled


def stability_blocks(gains: Gains, caption: str = "The charge of one photoelectron, mV ns") -> list[Block]:
    """Return the plots, if there is more than one period, and the table of charges."""
    rows = []
    for row in gains.as_table().to_dict("records"):
        period = (
            "no dates" if pd.isna(row["first_day"]) else "{first_day:%Y-%m-%d} to {last_day:%Y-%m-%d}".format_map(row)
        )
        charges = [f"{row[f'charge{pmt}']:.2f} ± {row[f'error{pmt}']:.2f}" for pmt in (0, 1)]
        rows.append([row["detector"], period, f"{row['events']:,}", *(charges if row["measured"] else ["too few"] * 2)])
    header = ["module", "period", "events", "PMT 0", "PMT 1"]
    table = Table(caption, header, rows, folded=True)
    if not gains.has_periods:
        return [table]
    charge = "The charge of one photoelectron in each module and period, with an error of one standard deviation."
    baseline = "The mean RMS of the baseline, and the mean time of the trigger in the record, by module and period."
    return [
        Plot("stability-of-gain", charge, _charges(gains)),
        Plot("stability-of-baseline", baseline, _baselines(gains)),
        table,
    ]


@styled()
def _charges(gains: Gains) -> Figure:
    modules = gains.as_table().query("measured").dropna(subset="first_day").groupby("detector")
    figure, axes = panel_grid(len(modules), height=2.2, sharex=True)
    for axis, (module, own) in zip(axes, modules, strict=True):
        middle = own["first_day"] + (own["last_day"] - own["first_day"]) / 2
        for pmt, colour in enumerate((BLUE, ORANGE)):
            charge, error = own[f"charge{pmt}"], own[f"error{pmt}"]
            axis.errorbar(middle, charge, error, fmt=".-", color=colour, lw=0.7, label=f"PMT {pmt}")
        axis.set_title(f"module {module}")
        axis.tick_params("x", rotation=45)
    label_grid(figure, "date, UTC", "charge of one photoelectron, mV ns")
    return figure


@styled()
def _baselines(gains: Gains) -> Figure:
    figure, (left, right) = panels(1, 2, height=3.2)
    for module, own in gains.as_table().dropna(subset="first_day").groupby("detector"):
        left.plot(own["first_day"], (own["rms0"] + own["rms1"]) / 2, lw=0.8, label=f"module {module}")
        right.plot(own["first_day"], own["t0"], lw=0.8)
    for axis, label in ((left, "baseline RMS, mV"), (right, "trigger time t0, ns")):
        axis.set_ylabel(label)
        axis.tick_params("x", rotation=45)
    label_grid(figure, "date, UTC")
    return figure
