import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from catalogue.cases import (
    JUNE,
    RELEASED,
    THRESHOLD,
    catalogue,
    measured,
    performance,
    triggers,
    validate,
    write_folder,
    write_model,
)
from support import config_of

import gvdnn
from gvdnn.catalogue.expectation import effective_areas
from gvdnn.core.output import read_json, write_json
from gvdnn.events.detector import Detector
from gvdnn.events.sky import from_sky, to_sky
from gvdnn.pipeline.performance import Kept
from gvdnn.simulation.settings import Neutrinos

BAIKAL = Detector.named("baikal")
DAY = triggers(np.arange(0, 86_401, 50))  # one cluster-day of EAS


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def says(result, words):
    return any(words in notice for notice in result.notices)


def test_a_candidate_s_place_and_rates_are_those_calculated_by_hand():
    write_folder("a", [DAY, triggers([0, 5000], nu_logit=[3, 10])])
    first, second = catalogue("input=a").candidates.itertuples()
    assert (first.name, first.time_ns, first.mjd) == ("nu-20200601T000000.000000", JUNE, 59001)
    assert (first.ra, first.dec) == pytest.approx((217.021, -42.773), abs=2e-3)
    # The 95% limits of 100 and of 0 counts are 118.08 and 2.996, and each count stands for 0.864 a day.
    assert (first.false_per_day, second.false_per_day) == pytest.approx((102.02, 2.588), rel=1e-3)
    assert first.atmospheric_per_day == pytest.approx(259.2)
    assert (first.p_neutrino, second.p_neutrino) == pytest.approx((259.2 / 361.22, 172.8 / 175.39), rel=1e-3)


@pytest.mark.parametrize(("angle", "step"), [(0, (0.01, 0)), (90, (0, 0.02)), (135, (-0.01, 0.02))])
def test_the_error_ellipse_keeps_its_axis_on_the_sky(angle, step):
    write_folder("a", [triggers([0], nu_logit=3, ellipse_angle=angle)])
    (event,) = catalogue("input=a").candidates.itertuples()
    along = SkyCoord(*to_sky(30 + step[0], step[1], JUNE, BAIKAL.site), unit="deg")  # sin(zenith) is 1/2
    expected = SkyCoord(event.ra, event.dec, unit="deg").position_angle(along).deg % 180
    assert event.position_angle == pytest.approx(expected, abs=0.1)


def test_pieces_in_several_clusters_and_folders_are_one_event():
    write_folder("a", [triggers([10, 20, 30, 30], nu_logit=[8, 8, 4, 5], radius_90=5)])
    second = triggers([10 + 3e-6, 20 + 50e-6], nu_logit=4, cluster=2, radius_90=1)
    write_folder("b", [second], [triggers([10 - 2e-6, 40], cluster=3)])
    events = catalogue("input=[a,b]").candidates
    found = events[["cluster", "n_clusters", "n_clusters_passed", "n_live_clusters"]].to_numpy().tolist()
    assert found == [[2, 3, 2, 3], [1, 1, 1, 3], [2, 1, 1, 3], [1, 1, 1, 2], [1, 1, 1, 2]]
    assert events.name.is_unique


def test_without_time_stamps_ids_join_monte_carlo_but_not_runs_and_there_is_no_sky():
    pieces = {"nu_logit": [4, 5, np.nan], "cluster": [1, 2, 3], "event_id": "12"}
    monte_carlo = triggers(3 * [None], **pieces, run=None, season=None)
    write_folder("a", [monte_carlo], [monte_carlo.assign(n_hits=70)], [triggers(3 * [None], **pieces)])
    result = catalogue("input=a")
    assert result.candidates.n_clusters.tolist() == [3, 3, 1, 1]
    assert result.candidates[["mjd", "ra", "dec", "burst"]].isna().all(axis=None)
    assert result.exposure.cluster_days is None
    assert says(result, "have no time stamp, and therefore no sky position")


def test_an_unset_clock_gives_no_position_and_joins_nothing():
    write_folder("a", [triggers([0, 0], nu_logit=4, cluster=[1, 2]).assign(time_ns=5)])
    assert catalogue("input=a").candidates.ra.isna().tolist() == [True, True]


def test_live_time_leaves_out_gaps_and_excluded_runs_and_counts_a_copy_once():
    run = [triggers([30, 0, 60, 1000]), triggers([1040], nu_logit=4)]
    write_folder("a", run, [triggers([1050, 1100]), triggers([2000, 2010], run=8), triggers([0, 50], cluster=2)])
    write_folder("b", run, [triggers([5000, 5050], run=9, status="excluded")])
    result = catalogue("input=*")
    runs = result.runs()[["cluster", "run", "live_time", "candidates"]].to_numpy().tolist()
    assert runs == [[1, 7, 160, 1], [1, 8, 10, 0], [2, 7, 50, 0]]
    assert result.exposure.cluster_days == pytest.approx(220 / 86_400)
    assert says(result, "1 candidates stand twice")


def test_a_newer_threshold_applies_to_stored_scores():
    undirected = triggers([100], nu_logit=1, zenith=np.nan)
    write_folder(
        "a",
        [DAY, undirected, triggers([200, 300], nu_logit=[3, 5]), triggers([400], nu_logit=9, status="eas_suppressed")],
    )
    write_model(Path("tight"), threshold=5, measured=performance(eas=measured(20, (400, 100, 0, 0))))
    assert catalogue("input=a").candidates.nu_logit.tolist() == [3, 5]
    (event,) = catalogue("input=a", "model=tight").candidates.itertuples()
    assert (event.nu_logit, event.false_per_day) == pytest.approx((5, 2 * 2.588), rel=1e-3)
    looser = catalogue("input=a", "threshold=0.5")
    assert looser.candidates.nu_logit.tolist() == [1, 3, 5]
    assert says(looser, "1 of the 3 candidates have no direction")

    card = read_json(Path("tight/eas_suppression.json"))
    write_json(Path("tight/eas_suppression.json"), card | {"threshold": card["threshold"] | {"logit": -9}})
    with pytest.raises(gvdnn.UserError, match="its eas_suppression cuts otherwise than in a"):
        catalogue("input=a", "model=tight")
    write_json(Path("tight/eas_suppression.json"), card | {"weights_sha256": "other"})
    with pytest.raises(gvdnn.UserError, match="its eas_suppression is not the one that scored a"):
        catalogue("input=a", "model=tight")


def test_models_are_mixed_only_on_request_and_keep_their_own_rates():
    write_folder("a", [DAY, triggers([1], nu_logit=6)])
    other = performance(eas=measured(20, (400, 100, 0, 0)))
    write_folder("b", [DAY.assign(cluster=2), triggers([2], nu_logit=6, cluster=2)], model="b", measured=other)
    with pytest.raises(gvdnn.UserError, match="a and b were scored with different thresholds"):
        catalogue("input=[a,b]")
    assert len(catalogue("input=[a,b]", "threshold=4").cuts) == 1
    mixed = catalogue("input=[a,b]", "allow_mixed_models=true")
    assert mixed.candidates.false_per_day.tolist() == pytest.approx([2.588, 2 * 2.588], rel=1e-3)
    assert says(mixed, "2 different models")
    write_folder("c", [DAY], model="c", summary={"model": {"nu_selection": "other"}})
    with pytest.raises(gvdnn.UserError, match="a and c were scored with different models"):
        catalogue("input=[a,c]", "threshold=4")


def test_monte_carlo_without_a_live_time_takes_the_user_s_rates():
    write_folder("a", [DAY, triggers([1], nu_logit=6)], measured=performance(eas=measured(None, (400, 100, 0, 0))))
    without = catalogue("input=a")
    assert without.candidates[["false_per_day", "p_neutrino"]].isna().all(axis=None)
    assert says(without, "rates_hz.eas=")
    assert catalogue("input=a", "rates_hz.eas=10").candidates.false_per_day[0] == pytest.approx(2.588, rel=1e-3)


def test_another_background_counts_if_some_of_its_events_pass_and_is_named_otherwise():
    others = {"flash": measured(0.1, (100, 100, 100, 0)), "noise": measured(40, (0, 0, 0, 0), triggers=1000)}
    write_folder("a", [DAY, triggers([1], nu_logit=6)], measured=performance(**others))
    result = catalogue("input=a")
    assert 2.588 + 0.864 <= result.candidates.false_per_day[0] <= 2.588 + 1.021
    assert says(result, "leave out the background 'noise trigger': none of its 1,000")


def test_a_background_that_comes_near_the_threshold_counts_with_its_limit():
    noise = measured(40, (5, 0, 0, 0), triggers=1000)
    write_folder("a", [DAY, triggers([1], nu_logit=6)], measured=performance(noise=noise))
    limit = 40 * 86_400 * (1 - 0.05 ** (1 / 1000))
    assert catalogue("input=a").candidates.false_per_day[0] == pytest.approx(2.588 + limit, rel=1e-3)


def test_no_rate_is_quoted_for_data_that_contradicts_it():
    write_folder("many", [triggers(np.arange(0, 1000, 10), nu_logit=6)])
    write_folder("unfamiliar", [DAY, triggers([1], nu_logit=6)], summary={"unfamiliar": ["run.root"]})
    for name, cause in (("many", "far more than"), ("unfamiliar", "are unlike those")):
        result = catalogue(f"input={name}")
        assert (result.candidates.false_per_day.isna().all(), says(result, cause)) == (True, True)


def test_flashes_are_flagged_and_independent_candidates_are_not():
    random, positions = np.random.default_rng(0), BAIKAL.geometry.positions()

    def at(seconds, modules):
        return triggers(
            seconds, nu_logit=6, **{f"brightest_{axis}": positions[modules, n] for n, axis in enumerate("xyz")}
        )

    usual = at(random.uniform(0, 86_400, 200), random.integers(0, 288, 200))
    led = at(random.uniform(0, 86_400, 25), random.integers(100, 102, 25)).assign(n_hits=1)
    burst = at(40_000 + np.arange(6) / 2, random.integers(150, 288, 6)).assign(n_hits=2)
    write_folder("clean", [DAY, usual])
    assert not catalogue("input=clean").candidates[["same_place", "burst"]].any(axis=None)
    write_folder("flashes", [DAY, usual, led, burst])
    events = catalogue("input=flashes").candidates
    assert events[events.n_hits == 1].same_place.all()
    assert events[events.n_hits == 2].burst.all()
    assert events[events.n_hits == 60][["same_place", "burst"]].sum().max() <= 4  # those that are among them


def test_a_source_stands_out_from_shuffled_times_and_a_direction_in_the_detector_does_not():
    random = np.random.default_rng(0)
    seconds = random.uniform(0, 86_400, 120)
    zenith, azimuth = np.degrees(np.arccos(random.random(120))), random.uniform(0, 360, 120)
    ra, dec = random.normal([0, -50], 1, (12, 2)).T  # it lies across the map's edge
    zenith[:12], azimuth[:12] = from_sky(ra % 360, dec, JUNE + (seconds[:12] * 1e9).astype(int), BAIKAL.site)
    write_folder("source", [DAY, triggers(seconds, nu_logit=6, zenith=zenith, azimuth=azimuth)])
    spot = catalogue("input=source").spot
    assert SkyCoord(spot.ra, spot.dec, unit="deg").separation(SkyCoord(0, -50, unit="deg")).deg < 1
    assert (spot.n_candidates >= 12, spot.p_value) == (True, 0.005)
    write_folder("fixed", [DAY, triggers(seconds, nu_logit=6)])
    assert catalogue("input=fixed").spot.p_value > 0.5


def test_the_effective_area_is_the_rate_over_the_flux():
    flux = Neutrinos.parse(config_of("train")["simulation"]["nu_cosm"] | {"spectral_index": 2, "energy": [1e3, 1e5]})
    per_bin = flux.flux * 1e6 * np.array([1e-3 - 1e-4, 1e-4 - 1e-5]) * np.pi  # for half of the lower sky
    fractions = np.pad(np.outer([1, 3], [1, 10] * per_bin), [(1, 0), (1, 0)]) / 0.01
    kept = Kept(cos_zenith_edges=(-1, 0, 0.5, 1), log10_energy_edges=(2, 3, 4, 5), fractions=fractions.tolist())
    (area,) = effective_areas(performance(nu_cosm=measured(0.01, (9, 9, 9, 0), kept=kept, flux=flux))).values()
    assert area.edges.tolist() == [1e3, 1e4, 1e5]
    assert [one.value for one in area.areas] == pytest.approx([2, 20], rel=2e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: Path("a/_summary.json").unlink(), "a: has no _summary.json"),
        (lambda: Path("a/_manifest.json").unlink(), "a: is not a folder of gvdnn predict"),
        (lambda: next(Path("a").glob("part*")).unlink(), "a: has 0 rows, but its summary counts 1"),
        (lambda: next(Path("a").glob("part*")).write_text("x"), r"part-.*cannot be read"),
        (lambda: shutil.rmtree("a"), "a: no such folder"),
    ],
)
def test_a_damaged_folder_is_refused_by_name(change, message):
    write_folder("a", [triggers([0])])
    change()
    with pytest.raises(gvdnn.UserError, match=message):
        gvdnn.run("candidates", "input=a", output="sky")
    assert not Path("sky").exists()


def test_an_incomplete_folder_needs_consent():
    write_folder("a", [triggers([0])], summary={"complete": False, "failures": ["b.root: cannot be read"]})
    with pytest.raises(gvdnn.UserError, match=r"a: is incomplete \(b.root"):
        catalogue("input=a")
    assert says(catalogue("input=a", "allow_incomplete=true"), "b.root: cannot be read")


def test_a_folder_without_candidates_gives_the_columns_and_a_page():
    write_folder("a", [triggers([None])])
    gvdnn.run("candidates", "input=a", output="sky")
    table = pd.read_parquet("sky/candidates.parquet")
    assert (len(table), {"name", "ra", "dec", "mjd", "time_ns", "p_neutrino"} - set(table)) == (0, set())
    assert "There are no candidates." in Path("sky/candidates.html").read_text()


def test_a_folder_of_release_0_1_0_gives_a_catalogue_that_says_what_it_lacks():
    gvdnn.run("candidates", input=RELEASED / "scores", output="sky")
    table, stored = pd.read_parquet("sky/candidates.parquet"), pd.read_parquet(RELEASED / "scores")
    assert table.event_id.tolist() == stored[stored.candidate].event_id.tolist()
    assert table[["zenith", "ra", "false_per_day"]].isna().all(axis=None)
    page = Path("sky/candidates.html").read_text()
    assert all(words in page for words in ("no reconstruction stage", "no time stamp", "does not hold its model"))
    assert not Path("sky/alerts").exists()
    tighter = catalogue(f"input={RELEASED}/scores", f"model={RELEASED}/model", "threshold=3.2").candidates
    assert 0 < len(tighter) == (stored.candidate & (stored.nu_logit >= 3.2)).sum() < len(table)


def test_notices_are_tests_unless_told_otherwise_and_users_text_stays_text(shared_data):
    burst = triggers(5000 + np.arange(5) / 10, nu_logit=3)
    write_folder("=a", [DAY, triggers([0.25], nu_logit=6, source="=<b>"), burst], [DAY.assign(cluster=2)])
    gvdnn.run("candidates", input="=a", sheets=1, output="sky")
    (notice,) = map(read_json, Path("sky/alerts").iterdir())
    validate(notice, shared_data)
    assert (notice["alert_tense"], notice["trigger_time"]) == ("test", "2020-06-01T00:00:00.250000Z")
    assert (notice["ra"], notice["dec"], notice["ra_dec_error"]) == pytest.approx((217.022, -42.773, 2), abs=2e-3)
    assert notice["far"] == pytest.approx(2 * (2.588 + 172.8) / 86_400, rel=1e-3)
    first = pd.read_csv("sky/candidates.csv").iloc[0]
    assert (first.source, first.folder, first.time_ns) == ("'=<b>", "'=a", JUNE + 250_000_000)
    assert "=&lt;b&gt;" in Path("sky/candidates.html").read_text()
    assert read_json(Path("sky/candidates.json"))["thresholds"] == {"aaaaaaaa": THRESHOLD}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("alerts=current", "the input is simulated"),
        ("sheets=[nu-1]", "no candidate is called nu-1"),
        ("rates_hz.nu_cosm=1", "rates_hz.nu_cosm has no effect"),
        ("detector=orca6", "is of the detector baikal, not of orca6"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(setting, message):
    write_folder("a", [triggers([None])], summary={"input_is_simulated": True})
    with pytest.raises(gvdnn.UserError, match=message):
        gvdnn.run("candidates", "input=a", setting, output="sky")
