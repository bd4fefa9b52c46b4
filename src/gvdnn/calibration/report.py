"""The page of a calibration, which shows the data beside Monte Carlo before and after."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from gvdnn.calibration.comparison import Means
from gvdnn.calibration.results import Comparison, Goodness, Result
from gvdnn.calibration.summaries import MIN_LIT, Summary
from gvdnn.core.console import say
from gvdnn.events.calibration import Calibration
from gvdnn.reports.histograms import draw_measured, draw_ratio, draw_steps, draw_threshold, ratio_panels
from gvdnn.reports.notices import simulated_notice
from gvdnn.reports.page import Headline, Page, Plot, Section, Table, provenance_of
from gvdnn.reports.style import BLUE, ORANGE, legend_above, styled
from gvdnn.statistics.estimates import UNLIKELY
from gvdnn.statistics.histograms import Histogram, from_bins

TITLE = "Calibration of the Monte Carlo"
COLUMNS = 3
RATIOS = (0.6, 1.4)  # the range of the ratio panels
TERMS = {
    "Calibration": "here, tuning Monte Carlo (MC) to measured events, and not the detector's times and charges.",
    "Distortion": "one way in which MC is changed, such as a smearing of its times.",
    "Lit module": "one with a hit that is causally connected to two others within 50 m.",
    "Chi-square": f"is given over its degrees of freedom. The answer is no if a p-value is under {UNLIKELY:g}.",
}
DRAWN = (
    "Each event counts once, and the outer bins also hold all values beyond them. Error bars are 90% intervals, and "
    "triangles on the frame mark ratios beyond it."
)


def present(result: Result, fitted: Comparison, scores: Comparison | None, output: Path) -> None:
    """Write the page, and print its tables and its verdict."""
    labels = {name: summary.label for one in (fitted, scores) if one for name, summary in one.summaries.items()}
    rows = [(name, f"{one.value:.4g}", f"{one.error:.2g}") for name, one in result.strengths.items()]
    rows += [(name, "left out", why) for name, why in result.left_out.items()]
    strengths = Table(
        "The distortions that make Monte Carlo look most like the data, with errors of one standard deviation.",
        ("distortion", "value", "error"),
        rows,
    )
    distances = Table(
        "The chi-square between data and Monte Carlo in each histogram, over its degrees of freedom.",
        ("histogram", "before", "after", "p-value after"),
        [
            (labels[name], one.before, one.after, f"{one.after.p_value:.2g}")
            for name, one in result.goodness_of_fit.summaries.items()
        ],
    )
    counted = [f"{counts.selected:,} of {counts.drawn:,} in data.{name}" for name, counts in result.samples.items()]
    notices = [f"The fit compares the events with at least {MIN_LIT} lit modules: {' and '.join(counted)}."]
    if simulated := [f"data.{name}" for name, counts in result.samples.items() if counts.simulated]:
        notices.insert(0, simulated_notice(simulated))

    caption = "The histograms that were fitted, in data and in simulated EAS before and after the calibration."
    plots = [Plot("fitted", f"{caption} {DRAWN}", before_and_after(fitted))]
    if scores:
        caption = (
            "The model's scores, which were not fitted, in data and in simulated EAS before and after the calibration. "
            "Events that score above 99% of the EAS are left out, since neutrinos would be among them."
        )
        plots.append(Plot("scores", f"{caption} {DRAWN}", before_and_after(scores)))
    sections = [Section("Distortions", [strengths]), Section("Before and after", [*plots, distances])]
    verdict, provenance = _verdict(result.goodness_of_fit, labels), provenance_of(output)
    page = Page(TITLE, sections, [verdict], notices, provenance, TERMS, len(simulated) == len(result.samples))
    page.write(output / "calibration.html", pdfs=output / "figures")
    strengths.show()
    distances.show()
    page.show_first_screen()
    say(f"\nThe calibration is {Calibration.file_of(output)}, and its figures are in {output / 'calibration.html'}")


def _verdict(goodness: Goodness, labels: dict[str, str]) -> Headline:
    fit, scores = goodness.fit, goodness.scores
    detail = f"The chi-square is {fit.after} (p = {fit.after.p_value:.2g}), and was {fit.before} before the fit."
    if scores:
        detail += (
            f" For the model's scores, which were not fitted, it is {scores.after} (p = {scores.after.p_value:.2g})."
        )
    else:
        detail += " With no model= to check it, a fault in the timing between strings would go unseen."
    if not goodness.explains_data:
        worst = min(labels, key=lambda name: goodness.summaries[name].after.p_value)
        detail += (
            " The data differs in a way that the distortions cannot describe, and that their errors do not cover. "
            f"It shows most in this histogram: {labels[worst]}."
        )
    return Headline("Do the distortions explain the data?", "Yes" if goodness.explains_data else "No", detail)


def closing_figures(result: Result) -> list[tuple[str, float, float | None]]:
    """Return each figure's name, its value, and its error if it has one."""
    tests = {"the fit": result.goodness_of_fit.fit, "the scores": result.goodness_of_fit.scores}
    return [
        *((name, strength.value, strength.error) for name, strength in result.strengths.items()),
        *((f"p-value of {name}", test.after.p_value, None) for name, test in tests.items() if test),
    ]


@styled()
def before_and_after(compared: Comparison) -> Figure:
    """Draw each summary's histograms, and under them the data's ratio to Monte Carlo."""
    figure, pairs = ratio_panels(len(compared.summaries), COLUMNS, height=3)
    for number, ((upper, lower), (name, summary)) in enumerate(zip(pairs, compared.summaries.items(), strict=True)):
        data, edges = _histogram(compared.data.only(name), summary), summary.drawn_edges
        if summary.logarithmic:
            upper.set(xscale="log", yscale="log")
            lower.set_xticks(summary.edges[::2], [f"{edge:g}" for edge in summary.edges[::2]])
            lower.xaxis.minorticks_off()
        for means, label, colour in ((compared.before, "MC before", ORANGE), (compared.after, "MC after", BLUE)):
            simulated = _histogram(means.only(name), summary)
            draw_steps(upper, simulated, per_width=True, label=label, color=colour)
            draw_ratio(lower, data, simulated, RATIOS, color=colour)
        draw_measured(upper, data, per_width=True, label="data")
        if summary.threshold is not None and edges[0] < summary.threshold < edges[-1]:
            draw_threshold((upper, lower), summary.threshold, "the model's threshold")
        lower.set(xlabel=summary.label, xlim=(edges[0], edges[-1]))
        if number % COLUMNS == 0:
            upper.set_ylabel("fraction / bin width")
            lower.set_ylabel("data / MC")
    legend_above(figure)
    return figure


def _histogram(means: Means, summary: Summary) -> Histogram:
    return from_bins(summary.drawn_edges, means.values, np.diag(means.covariance))
