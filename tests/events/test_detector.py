from importlib.resources import files

import numpy as np
import pytest

from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector

BAIKAL = (files("gvdnn.conf") / "detector/baikal.yaml").read_text()


def test_channels_run_up_each_string():
    positions = Detector.named("baikal").geometry.positions()
    assert positions.shape == (288, 3)
    expected = [(-58.67, -4.28, -262.5), (-58.67, -4.28, 262.5), (-41.63, 44.30, -247.5)]
    np.testing.assert_allclose(positions[[0, 35, 37]], expected, atol=0.01)


def test_a_geometry_is_enough():
    detector = Detector.named("orca6")
    assert detector.trigger is None
    np.testing.assert_allclose(detector.geometry.positions().mean(axis=0), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("spacing: 15.0", "spacing: 0", "geometry.spacing=0"),
        ("spacing: 15.0", "spacing: 15,0", "geometry.spacing=15,0"),
        ("modules_per_string: 36", "modules_per_string: 1000000000", "geometry.modules_per_string"),
        ("reach: 150.0", "reach: 150.0\n  colour: blue", "unknown key water.colour"),
        ("low: 1.5", "low: 5", "trigger: low is above high"),
        ("window: 5000.0", "window: 5", "at least twice the coincidence"),
        ("[0.06, 0.36]", "[6, 36]", "modules.dead_share"),
        ("[0.31, 0.95]", "[0.31, 0.05]", "the second must fall"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, old, new, message):
    path = tmp_path / "mine.yaml"
    path.write_text(BAIKAL.replace(old, new))
    with pytest.raises(UserError, match=f"mine.yaml: .*{message}"):
        Detector.named(str(path))
