"""What the fits say, as `modulation.json` holds it. Amplitudes are in counts/keV/kg/day, and errors are 1 sigma."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import chi2, norm

from gvdnn.anais.modulation.fit import Fit, Undetermined, fit_rates, waves
from gvdnn.anais.modulation.rates import Rates
from gvdnn.anais.modulation.settings import Background, Modulation

MIN_COUNTS = 100  # of a detector


@dataclass(frozen=True)
class Value:
    value: float | None  # None while the analysis is blind
    error: float

    def __str__(self) -> str:
        digits = max(0, 1 - int(np.floor(np.log10(self.error))))
        return f"{'hidden' if self.value is None else f'{self.value:.{digits}f}'} ± {self.error:.{digits}f}"


@dataclass(frozen=True)
class Goodness:
    chi2: float
    ndof: int
    p_value: float


@dataclass(frozen=True)
class Compatibility:
    """How far the result lies from a hypothesis: in sigma, and as a two-sided p-value."""

    sigma: float
    p_value: float

    @classmethod
    def of(cls, difference: float, error: float) -> Self:
        sigma = abs(difference) / error
        return cls(sigma, float(2 * norm.sf(sigma)))

    def __str__(self) -> str:
        return f"{self.sigma:.1f} sigma (p = {self.p_value:.2g})"


@dataclass(frozen=True)
class FreePhase:
    """The modulation as `cosine` about the fixed phase plus `sine`, and the same as an amplitude and a phase."""

    cosine: Value
    sine: Value
    amplitude: Value  # it is never negative, so it is biased upwards while it is not well above its error
    phase: Value  # the day of the maximum
    no_modulation_p_value: float


@dataclass(frozen=True)
class Shift:
    background: str
    shift: float | None  # of the amplitude; None if that fit is degenerate
    error: float | None  # of that fit's amplitude
    goodness_of_fit: Goodness | None


@dataclass(frozen=True)
class Result:
    amplitude: Value  # at the fixed phase
    goodness_of_fit: Goodness
    no_modulation: Compatibility | None
    dama: Compatibility | None  # None where it has published no amplitude
    free_phase: FreePhase | None  # None if that fit is degenerate
    other_backgrounds: list[Shift]
    blind: bool = False

    def blinded(self) -> Self:
        """Keep only what does not depend on the amplitude."""
        hidden = Value(None, self.amplitude.error)
        return replace(self, amplitude=hidden, no_modulation=None, dama=None, free_phase=None, blind=True)


class Analysis(NamedTuple):
    result: Result
    fixed: Fit
    free: Fit | None


def analyse(rates: Rates, settings: Modulation) -> Analysis:
    _refuse_too_little(rates, settings.period)
    shapes = waves(rates, settings.period, settings.phase)
    fixed, free = fit_rates(rates, settings.background, shapes[:, :1]), None
    with suppress(Undetermined):
        free = fit_rates(rates, settings.background, shapes)
    amplitude, error, claim = float(fixed.amplitudes[0]), _error(fixed), settings.claim

    def shift(background: Background) -> Shift:
        try:
            other = fit_rates(rates, background, shapes[:, :1])
        except Undetermined:
            return Shift(str(background), None, None, None)
        return Shift(str(background), float(other.amplitudes[0]) - amplitude, _error(other), _goodness(other))

    result = Result(
        amplitude=Value(amplitude, error),
        goodness_of_fit=_goodness(fixed),
        no_modulation=Compatibility.of(amplitude, error),
        dama=Compatibility.of(amplitude - claim.amplitude, float(np.hypot(error, claim.error))) if claim else None,
        free_phase=_free_phase(free, settings) if free else None,
        other_backgrounds=[shift(background) for background in settings.other_backgrounds],
    )
    return Analysis(result.blinded() if settings.blind else result, fixed, free)


def _refuse_too_little(rates: Rates, period: float) -> None:
    if rates.span < period:
        raise Undetermined(
            f"the data span {rates.span:.0f} days, and an annual modulation needs at least a year ({period:g} days)"
        )
    if rates.width > period / 3:
        raise Undetermined(f"the bins lie {rates.width:.0f} days apart, and the fit needs at least three in a year")
    for name, rows in rates.by_detector.items():
        if (counts := rates.counts[rows].sum()) < MIN_COUNTS:
            raise Undetermined(f"detector {name} has {counts:.0f} counts, and its background needs {MIN_COUNTS}")


def _error(fit: Fit) -> float:
    return float(np.sqrt(fit.covariance[0, 0]))


def _goodness(fit: Fit) -> Goodness:
    return Goodness(fit.chi2, fit.ndof, float(chi2.sf(fit.chi2, fit.ndof)))


def _free_phase(fit: Fit, settings: Modulation) -> FreePhase:
    (cosine, sine), errors = fit.amplitudes.tolist(), np.sqrt(np.diag(fit.covariance)).tolist()
    size, angle, days = float(np.hypot(cosine, sine)), np.arctan2(sine, cosine), settings.period / (2 * np.pi)
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    angle_error = np.sqrt(across @ fit.covariance @ across) / max(size, 1e-12)
    return FreePhase(
        cosine=Value(cosine, errors[0]),
        sine=Value(sine, errors[1]),
        amplitude=Value(size, float(np.sqrt(along @ fit.covariance @ along))),
        phase=Value(float((settings.phase + angle * days) % settings.period), float(min(angle_error, np.pi) * days)),
        no_modulation_p_value=float(chi2.sf(fit.amplitudes @ np.linalg.solve(fit.covariance, fit.amplitudes), 2)),
    )
