"""From a simulated source, through the shipped model, to the sky map and the alerts."""

import shutil

import awkward as ak
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from catalogue.cases import RELEASED, validate

import gvdnn
from gvdnn.core.output import read_json
from gvdnn.pipeline.folder import PRETRAINED
from gvdnn.simulation import samples

SOURCE = SkyCoord(83, -45, unit="deg")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Four short runs, of which the last is scored a day later. The model is gone when the catalogue is made."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("chain"))
        patch.setattr(samples, "CHUNK_SIZE", 400)
        observation = {"start": "2020-06-01", "source": {"ra": 83, "dec": -45, "share": 0.06}}
        others = ("sample=exp", "events=1600", "seed=1", "simulation.exp.nu_atm_share=0.15")
        gvdnn.run("simulate", *others, observation=observation, output="events")
        shutil.copytree(PRETRAINED, "model")
        for files in ("events/part-00000[0-2].parquet", "events/part-000003.parquet"):
            gvdnn.run("predict", model="model", input=files, output="scores")
        shutil.rmtree("model")
        gvdnn.run("candidates", input=shutil.move("scores", "moved"), sheets=1, output="sky")
    return folder


def test_the_source_is_found_where_it_was_put(folder):
    spot = read_json(folder / "sky/candidates.json")["densest_spot"]
    assert SkyCoord(spot["ra"], spot["dec"], unit="deg").separation(SOURCE).deg < 2
    assert spot["p_value"] <= 0.01

    truth = pd.read_parquet(folder / "events/_truth", columns=["time_ns", "origin", "live_time"])
    events = pd.read_parquet(folder / "sky/candidates.parquet").merge(truth).query("origin == 'source'")
    errors = SkyCoord(events.ra, events.dec, unit="deg").separation(SOURCE).deg
    assert len(events) >= 15
    assert (errors <= events.radius_90).mean() > 0.7
    assert pd.read_csv(folder / "sky/runs.csv").live_time.sum() == pytest.approx(truth.live_time.sum(), rel=0.02)
    best = pd.read_parquet(folder / "sky/candidates.parquet").nlargest(1, "nu_logit").name.item()
    assert {"sky", "zenith", "live_time", best} <= {path.stem for path in (folder / "sky/figures").iterdir()}


def test_python_gives_the_notice_of_the_command(folder, shared_data):
    model, events = gvdnn.Pipeline.load(PRETRAINED), gvdnn.read(folder / "events")
    row = pd.read_parquet(folder / "sky/candidates.parquet").query("not (burst or same_place)").iloc[0]
    chosen = events[events.time_ns == row.time_ns]
    notice, stored = gvdnn.alert(model, chosen[0]), read_json(folder / f"sky/alerts/{row['name']}.json")
    validate(notice, shared_data)
    assert notice.keys() == stored.keys()
    for key in notice.keys() - {"alert_datetime"}:
        is_text = isinstance(stored[key], str | bool)
        assert notice[key] == (stored[key] if is_text else pytest.approx(stored[key], rel=1e-2)), key

    assert gvdnn.alert(model, chosen[0], tense="current")["alert_tense"] == "current"
    assert gvdnn.alert(model, events[:20][~model(events[:20]).candidate][0]) is None
    with pytest.raises(gvdnn.UserError, match="has no time stamp"):
        gvdnn.alert(model, ak.without_field(chosen, "time_ns")[0])
    with pytest.raises(gvdnn.UserError, match="needs a model with the stages"):
        gvdnn.alert(gvdnn.Pipeline.load(RELEASED / "model"), chosen[0])
