"""Absolute fluxes and rates, against other programs, the collaboration's figures and brute force."""

import numpy as np
import pytest
from simulation.cases import has_trigger, rate, sample, setup

from gvdnn.simulation.air_showers import BundleFlux
from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.muons import Losses, propagate
from gvdnn.simulation.neutrinos import intensity


# mulder 0.3.7 under 1,006 m of water, in muons per m^2, s and sr
@pytest.mark.parametrize(("zenith", "expected"), [(178, 8.99e-3), (135, 4.14e-3), (105, 2.44e-4), (96, 2.31e-6)])
def test_the_muon_intensity_is_mulders(zenith, expected):
    detector, simulation = setup(f"eas.zenith=[{zenith - 0.1},{zenith + 0.1}]")
    apparatus, losses = Apparatus.of(detector, simulation), Losses.of(simulation.muons)
    flux, rng, n = BundleFlux(simulation.eas, apparatus, losses), np.random.default_rng(0), 50_000
    sources = propagate(*flux.draw(n, rng), losses, apparatus.cluster, rng).sources
    through_centre = (sources["end"] > 0) & (np.hypot(sources["u"], sources["v"]) < 40)
    solid_angle = 2 * np.pi * np.sin(np.radians(zenith)) * np.radians(0.2)
    assert through_centre.sum() * flux.rate / n / (np.pi * 40**2) / solid_angle == pytest.approx(expected, rel=0.3)


def test_the_atmospheric_neutrino_flux_is_hondas():
    honda = [
        [4.11e-4, 5.29e-4, 9.66e-4],
        [2.37e-7, 3.63e-7, 7.63e-7],
        [6.84e-11, 1.27e-10, 4.12e-10],
    ]  # by nuflux 2.0.7
    energy, cos = np.meshgrid([1e2, 1e3, 1e4], [1, 0.5, 0.05], indexing="ij")
    np.testing.assert_allclose(intensity(setup()[1].nu_atm, energy, cos), honda, rtol=0.1)


@pytest.mark.parametrize(("energy", "area"), [(1e4, 0.33), (1e5, 4.4)])
def test_the_effective_area_at_high_energies_is_the_collaborations(energy, area):
    flat = ("nu_atm.flux=1", "nu_atm.spectral_index=0", "nu_atm.mesons=[]", "nu_atm.zenith=[0,60]")
    events = sample("nu_atm", 1000, *flat, f"nu_atm.energy=[{energy - 50},{energy + 50}]")
    assert rate(events) / (100 * np.pi) == pytest.approx(area, rel=0.3)
    assert 0 <= events.rows.muon_energy.min() < events.rows.muon_energy.max() < energy + 50


def test_rates_add_up_over_parts_of_the_sky():
    whole = sample("nu_atm", 10_000)
    assert rate(whole, whole.rows.zenith < 40) == pytest.approx(
        rate(sample("nu_atm", 3000, "nu_atm.zenith=[0,40]")), 0.08
    )


def test_the_rate_of_noise_triggers_is_that_of_chance_coincidences():
    """Windows that faint flashes opened hold noise that no trigger has selected."""
    loud = ("detector.modules.noise_charges=[[0.1,1],[1.5,0.4],[4.5,0.1],[9,1e-9]]", "detector.modules.merging=0")
    windows = sample("flash", 4000, *loud, "flash.energy=[1,3]", "flash.module_share=1")
    by_chance = -np.log1p(-has_trigger(windows.keep_hits(~windows.hits.signal)).mean()) / 5e-6
    assert rate(sample("noise", 10, *loud, "noise.scale=1", "noise.spread=0")) == pytest.approx(by_chance, rel=0.15)


def test_two_eas_come_at_the_square_of_the_rate_of_one():
    assert rate(sample("double_eas", 1000)) == pytest.approx(rate(sample("eas", 10_000)) ** 2 * 2.5e-6, rel=0.15)


def test_pseudo_data_has_the_live_time_of_its_eas():
    events = sample("exp", 2000)
    assert rate(events, events.rows.origin == "eas") == pytest.approx(rate(sample("eas", 10_000)), rel=0.15)
