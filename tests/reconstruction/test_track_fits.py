import numpy as np
import pytest
from support import config_of, random_events, simulated

from gvdnn.events.detector import Detector
from gvdnn.events.prepare import prepare
from gvdnn.events.selection import Selection
from gvdnn.events.table import Columns, Events
from gvdnn.reconstruction.scan_fit import _aligned_cliques, _causal_cliques, scan_fit
from gvdnn.reconstruction.track_fit import angles_of, fit_tracks, sky, space_time
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation

MODULES = Detector.named("baikal").geometry.positions()


def muon(zenith, azimuth, n_noise=0, reach=30):
    """The modules near a track, hit exactly when its light arrives, and noise hits that are far from that."""
    theta, phi = np.radians([zenith, azimuth])
    direction = np.array([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])
    offset = MODULES - [8, -5, 20]
    distance = np.linalg.norm(np.cross(offset, direction), axis=1)
    t = (offset @ direction + distance * np.tan(np.arccos(1 / 1.37))) / 0.299792458
    random = np.random.default_rng(0)
    near, noise = np.flatnonzero(distance < reach), random.choice(len(MODULES), n_noise)
    t = np.concatenate([t[near], t[noise] + random.choice([-1, 1], n_noise) * random.uniform(400, 2000, n_noise)])
    x, y, z = MODULES[np.concatenate([near, noise])].T
    hits = Columns(q=random.uniform(1, 2, len(t)), t=t, x=x, y=y, z=z, signal=np.arange(len(t)) < len(near))
    return prepare(Events(np.array([0, len(t)]), hits, Columns()))


@pytest.mark.parametrize(("zenith", "azimuth"), [(20, 40), (60, 200), (85, 310), (140, 100)])
def test_the_fit_finds_the_direction_of_an_exact_track(zenith, azimuth):
    found = np.concatenate(angles_of(fit_tracks(muon(zenith, azimuth, reach=40))))
    assert found == pytest.approx([zenith, azimuth], abs=0.1)


def test_stray_hits_do_not_pull_the_fit():
    assert np.concatenate(angles_of(fit_tracks(muon(50, 120, n_noise=3)))) == pytest.approx([50, 120], abs=1)


def test_too_few_hits_give_no_track_and_no_mask():
    events = prepare(random_events([0, 4, 5, 0]))
    assert np.isnan(fit_tracks(events)).any(axis=1).tolist() == [True, True, False, True]
    assert not scan_fit(events).any()


def test_the_grid_leaves_no_direction_far_from_a_point():
    directions = np.random.default_rng(0).normal(size=(2000, 3))
    cosines = (directions / np.linalg.norm(directions, axis=1)[:, None]) @ sky(6).T
    assert np.degrees(np.arccos(cosines.max(axis=1))).max() < 5


@pytest.mark.parametrize(("zenith", "azimuth"), [(30, 10), (70, 250), (150, 170)])
def test_scan_fit_picks_a_track_out_of_noise(zenith, azimuth):
    event = muon(zenith, azimuth, n_noise=60)
    assert np.array_equal(scan_fit(event), event.hits.signal)


def test_scan_fit_finds_nothing_in_noise_alone():
    events = simulated("nu_atm", 300)
    noise = events.keep_hits(~events.hits.signal)
    assert np.mean(noise.count(scan_fit(noise)) > 0) < 0.03


def test_scan_fit_is_pure_and_efficient_on_single_muons():
    no_showers = Simulation.parse(config_of("train", "simulation.nu_atm.cascade_share=[0,0]")["simulation"])
    events = Events.concatenate(list(simulate("nu_atm", 3000, 7, Detector.named("baikal"), no_showers)))
    events = events.take(Selection(8, 3).passes(events, events.hits.signal))
    mask, signal = scan_fit(events), events.hits.signal
    assert signal[mask].mean() > 0.95
    assert mask[signal].mean() > 0.7
    assert mask[signal & events.per_hit(events.count(mask) > 0)].mean() > 0.8  # where it finds a track


def test_cliques_are_linked_throughout_and_cannot_grow():
    hits, directions = space_time(muon(65, 30, n_noise=40)), sky(40)
    space, dt = hits[:, None, :3] - hits[:, :3], hits[:, None, 3] - hits[:, 3]
    distance, c = np.linalg.norm(space, axis=2), 0.299792458
    graphs = [(abs(dt) < distance * 1.37 / c + 30) & (abs(abs(dt) - distance / c) <= 137)] * len(hits)
    for direction in directions:
        across = np.linalg.norm(np.cross(space, direction), axis=2)
        graphs.append((abs(dt - space @ direction / c) <= np.sqrt(1.37**2 - 1) * across / c + 30) & (across <= 66))
    for graph, clique in zip(graphs, [*_causal_cliques(hits), *_aligned_cliques(hits, directions)], strict=True):
        linked = (graph & (distance > 0)) | np.eye(len(hits), dtype=bool)
        assert np.array_equal(linked[clique].all(axis=0), clique)
