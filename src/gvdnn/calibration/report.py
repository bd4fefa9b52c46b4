"""What a person sees of a calibration: tables, and data beside Monte Carlo before and after."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gvdnn.calibration.comparison import Means
from gvdnn.calibration.fit import PARAMETERS
from gvdnn.calibration.summaries import MIN_LIT, Summary
from gvdnn.core.console import say, show_table
from gvdnn.reports.page import Headline, Page, Plot, Section, Table, provenance_of
from gvdnn.reports.style import BLUE, GREY, ORANGE, panels, styled

COLUMNS = 3
SIMULATED = {"before": ("MC before", ORANGE), "after": ("MC after", BLUE)}

Comparison = tuple[dict[str, Summary], dict[str, Means]]  # the means are of `data`, `before` and `after`


def present(result: dict[str, Any], comparisons: dict[str, Comparison], output: Path) -> None:
    goodness = result["goodness_of_fit"]
    labels = {name: summary.label for summaries, _ in comparisons.values() for name, summary in summaries.items()}

    def chi2(numbers: dict[str, float]) -> str:
        return f"{numbers['chi2']:,.0f} / {numbers['degrees_of_freedom']}"

    rows: list[tuple[str, ...]]
    rows = [(n, f"{result[n]['value']:.4g}", f"{result[n]['error']:.2g}") for n in PARAMETERS if n in result]
    rows += [(name, "left out", why) for name, why in result["left_out"].items()]
    strengths = Table("The distortions that make Monte Carlo look like the data.", ("", "value", "error"), rows)
    rows = [(labels[n], chi2(g["before"]), chi2(g), f"{g['p_value']:.2g}") for n, g in goodness["summaries"].items()]
    distances = Table("Chi-square over degrees of freedom.", ("summary", "before", "after", "p-value"), rows)

    detail = f"Chi-square is {chi2(goodness)} (p = {goodness['p_value']:.2g}), from {chi2(goodness['before'])} before."
    if scores := goodness["scores"]:
        detail += f" For the model's scores, which were not fitted, it is {chi2(scores)} (p = {scores['p_value']:.2g})."
    else:
        detail += " With no model= to check it, a fault in the timing between strings would go unseen."
    if not goodness["explains_data"]:
        worst = min(labels, key=lambda name: goodness["summaries"][name]["p_value"])
        detail += f" The data has something more, which no error here covers. It shows most in: {labels[worst]}."
    verdict = Headline("Do the distortions explain the data?", "Yes" if goodness["explains_data"] else "No", detail)
    counted = [f"{about['selected']:,} of {about['drawn']:,} in {name}" for name, about in result["samples"].items()]
    notices = [f"Events that light {MIN_LIT} modules are compared: {' and '.join(counted)}."]
    if simulated := [name for name, about in result["samples"].items() if about["simulated"]]:
        notices.append(f"Simulated by gvdnn: {', '.join(simulated)}. These figures are not a collaboration's.")

    captions = {
        "fitted": "What was fitted. Bins differ in width, the outer ones are open, and far ratios sit on the frame.",
        "scores": "What was not: the model's scores, without the tail in which neutrinos would be.",
    }
    pictures = [Plot(name, captions[name], before_and_after(*compared)) for name, compared in comparisons.items()]
    sections = [Section("Distortions", [strengths]), Section("Before and after", [*pictures, distances])]
    page = Page("Calibration", sections, [verdict], notices, provenance_of(output))
    page.write(output / "calibration.html", pdfs=output / "figures")
    for table in (strengths, distances):
        show_table(table.caption, table.header, table.rows)
    for line in (*notices, f"{verdict.question} {verdict.answer}. {detail}"):
        say(line)
    say(f"The calibration is {output / 'calibration.json'}, and its figures are in {output / 'calibration.html'}")


@styled()
def before_and_after(summaries: dict[str, Summary], means: dict[str, Means]) -> Figure:
    """Each summary's histograms, and under them the data's ratio to Monte Carlo."""
    n_rows = -(-len(summaries) // COLUMNS)
    figure, axes = panels(2 * n_rows, COLUMNS, height=1.45, height_ratios=[3, 2] * n_rows)
    for number, (name, summary) in enumerate(summaries.items()):
        place = number + number // COLUMNS * COLUMNS
        shares, ratios, data = axes[place], axes[place + COLUMNS], means["data"].only(name)
        edges = np.arange(len(summary.edges) + 2)
        centres, variance = edges[:-1] + 0.5, np.diag(data.covariance)
        shares.errorbar(centres, data.values, np.sqrt(variance), fmt=".", color="black", label="data", zorder=3)
        for sample, (label, colour) in SIMULATED.items():
            mc = means[sample].only(name)
            shares.stairs(mc.values, edges, color=colour, label=label)
            expected = np.where(mc.values > 0, mc.values, np.nan)
            errors = np.sqrt(variance + np.diag(mc.covariance)) / expected
            ratios.errorbar(centres, np.clip(data.values / expected, 0.62, 1.38), errors, fmt=".", color=colour)
        ratios.axhline(1, color=GREY, linewidth=1)
        ratios.set(ylim=(0.6, 1.4), xlabel=summary.label)
        for panel in (shares, ratios):
            panel.set_xticks(edges[1:-1], [f"{edge:g}" * (panel is ratios) for edge in summary.edges], fontsize=7)
            panel.set_xlim(edges[0], edges[-1])
        if number % COLUMNS == 0:
            shares.set_ylabel("share")
            ratios.set_ylabel("data / MC")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    for panel in axes:
        if not panel.has_data():
            panel.remove()
    return figure
