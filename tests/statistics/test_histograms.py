import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import chi2

from gvdnn.statistics.histograms import contents, from_bins, histogram, normalised, ratios

EDGES = np.array([0, 1, 2, 4.0])


def test_the_outer_bins_hold_what_lies_beyond_them_and_nan_is_left_out():
    filled = histogram(np.float32([-np.inf, 0.5, 4, 9, np.nan]), EDGES, np.array([1, 2, 3, 4, 5.0]))
    assert (filled.values().tolist(), filled.variances().tolist()) == ([3, 0, 7], [5, 0, 25])


def test_bins_have_poisson_intervals_and_an_empty_one_has_an_upper_limit():
    full, empty, _ = contents(normalised(histogram(np.repeat([0.5, 3], [4, 96]), EDGES, np.full(100, 0.3))))
    assert (full.value, full.low, full.high) == pytest.approx([0.04, *chi2.ppf([0.05, 0.95], [8, 10]) / 200])
    assert (empty.value, empty.high) == (None, pytest.approx(-np.log(0.05) / 100))


def test_a_ratio_with_an_empty_bin_is_a_limit():
    only_below, only_above, neither = ratios(
        from_bins(EDGES, np.array([0, 9, 0])), from_bins(EDGES, np.array([9, 0, 0]))
    )
    assert (only_below.value, only_below.high) == (None, pytest.approx(0.05 ** (-1 / 9) - 1))
    assert (only_above.low, only_above.high) == (pytest.approx(1 / only_below.high), None)
    assert f"{neither:.1f}" == "unknown"


def test_the_ratio_to_a_weighted_sample_covers_the_truth():
    random, edges = np.random.default_rng(0), np.linspace(0, 1, 401)
    data = histogram(random.random(8000), edges)
    simulated = histogram(random.random(20_000), edges, random.uniform(0, 0.4, 20_000))
    assert 0.88 < np.mean([one.low < 2 < one.high for one in ratios(data, simulated)]) < 0.97


def test_statistics_load_neither_matplotlib_nor_torch():
    modules = ", ".join(f"gvdnn.statistics.{name}" for name in ("comparisons", "cut_flow", "histograms", "tails"))
    script = (
        f"import sys, gvdnn.reports.notices, {modules}; sys.exit('matplotlib' in sys.modules or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
