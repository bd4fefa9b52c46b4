"""Which events are evaluated, and which settings are refused."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from support import config_of, simulated

import gvdnn
from gvdnn import Pipeline, UserError
from gvdnn.evaluation.default_data import with_default_data
from gvdnn.evaluation.report import notices
from gvdnn.events.keys import Split, aliases, split_of
from gvdnn.events.table import Columns, Events
from gvdnn.io.parquet import write_events

STANDINS = Path(__file__).parents[1] / "standins"
QUICK = ("sizes.fits=1", "logger.mode=disabled")


def first_stage(pipeline, seen, **trained_on):
    """Return a model of one stage that has seen these keys, and says so much of its training."""
    stage = pipeline.stages["eas_suppression"]
    trained_on = stage.card.trained_on.model_copy(update={"unlisted_seed": None, "simulated": False} | trained_on)
    card = stage.card.model_copy(update={"trained_on": trained_on})
    return replace(stage, card=card, seen=None if seen is None else np.unique(seen))


def trained_on_files(pipeline, folder, **trained_on):
    first_stage(pipeline, np.zeros(0, np.uint64), **trained_on).save(folder)
    return f"model={folder}"


def test_training_events_are_left_out_after_a_conversion_and_with_masked_channels(
    pipeline, settings, evaluated, tmp_path
):
    source = STANDINS / "mc/nuatm"
    reader = settings().reader()
    events = Events.concatenate(list(reader.stream(reader.parts(str(source)), "")))
    learnt = events.take(np.arange(len(events)) % 3 > 0)
    model = Pipeline({"eas_suppression": first_stage(pipeline, aliases(learnt), every_key=True)})
    ak.to_parquet(gvdnn.read(source)[["hits", "zenith", "azimuth", "energy", "weight"]], tmp_path / "copy.parquet")
    for given in ([f"data.nu_atm={tmp_path}/copy.parquet"], [f"data.nu_atm={source}", "exclude.channels=[0-71]"]):
        found = evaluated(model, *given)
        assert found.samples["nu_atm"].seen == np.isin(events.rows.key, learnt.rows.key).sum() > 0
        assert found.seen_events_are_known


def test_the_report_says_where_training_events_cannot_be_known(pipeline, files, evaluated):
    keys = files.events["nu_cosm"].rows.key
    without_list, released = (
        evaluated(Pipeline({"eas_suppression": first_stage(pipeline, seen, every_key=False)}), files.keys[1])
        for seen in (None, keys + np.uint64(1))
    )
    assert without_list.samples["nu_cosm"].evaluated == np.sum(split_of(keys) == Split.TEST)
    assert "only the test split of nu_cosm is used" in " ".join(notices(without_list))
    assert "It cannot be known whether nu_cosm" in " ".join(notices(released))
    assert not without_list.seen_events_are_known
    assert not released.seen_events_are_known


def test_a_model_trained_on_files_is_evaluated_on_them_unless_told_otherwise(pipeline, files, tmp_path):
    sources = {"nu_cosm": [str(files.paths["nu_cosm"])], "exp": [str(files.folder / "runs")]}
    reading = {"format": None, "detector": "baikal", "exclude": {"runs": [2], "channels": []}}
    model = trained_on_files(pipeline, tmp_path / "model", files=sources, reading=reading)
    output = gvdnn.run("evaluate", model, "data.events.exp=500", *QUICK, output=tmp_path / "out").output
    samples = json.loads((output / "metrics.json").read_bytes())["samples"]
    assert {name: account["read"] for name, account in samples.items()} == {"nu_cosm": 300, "exp": 2060}
    assert (samples["exp"]["excluded"], samples["exp"]["evaluated"]) == (60, pytest.approx(485, abs=60))

    def data(*overrides):
        return with_default_data(config_of("evaluate", *overrides))["data"]

    assert data(model, "data=simulated")["simulated"]
    assert data(model, "data.eas=other.root")["nu_cosm"] is None
    assert data("model=pretrained", "data.events.exp=7") == data(model, "data=simulated", "data.events.exp=7")


def test_a_released_model_finds_its_files_and_says_when_they_are_gone(pipeline, tmp_path):
    shutil.copy(STANDINS / "mc.h5", tmp_path)
    part = gvdnn.read(f"{tmp_path}/mc.h5:nuatm").source[0]
    samples = {"nu_atm": {"sources": [part]}}
    model = trained_on_files(pipeline, tmp_path / "model", samples=samples, files={}, reading={})
    config = config_of("evaluate", model)
    assert with_default_data(config)["data"]["nu_atm"] == [part]
    assert len(gvdnn.read(part))
    (tmp_path / "mc.h5").unlink()
    with pytest.raises(UserError, match=r"trained on, but .*mc\.h5.*data=simulated"):
        with_default_data(config)


def test_the_default_seed_is_not_that_of_training():
    assert config_of("evaluate", "model=m")["seed"] != config_of("train")["seed"]


def test_other_conventions_are_refused_even_in_small_files_unless_the_user_insists(pipeline, evaluated, tmp_path):
    events = simulated("eas", 2000).cut(0, 600)
    for number, chunk in enumerate(events.with_hits(z=-events.hits.z).chunks(20)):
        write_events(chunk, tmp_path / f"{number}.parquet")
    one_stage = {"eas_suppression": pipeline.stages["eas_suppression"]}
    with pytest.raises(UserError, match=r"unlike those that the model was trained on.*allow_unfamiliar=true"):
        evaluated(Pipeline(one_stage), f"data.exp={tmp_path}")
    assert evaluated(Pipeline(one_stage, allow_unfamiliar=True), f"data.exp={tmp_path}").samples["exp"].read == 600


def test_a_reference_that_is_not_eas_alone_is_refused(pipeline, files, evaluated, tmp_path):
    write_events(
        Events.concatenate([files.events["eas"], files.events["nu_cosm"].cut(0, 1)]), tmp_path / "mixed.parquet"
    )
    with pytest.raises(UserError, match=r"mixed\.parquet: holds up-going events"):
        evaluated(pipeline, f"data.eas={tmp_path}")


def test_exposure_needs_rates_where_the_events_have_no_live_time(pipeline, files, evaluated, tmp_path):
    events = files.events["eas"].cut(0, 50)
    write_events(Events(events.offsets, events.hits, Columns(events.rows.only("key"))), tmp_path / "eas.parquet")
    given = (f"data.eas={tmp_path}", files.keys[1], "exposure.live_days=3")
    model = Pipeline({"eas_suppression": pipeline.stages["eas_suppression"]})
    assert evaluated(model, *given[:2]).models["model"].cut_flow.per_day is None
    with pytest.raises(UserError, match=r"exposure needs exposure\.rates_hz\.eas"):
        evaluated(model, *given)
    found = evaluated(model, *given, "exposure.rates_hz.eas=10").models["model"].cut_flow
    assert found.expected.triggers["eas"] == 3 * 864_000


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("suppressions=[1e-6]", "greater than 1"),
        ("data.events.nu_cosm=0", "no events"),
        ("exposure.rates_hz.eas=3", r"data\.eas is not"),
        ("simulation.eas.horizon=true", r"simulation\.eas\.horizon has no effect on events from files"),
        ("systematics.scan=all", r"systematics\.scan has no effect without data\.eas"),
        ("systematics.strengths.dead_share=[0.3]", r"dead_share has no effect without systematics\.scan"),
    ],
)
def test_a_setting_that_is_bad_or_has_no_effect_is_named(files, tmp_path, override, message):
    with pytest.raises(UserError, match=message):
        gvdnn.run("evaluate", "model=pretrained", files.keys[1], override, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()
