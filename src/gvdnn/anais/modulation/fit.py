"""The Poisson fit of all detectors together: a background of each one's own, and the modulation that they share."""

from dataclasses import dataclass

import numpy as np
from iminuit import Minuit
from iminuit.cost import poisson_chi2
from scipy import sparse
from scipy.linalg import orth

from gvdnn.anais.modulation.rates import Rates
from gvdnn.anais.modulation.settings import Background
from gvdnn.core.errors import UserError
from gvdnn.events.table import Array

MAX_INFLATION = 4.0  # of the amplitude's error, over that of the same exposure spread evenly on a known background


class Undetermined(UserError):
    """The data do not determine the amplitude."""


@dataclass(frozen=True)
class Fit:
    """Rates and amplitudes are in counts/keV/kg/day."""

    amplitudes: Array  # (waves,)
    covariance: Array  # (waves, waves)
    background: Array  # (bins,)
    signal: Array  # (bins,)
    chi2: float  # Pearson's, whose mean is right at low counts too
    ndof: int
    inflation: float  # see MAX_INFLATION


def waves(rates: Rates, period: float, phase: float) -> Array:
    """Return the cosine and the sine about day `phase`, each averaged over a bin's width: (bins, 2)."""
    angle = 2 * np.pi * (rates.day - phase) / period
    return np.asarray(np.sinc(rates.width / period) * np.column_stack([np.cos(angle), np.sin(angle)]))


def fit_rates(rates: Rates, background: Background, shapes: Array) -> Fit:
    """Fit the backgrounds, and one amplitude for each column of `shapes`, by maximum likelihood."""
    error = np.sqrt(rates.mean_rate / rates.exposure)  # of each bin's rate
    # Exponentials of similar lifetimes are nearly parallel, so Minuit gets an orthonormal basis of their span.
    blocks = [orth(background.terms(rates.day[rows]) / error[rows, None], 1e-9) for rows in rates.by_detector.values()]
    backgrounds = sparse.csr_array(sparse.block_diag(blocks))
    signals = shapes / error[:, None]
    scale = np.sqrt(2 / np.sum(error**-2))  # the amplitude's error at best
    distinct = signals - backgrounds @ (backgrounds.T @ signals)  # what no background can imitate
    inflation = 1 / max(scale * np.linalg.svd(distinct, compute_uv=False).min(), 1e-9)
    ndof = len(error) - backgrounds.shape[1] - shapes.shape[1]
    if inflation > MAX_INFLATION or ndof < 1:
        raise Undetermined(
            f"the live periods cannot tell an annual modulation from a background of {background}: the fit is "
            "degenerate. It needs data from more seasons or more years, or fewer background.lifetimes"
        )

    basis = sparse.csr_array(sparse.hstack([backgrounds, sparse.csr_array(signals * scale)]))
    design = sparse.csr_array(basis * (error * rates.exposure)[:, None])  # expected counts = design @ parameters
    start = np.linalg.solve((basis.T @ basis).toarray(), basis.T @ (rates.rate / error))
    values, covariance = _maximise_likelihood(design, rates.counts, start)
    own = slice(-shapes.shape[1], None)
    expected, signal = design @ values, shapes @ values[own] * scale
    return Fit(
        amplitudes=values[own] * scale,
        covariance=covariance[own, own] * scale**2,
        background=expected / rates.exposure - signal,
        signal=signal,
        chi2=float(np.sum((rates.counts - expected) ** 2 / expected)),
        ndof=ndof,
        inflation=float(inflation),
    )


def _maximise_likelihood(design: sparse.csr_array, counts: Array, start: Array) -> tuple[Array, Array]:
    """Return the parameters and their covariance. Minuit moves them by steps from `start`, which are of order 1."""
    transposed = design.T

    def expected(step: Array) -> Array:
        return np.asarray(np.maximum(design @ (start + step), 1e-9))

    def cost(step: Array) -> float:
        return float(poisson_chi2(counts, expected(step)))

    def gradient(step: Array) -> Array:
        return np.asarray(2 * (transposed @ (1 - counts / expected(step))))

    def hessian(step: Array) -> Array:
        return np.asarray(2 * (transposed * (counts / expected(step) ** 2) @ design).toarray())

    minuit = Minuit(cost, np.zeros(len(start)), grad=gradient, hessian=hessian)
    minuit.errors, minuit.tol = 1.0, 0.01
    minuit.migrad()
    minuit.hesse()
    values = start + np.array(minuit.values)
    if not (minuit.valid and minuit.accurate) or (design @ values).min() <= 1e-9:
        raise Undetermined(
            "the fit does not converge on a positive rate. It needs more counts in each bin, or fewer "
            "background.lifetimes"
        )
    return values, np.array(minuit.covariance)
