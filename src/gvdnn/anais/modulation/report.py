"""The page of a modulation fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from gvdnn.anais.modulation.fit import Fit
from gvdnn.anais.modulation.rates import Rates
from gvdnn.anais.modulation.result import Analysis, Goodness, Result
from gvdnn.anais.modulation.settings import Modulation
from gvdnn.anais.selection.grid import span_of
from gvdnn.events.table import Array
from gvdnn.reports.page import Block, Headline, Page, Plot, Section, Table
from gvdnn.reports.style import BLUE, GREY, RED, label_grid, literal, panel_grid, panels, styled

UNIT = "counts/keV/kg/day"
POOR_FIT = 0.01  # a p-value
TERMS = {
    "Amplitude": "that of a cosine in time, which is fitted to all detectors on top of each one's own background.",
    "Distance": "how many standard deviations (sigma) the amplitude is from a hypothesis, with its p-value.",
    "DAMA/LIBRA": "the experiment that claims a modulation from dark matter.",
    "chi2/ndof": "the fit's chi-square over its degrees of freedom.",
    "Errors": "are statistical, and of one standard deviation.",
}


def page_of(
    rates: Rates,
    analysis: Analysis,
    settings: Modulation,
    year: int | None,
    notices: Sequence[str],
    provenance: Mapping[str, str | Sequence[str]],
    simulated: bool,
) -> Page:
    result = analysis.result
    control = ", in multiple hits" if settings.hits == "multiple" else ""
    days = f"days since 1 January {year}" if year else "time, days"
    fit, shown = analysis.fixed, rates.rate
    if settings.blind:  # a modulation of any phase is taken out of the points
        fit = analysis.free or fit
        fit, shown = replace(fit, signal=0 * fit.signal), shown - fit.signal
    subtracted = " The fitted modulation is subtracted, since the analysis is blind." if settings.blind else ""
    residuals = Plot(
        "residuals",
        "The rates minus each detector's fitted background, averaged over the detectors. The upper panel shows them "
        f"against time, and the lower one against the day of the year."
        f" Error bars are one standard deviation.{subtracted}",
        _residuals(rates, shown, fit, settings, days),
    )
    by_detector = Plot(
        "rates",
        f"The rate in each detector, corrected for efficiency, and the fit of background and modulation.{subtracted}",
        _rates(rates, shown, fit, days),
    )
    return Page(
        title=f"Annual modulation at {span_of(settings.energy)}{control}",
        notices=[*notices, *_warnings(analysis)],
        headlines=_headlines(result, settings),
        sections=[
            Section("Residuals", [residuals, results_table(result, settings)]),
            Section("Rates", [by_detector, _detectors_table(rates, analysis)]),
            Section("Other background models", _other_backgrounds(result, settings)),
        ],
        provenance=provenance,
        terms=TERMS,
        simulated=simulated,
    )


def results_table(result: Result, settings: Modulation) -> Table:
    rows: list[list[object]] = [
        [f"amplitude, with the maximum on day {settings.phase:g}", result.amplitude],
        ["goodness of fit", _goodness(result.goodness_of_fit)],
    ]
    if result.no_modulation:
        rows.append(["distance from no modulation", result.no_modulation])
    if result.dama:
        rows.append(["distance from DAMA/LIBRA", result.dama])
    if free := result.free_phase:
        rows += [
            ["amplitude, with a free phase", free.amplitude],
            ["day of its maximum", free.phase],
            ["p-value of no modulation at any phase", f"{free.no_modulation_p_value:.2g}"],
        ]
    return Table(f"The results of the fit. Amplitudes are in {UNIT}, and errors are statistical.", ["", "result"], rows)


def _warnings(analysis: Analysis) -> list[str]:
    warnings = []
    if analysis.result.blind:
        warnings.append("The analysis is blind. To see the amplitude, run it again with blind=false.")
    if analysis.result.goodness_of_fit.p_value < POOR_FIT:
        warnings.append(
            "The fit describes the rates poorly, so the amplitude's statistical error understates its uncertainty. "
            "Check the live times, and try another background."
        )
    if analysis.fixed.inflation > 1.5:
        warnings.append(
            "The backgrounds can imitate much of a modulation over these live periods. The error is "
            f"{analysis.fixed.inflation:.1f} times what the same exposure would give over many whole years."
        )
    if not analysis.free:
        warnings.append("The live periods cover too few seasons for a fit with a free phase.")
    return warnings


def _headlines(result: Result, settings: Modulation) -> list[Headline]:
    headlines = [Headline("Amplitude", str(result.amplitude), f"{UNIT}, with the maximum on day {settings.phase:g}")]
    if zero := result.no_modulation:
        headlines.append(Headline("Distance from no modulation", f"{zero.sigma:.1f} sigma", f"p = {zero.p_value:.2g}"))
    if result.dama and (claim := settings.claim):
        detail = f"p = {result.dama.p_value:.2g}, against {claim.amplitude:g} ± {claim.error:g}"
        headlines.append(Headline("Distance from DAMA/LIBRA", f"{result.dama.sigma:.1f} sigma", detail))
    fit = result.goodness_of_fit
    return [*headlines, Headline("Goodness of fit", f"p = {fit.p_value:.2g}", f"chi2/ndof = {fit.chi2:.0f}/{fit.ndof}")]


def _goodness(fit: Goodness) -> str:
    return f"chi2/ndof = {fit.chi2:.0f}/{fit.ndof} (p = {fit.p_value:.2g})"


def _detectors_table(rates: Rates, analysis: Analysis) -> Table:
    expected = (analysis.fixed.background + analysis.fixed.signal) * rates.exposure
    chi2 = (rates.counts - expected) ** 2 / expected
    rows = [
        [
            name,
            len(bins),
            f"{rates.counts[bins].sum():,.0f}",
            f"{rates.exposure[bins].sum():,.0f}",
            f"{rates.mean_rate[bins[0]]:.3f}",
            f"{chi2[bins].sum():.0f}",
        ]
        for name, bins in rates.by_detector.items()
    ]
    header = ["detector", "bins", "counts", "exposure", "mean rate", "chi2"]
    caption = f"The data of each detector. Exposures are in keV kg days, times the efficiency. Rates are in {UNIT}."
    return Table(caption, header, rows)


def _other_backgrounds(result: Result, settings: Modulation) -> list[Block]:
    rows = [
        [other.background, f"{other.shift:+.5f}", f"{other.error:.5f}", _goodness(other.goodness_of_fit)]
        if other.goodness_of_fit
        else [other.background, "", "", "the fit is degenerate"]
        for other in result.other_backgrounds
    ]
    caption = (
        f"How the amplitude moves with another model of the background, in {UNIT}. A shift measures the systematic "
        "error only if its model fits about as well as the main one."
    )
    return [
        f"In the main fit, each detector has its own background: {settings.background}.",
        Table(caption, ["background", "shift", "statistical error", "goodness of fit"], rows),
    ]


@styled()
def _residuals(rates: Rates, shown: Array, fit: Fit, settings: Modulation, days_label: str) -> Figure:
    period = settings.period
    residual, weight = shown - fit.background, rates.exposure / (fit.background + fit.signal)
    curves = []
    if not settings.blind:
        curves.append((fit.amplitudes[0], {"color": RED, "label": "fit"}))
    if claim := settings.claim:
        curves.append((claim.amplitude, {"color": BLUE, "ls": "--", "label": "DAMA/LIBRA"}))
    figure, axes = panels(2, 1, height=3.0)
    views = (
        (rates.day, max(rates.width, period / 12), days_label),
        (rates.day % period, period / 12, "day of the year"),
    )
    for axis, (day, width, label) in zip(axes, views, strict=True):
        numbers, groups = np.unique(day // width, return_inverse=True)
        total = np.bincount(groups, weight)
        where, mean = (np.bincount(groups, weight * values) / total for values in (day, residual))
        extent = np.abs([where - numbers * width, (numbers + 1) * width - where])
        axis.errorbar(where, mean, total**-0.5, extent, fmt="o", color="black", lw=0.8, ms=3)
        axis.axhline(0, color=GREY, lw=0.8)
        days = np.linspace(day.min(), day.max(), 1000)
        for amplitude, style in curves:
            axis.plot(days, amplitude * np.cos(2 * np.pi * (days - settings.phase) / period), **style)
        axis.set_xlabel(label)
    label_grid(figure, y=f"residual rate, {UNIT}")
    return figure


@styled()
def _rates(rates: Rates, shown: Array, fit: Fit, days_label: str) -> Figure:
    detectors, model = rates.by_detector, fit.background + fit.signal
    figure, axes = panel_grid(len(detectors))
    for axis, (name, bins) in zip(axes, detectors.items(), strict=True):
        error = np.sqrt(model[bins] / rates.exposure[bins])
        day, rate = rates.day[bins], shown[bins]
        axis.errorbar(day, rate, error, fmt=".", color=GREY, lw=0.5, ms=2, rasterized=True, label="data")
        axis.plot(day, model[bins], color=RED, zorder=3, label="fit")
        margin = 6 * np.median(error)  # a bin with next to no live time would set the scale
        axis.set(title=literal(f"detector {name}"), ylim=(model[bins].min() - margin, model[bins].max() + margin))
    label_grid(figure, days_label, f"rate, {UNIT}")
    return figure
