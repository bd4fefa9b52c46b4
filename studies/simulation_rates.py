"""The simulator's muon intensity beside mulder's, and its trigger rates and effective area beside the collaboration's.

pip install mulder
python studies/simulation_rates.py [--picture FILE] [KEY=VALUE ...]
"""

import argparse

import mulder
import numpy as np

import gvdnn
from gvdnn.core.console import progress, show_table
from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.reports.style import panels, styled
from gvdnn.simulation.air_showers import BundleFlux
from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.muons import Losses, propagate
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation

ZENITHS = (179, 150, 135, 120, 110, 105, 100, 98, 96, 95, 94, 93)
HALF_BAND, RADIUS = 0.05, 40.0  # degrees round each zenith, and m round the cluster's centre
ENERGIES = np.geomspace(1e2, 1e6, 9)  # GeV
THEIR_AREAS = {1e2: 1.5e-4, 1e3: 9.3e-3, 1e4: 0.33, 1e5: 4.4}  # m^2 at trigger level, within 60 degrees of straight up


def settings(*overrides):
    config = gvdnn.configure("simulate", "sample=eas", *overrides)
    return Detector.named(config["detector"]), Simulation.parse(config["simulation"])


def sample(name, n_events, *overrides):
    return Events.concatenate(list(simulate(name, n_events, 1, *settings(*overrides))))


def our_intensity(zenith, overrides, n=300_000):
    """Count the drawn muons that cross a disc at the cluster's centre, per m^2, s and sr."""
    detector, simulation = settings(*overrides, f"simulation.eas.zenith=[{zenith - HALF_BAND},{zenith + HALF_BAND}]")
    apparatus, losses, rng = Apparatus.of(detector, simulation), Losses.of(simulation.muons), np.random.default_rng(0)
    flux = BundleFlux(simulation.eas, apparatus, losses)
    sources = propagate(*flux.draw(n, rng), losses, apparatus.cluster, rng).sources
    crossing = np.sum((sources["end"] > 0) & (np.hypot(sources["u"], sources["v"]) < RADIUS))
    solid_angle = 4 * np.pi * np.sin(np.radians(zenith)) * np.radians(HALF_BAND)
    return crossing * flux.rate / n / (np.pi * RADIUS**2) / solid_angle


def mulders_intensity(zenith, depth):
    meter = mulder.Fluxmeter(mulder.Layer(0.0, material="Water", density=1000.0), mode="mixed")
    meter.random.seed = 0
    energies = np.geomspace(1, 1e5, 26)
    flux, _ = np.asarray(meter.flux(altitude=-depth, elevation=zenith - 90.0, energy=energies, events=300)).T
    return np.trapezoid(flux * energies, np.log(energies))


def effective_area(energy, overrides):
    """Return the m^2 of one cluster at trigger level, for neutrinos within 60 degrees of straight up."""
    flat = {"flux": 1, "spectral_index": 0, "mesons": [], "zenith": "[0,60]", "energy": f"[{energy - 1},{energy + 1}]"}
    events = sample("nu_atm", 3000, *overrides, *(f"simulation.nu_atm.{key}={value}" for key, value in flat.items()))
    return len(events) / events.rows.live_time.sum() / (2 * np.pi)  # 2 GeV, and pi sr


def rates(overrides):
    eas, noise, nu_atm = (sample(name, 20_000, *overrides).rows for name in ("eas", "noise", "nu_atm"))
    yield "EAS triggers a second", len(eas.weight) / eas.live_time.sum(), 17
    yield "EAS triggers below 105 degrees, % (theirs: by mulder)", 100 * np.mean(eas.zenith < 105), 2.3
    yield "noise triggers a second", len(noise.weight) / noise.live_time.sum(), 41
    yield "nu_atm triggers a day, below 60 degrees", 86_400 * np.sum(nu_atm.zenith < 60) / nu_atm.live_time.sum(), 6.7


@styled()
def draw(intensities, areas, path):
    figure, (muons, neutrinos) = panels(1, 2, height=3.2)
    muons.plot(ZENITHS, intensities[:, 0], label="our simulator")
    muons.plot(ZENITHS, intensities[:, 1], "k.", label="mulder")
    muons.set(xlabel="zenith, degrees", ylabel="muons per m², s and sr", yscale="log")
    neutrinos.loglog(ENERGIES, areas, label="our simulator")
    neutrinos.loglog(THEIR_AREAS.keys(), THEIR_AREAS.values(), "k.", label="the collaboration")
    neutrinos.set(xlabel="neutrino energy, GeV", ylabel="effective area at trigger level, m²")
    muons.legend()
    neutrinos.legend()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture")
    parser.add_argument("overrides", nargs="*", help="as for gvdnn simulate")
    arguments = parser.parse_intermixed_args()
    overrides, intensities = arguments.overrides, np.zeros((len(ZENITHS), 2))
    depth = settings(*overrides)[0].water.depth
    with progress("muon intensity", len(ZENITHS)) as bar:
        for pair, zenith in zip(intensities, ZENITHS, strict=True):
            pair[:] = our_intensity(zenith, overrides), mulders_intensity(zenith, depth)
            bar.update()
    areas = [effective_area(energy, overrides) for energy in ENERGIES]
    figures = [
        *((f"muons per m^2, s and sr at {z} degrees", *pair) for z, pair in zip(ZENITHS, intensities, strict=True)),
        *((f"effective area at {e:g} GeV, m^2", np.interp(e, ENERGIES, areas), a) for e, a in THEIR_AREAS.items()),
        *rates(overrides),
    ]
    rows = [(name, f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}") for name, ours, theirs in figures]
    show_table("One cluster", ("", "ours", "theirs", "ratio"), rows)
    if arguments.picture:
        draw(intensities, areas, arguments.picture)


if __name__ == "__main__":
    main()
