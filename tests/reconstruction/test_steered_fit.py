"""The geometry of the reconstruction's fit and of its errors, against independent calculations."""

import numpy as np
import pytest
import torch
from support import config_of, random_events

from gvdnn.events.light import LIGHT_SPEED, track_residuals
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Columns
from gvdnn.networks.architecture import Architecture
from gvdnn.networks.ragged import Ragged
from gvdnn.networks.reconstructor import OUTPUTS, Reconstructor
from gvdnn.networks.tracks import Grouping, Track, View, angles_of, inverse
from gvdnn.reconstruction import accuracy
from gvdnn.reconstruction.track_fit import unit_vectors


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    architecture = config_of("train")["encoder"]["reconstruction"]["architecture"] | {"doubtful_hits": None}
    return Reconstructor(Architecture.parse(architecture)).eval()


def test_the_elimination_inverts_matrices_of_very_different_scales():
    torch.manual_seed(0)
    factors = torch.randn(20, 5, 9) * torch.logspace(-2, 2, 5)[:, None]
    matrices = factors @ factors.mT
    torch.testing.assert_close(inverse(matrices, torch.eye(5)), matrices.double().inverse().float(), rtol=2e-3, atol=0)


@pytest.mark.parametrize(("zenith", "azimuth"), [(40, 10), (5, 200), (120, 359)])
def test_steps_lead_to_the_track_that_made_the_hits(zenith, azimuth):
    places, direction = np.random.default_rng(0).uniform(-40, 40, (12, 3)), unit_vectors([zenith], [azimuth])
    muon = np.array([[*direction[0], 3, -2, 5, 0]])
    early, _ = track_residuals(np.array([0, 12]), np.zeros(12), *places.T.copy(), np.array([0, 1]), muon)
    hits = torch.tensor(np.column_stack([-LIGHT_SPEED * early, places]))
    point, direction = torch.zeros(1, 4).double(), torch.tensor(direction + 0.1)
    grouping = Grouping(Ragged.one(torch.zeros(5, 12)))
    for _ in range(4):
        view = View.of(hits, track := Track.along(point, direction), grouping)
        of_time = view.equations(0, view.distance)[:, 0]
        point, direction = track.after(torch.linalg.lstsq(of_time[:, :5], of_time[:, 5:]).solution.T)
    assert torch.cat(angles_of(direction)).tolist() == pytest.approx([zenith, azimuth], abs=0.05)


def test_the_ellipse_has_the_axes_of_the_covariance(network):
    events = Ragged.of(prepare(random_events([4, 9, 30, 60])))
    with torch.no_grad():
        found, scores = network.estimate(network.encoder(events)), network(events).scores.numpy()
    rows = Columns(zip(OUTPUTS, scores.T, strict=True))
    variances, axes = np.linalg.eigh(found.spread[:, [0, 1, 1, 2]].view(-1, 2, 2).double().numpy())
    sizes = np.minimum(found.log_ellipse.exp().numpy()[:, None] * np.sqrt(variances), 180)
    np.testing.assert_allclose(np.column_stack([rows.ellipse_minor, rows.ellipse_major]), sizes, rtol=1e-3)
    np.testing.assert_allclose(rows.ellipse_angle, np.degrees(np.arctan2(axes[:, 1, 1], axes[:, 0, 1])) % 180, atol=0.1)


def test_hits_that_leave_the_track_open_give_finite_outputs_and_gradients(network):
    """Hits on one module at one time, and on a string through the origin."""
    on_string = [[1, 50 * number, 0, 0, 15 * number] for number in range(4)]
    hits = torch.tensor([[1.0, 0, 0, 0, 0]] * 4 + on_string).T
    scores = network(Ragged(hits, torch.tensor([0, 4, 8]))).scores
    scores.sum().backward()
    assert scores.isfinite().all()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_an_ellipse_turns_from_growing_zenith_towards_growing_azimuth_and_wraps_round():
    errors = {"ellipse_major": 5, "ellipse_minor": 1, "ellipse_angle": 45, "radius_90": 4}
    truth = {"true_zenith": np.array([93, 87, 87, 94]), "true_azimuth": np.array([2, 356, 2, 3])}
    rows = Columns(
        {name: np.full(4, value) for name, value in {"zenith": 90, "azimuth": 359, **errors}.items()} | truth
    )
    assert accuracy.within_ellipse(rows).tolist() == [True, True, False, False]
    assert accuracy.angular_error(rows) == pytest.approx(2**0.5 * np.array([3, 3, 3, 4]), rel=1e-3)
    assert not accuracy.within_radius(rows).any()
