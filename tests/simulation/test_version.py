"""Caches trust `VERSION`. When this fails, raise it, and add the new figures under the new number."""

import pytest
from simulation.cases import sample, setup

from gvdnn.simulation import VERSION
from gvdnn.simulation.simulator import SAMPLES, sample_identity

# Of five events: their hits, and the sums of their charge, squared time and live time. The events are few, so that
# another processor's rounding is most unlikely to turn a decision and change the random numbers that follow.
PINNED = {
    2: {
        "eas": (381, 461.356, 7.14594e8, 0.560113),
        "nu_atm": (343, 440.557, 6.78637e8, 56505.5),
        "nu_cosm": (387, 865.994, 6.91028e8, 2.60686e7),
        "exp": (255, 290.047, 5.52033e8, 0.164602),
        "noise": (444, 480.095, 8.70324e8, 0.138966),
        "flash": (416, 11546.2, 7.23988e8, 432000),
        "double_eas": (378, 549.244, 7.21374e8, 155194),
    },
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_events_of_a_seed_change_only_with_the_version(name):
    events = sample(name, 5, "exp.noise_share=0.4", seed=0)
    figures = (events.n_hits.sum(), events.hits.q.sum(), (events.hits.t**2).sum(), events.rows.live_time.sum())
    assert figures == pytest.approx(PINNED[VERSION][name], rel=1e-4)


def test_a_samples_identity_holds_the_settings_that_decide_it_and_no_others():
    def changed(override):
        return {name for name in SAMPLES if sample_identity(name, *setup(override)) != sample_identity(name, *setup())}

    assert changed("eas.knee=1e6") == {"eas", "double_eas", "exp"}
    assert changed("nu_atm.flux=1") == {"nu_atm", "exp"}
    assert changed("noise.scale=1") == {"noise"}
    assert changed("muons.shower_light=4") == set(SAMPLES) - {"noise"}
    assert changed("detector.trigger.high=5") == set(SAMPLES)
