import numpy as np
import pytest

from gvdnn.reports.histograms import draw_measured, draw_ratio, draw_steps, draw_threshold, ratio_panels
from gvdnn.reports.style import legend_above
from gvdnn.statistics.histograms import from_bins

EDGES = np.array([0, 1, 2, 4, 8.0])


def marked(axes, marker):
    return [tuple(point) for line in axes.lines if line.get_marker() == marker for point in line.get_xydata()]


def test_a_comparison_has_true_widths_limits_for_empty_bins_and_far_ratios_on_the_frame():
    data, simulated = from_bins(EDGES, np.array([8, 90, 6, 0])), from_bins(EDGES, np.array([4, 1, 0, 8]))
    figure, ((upper, lower), *_) = ratio_panels(3, columns=2)
    draw_steps(upper, simulated, per_width=True, band=True, label="MC")
    draw_measured(upper, data, per_width=True, label="data")
    draw_ratio(lower, data, simulated, (0.1, 10))
    draw_threshold((upper, lower), 3)
    legend_above(figure)

    assert upper.patches[0].get_data().values.tolist() == [4, 1, 0, 2]
    assert marked(upper, ".")[:3] == [(0.5, 8), (1.5, 90), (3, 3)]
    assert marked(upper, "v") == [(6, pytest.approx(-np.log(0.05) / 4))]
    assert marked(lower, ".")[0] == (0.5, 2)
    assert marked(lower, "^") == [(1.5, 10), (3, 10)]
    assert sorted(text.get_text() for text in figure.legends[0].get_texts()) == ["MC", "data", "threshold"]
    assert len(figure.axes) == 6
