"""The report's figures on direction and energy."""

import numpy as np
import pytest

from gvdnn.evaluation import reconstruction
from gvdnn.evaluation.names import label_of
from gvdnn.pipeline.status import Status
from gvdnn.reconstruction.track_fit import unit_vectors


def test_the_figures_are_those_of_the_candidates_predictions(pipeline, files, results):
    verdicts, truth = pipeline.judge(files.events["nu_cosm"], cascade=True), files.events["nu_cosm"].rows
    chosen = (verdicts.status == Status.candidate) & (verdicts.rows.n_signal_strings >= 3)
    rows, truth = verdicts.rows.take(chosen), truth.take(chosen)
    cosines = np.sum(unit_vectors(rows.zenith, rows.azimuth) * unit_vectors(truth.zenith, truth.azimuth), axis=1)
    errors = np.degrees(np.arccos(cosines))

    found = results.reconstruction.samples[label_of("nu_cosm")].by_strings["3 or more"]
    assert found.events == len(errors) > 50
    assert found.within_radius_90.passed == np.sum(errors <= rows.radius_90)
    assert found.median_degrees.value == pytest.approx(np.median(errors), rel=0.05)
    assert results.directions[label_of("nu_cosm")]["reconstruction"].events > 0
    table, *plots = reconstruction.blocks(results.reconstruction)
    assert "the muon's energy" in table.caption
    assert [plot.name for plot in plots] == ["coverage", "energy_response"]
