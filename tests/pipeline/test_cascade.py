"""What must hold of scores, whatever the batch, the order of hits or the clock."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
import torch
from support import peak_memory, random_events, simulated

import gvdnn
from gvdnn.core.errors import MachineError, naming_file
from gvdnn.events.arrays import from_arrow_table, to_awkward
from gvdnn.events.quality import QUALITY_CUTS
from gvdnn.events.table import Events
from gvdnn.networks import ragged
from gvdnn.pipeline.cascade import MAX_HITS
from gvdnn.pipeline.folder import PRETRAINED

LOGITS = ("eas_logit", "nu_logit", "hit_logit")


@pytest.fixture(scope="module")
def pipeline():
    return gvdnn.Pipeline.load("pretrained")


@pytest.fixture(scope="module")
def events():
    return to_awkward(Events.concatenate([simulated("eas", 300), simulated("nu_cosm", 300)]))[["hits"]]


@pytest.fixture(scope="module")
def scores(pipeline, events):
    return pipeline(events, cascade=False, hits=True)


def assert_same_scores(first, second, tolerance=1e-4):
    for name in LOGITS:
        values = [ak.flatten(ak.fill_none(result[name], 99, axis=-1), axis=None) for result in (first, second)]
        np.testing.assert_allclose(*values, atol=tolerance)
    assert first.status.to_list() == second.status.to_list()


def with_threshold(pipeline, name, logit):
    stage = pipeline.stages[name]
    card = stage.card.model_copy(update={"threshold": stage.card.threshold.model_copy(update={"logit": logit})})
    return gvdnn.Pipeline(pipeline.stages | {name: replace(stage, card=card)})


def test_the_cascade_keeps_neutrinos_and_stops_air_showers(scores):
    assert ak.sum(scores.candidate[:300]) == 0
    assert ak.sum(scores.candidate[300:]) >= 85


def test_the_status_follows_from_the_scores_and_the_cards(pipeline, events, scores):
    first, hit, last, _ = (stage.card.threshold.logit for stage in pipeline.stages.values())
    signal = scores.hit_logit >= hit
    assert scores.n_signal_hits.to_list() == ak.sum(signal, axis=1).to_list()
    assert scores.n_signal_strings.to_list() == [len(set(s)) for s in (events.hits.channel[signal] // 36).to_list()]
    for row in scores.to_list():
        if row["eas_logit"] < first:
            expected = "eas_suppressed"
        elif row["n_signal_hits"] < 5:
            expected = "too_few_signal_hits"
        else:
            expected = "candidate" if row["nu_logit"] >= last else "rejected"
        assert (row["status"], row["candidate"]) == (expected, expected == "candidate")
        assert row["h8s3"] == (row["n_signal_hits"] >= 8 and row["n_signal_strings"] >= 3)
        assert (row["nu_logit"] is None) == (row["n_signal_hits"] < 5)


def test_in_the_cascade_a_stage_runs_only_on_what_the_last_one_passed(pipeline, events, scores):
    result = pipeline(events, hits=True)
    assert result.status.to_list() == scores.status.to_list()
    for name in ("n_signal_hits", "hit_logit"):
        assert ak.all(ak.is_none(result[name]) == (result.status == "eas_suppressed"))
    assert ak.all(~ak.is_none(result.nu_logit) == ((result.status == "rejected") | result.candidate))


def test_each_row_has_the_score_of_that_event_alone(pipeline, events, scores):
    for row in range(0, len(events), 23):
        assert_same_scores(pipeline(events[row : row + 1], cascade=False, hits=True), scores[row : row + 1])


def test_scores_depend_on_neither_a_long_neighbour_nor_the_batch_size(pipeline, events, scores, monkeypatch):
    monkeypatch.setitem(ragged.PAIR_BUDGET, "cpu", 1 << 20)
    columns = ["q", "t", "x", "y", "z"]
    both = ak.concatenate([to_awkward(random_events([500])).hits, events.hits[columns]])
    assert_same_scores(pipeline(ak.Array({"hits": both}), cascade=False, hits=True)[1:], scores)


def test_hit_scores_follow_their_hits_through_a_shuffle(pipeline, events, scores):
    order = ak.argsort(ak.unflatten(np.random.default_rng(0).random(ak.count(events.hits.t)), ak.num(events.hits)))
    shuffled = pipeline(ak.Array({"hits": events.hits[order]}), cascade=False, hits=True)
    assert_same_scores(shuffled, ak.with_field(scores, scores.hit_logit[order], "hit_logit"))
    assert shuffled.hit_index.to_list() == ak.local_index(order).to_list()


def test_a_large_absolute_time_changes_nothing(pipeline, events):
    t = np.round(ak.values_astype(events.hits.t, np.float64) * 1024) / 1024  # what float64 can hold at 1e12
    near, far = (ak.Array({"hits": ak.with_field(events.hits, t + start, "t")}) for start in (0, 1e12))
    assert_same_scores(pipeline(far, cascade=False, hits=True), pipeline(near, cascade=False, hits=True))


def test_hit_index_points_past_dropped_hits(pipeline):
    events = random_events([4])
    events.hits.t[1] = np.nan
    (row,) = pipeline(to_awkward(events), cascade=False, hits=True).to_list()
    assert (row["hit_index"], row["n_hits"], row["n_dropped"]) == ([0, 2, 3], 3, 1)


@pytest.mark.parametrize("cascade", [True, False])
@pytest.mark.parametrize("counts", [[], [0], [1], [0, 1, 2, 60, 0]])
def test_empty_and_tiny_events_get_a_row_each_and_no_nan(pipeline, counts, cascade):
    result = pipeline(to_awkward(random_events(counts)), cascade=cascade, hits=True)
    assert result.n_hits.to_list() == counts
    assert (result.status == "empty").to_list() == [count == 0 for count in counts]
    assert not any(ak.any(np.isnan(result[name])) for name in (*LOGITS, "hit_t_res"))


def test_an_event_whose_hits_are_all_filtered_ends_there(pipeline, events):
    result = with_threshold(pipeline, "noise_filter", 1e9)(events, cascade=False)
    assert set(result.n_signal_hits.to_list()) == {0}
    assert set(result.status.to_list()) == {"eas_suppressed", "too_few_signal_hits"}


def test_a_score_exactly_on_a_threshold_passes_in_every_stage(pipeline, events, scores):
    event = events[scores.candidate][:1]
    (row,) = pipeline(event, hits=True).to_list()
    for name, logit, status in (
        ("eas_suppression", row["eas_logit"], "eas_suppressed"),
        ("nu_selection", row["nu_logit"], "rejected"),
    ):
        assert with_threshold(pipeline, name, logit)(event).status[0] == "candidate"
        above = float(np.nextafter(np.float32(logit), np.float32(np.inf)))
        assert with_threshold(pipeline, name, above)(event).status[0] == status
    assert with_threshold(pipeline, "noise_filter", sorted(row["hit_logit"])[-3])(event).n_signal_hits[0] == 3


def test_past_the_limit_on_hits_the_row_says_so(pipeline):
    result = pipeline(to_awkward(random_events([50, MAX_HITS + 1])), cascade=False)
    assert (result.status[1], result.n_hits[1], result.eas_logit[1]) == ("too_many_hits", MAX_HITS + 1, None)
    assert result.eas_logit[0] is not None


def test_a_long_event_takes_bounded_memory_and_scoring_loads_no_training_library(tmp_path):
    ak.to_parquet(to_awkward(random_events([70] * 100 + [4000] + [70] * 100)), tmp_path / "long.parquet")
    script = (
        "import sys, gvdnn\n"
        "result = gvdnn.Pipeline.load(sys.argv[1])(gvdnn.read(sys.argv[2]), cascade=False, hits=True)\n"
        "assert len(result.hit_logit[100]) == 4000\n"
        "assert not {'lightning', 'wandb', 'gvdnn.networks.adversary'} & set(sys.modules)\n"
    )
    assert peak_memory("-c", script, PRETRAINED, tmp_path / "long.parquet") < 2e9


@pytest.mark.parametrize(("axis", "change"), [("z", lambda z: z + 360), ("x", lambda x: x * 100)])
def test_hits_far_outside_the_detector_are_refused(pipeline, events, axis, change):
    with pytest.raises(gvdnn.UserError, match=f"a hit has {axis} = .* far outside the detector baikal"):
        pipeline(ak.Array({"hits": ak.with_field(events.hits, change(events.hits[axis]), axis)}))


def test_a_model_without_the_last_stage_names_no_candidate(pipeline, events):
    result = gvdnn.Pipeline({"noise_filter": pipeline.stages["noise_filter"]})(events)
    assert set(result.status.to_list()) == {"undecided"}
    assert ak.all(ak.is_none(result.eas_logit) & ~ak.is_none(result.n_signal_hits) & ~result.candidate)


@pytest.mark.parametrize(
    ("stage", "keys", "value", "message"),
    [
        ("eas_suppression", ("architecture", "width"), 64, r"eas_suppression\.safetensors: .* another shape"),
        ("eas_suppression", ("weights_sha256",), "0", r"eas_suppression\.safetensors: these are not the weights"),
        ("eas_suppression", ("detector", "name"), "orca", "different detectors: baikal, orca"),
        ("noise_filter", ("threshold", "logit"), 0.0, "nu_selection was trained behind another noise_filter"),
        ("nu_selection", ("upstream_sha256",), "0", "nu_selection was trained behind another noise_filter"),
        ("nu_selection", ("format_version",), 99, r"nu_selection\.json: .* needs a newer gvdnn"),
    ],
)
def test_a_mismatched_model_is_refused_by_name(tmp_path, stage, keys, value, message):
    path = shutil.copytree(PRETRAINED, tmp_path / "model") / f"{stage}.json"
    card = json.loads(path.read_text())
    (card[keys[0]] if len(keys) > 1 else card)[keys[-1]] = value
    path.write_text(json.dumps(card))
    with pytest.raises(gvdnn.UserError, match=message):
        gvdnn.Pipeline.load(path.parent)


def test_a_stage_whose_card_is_lost_is_not_skipped(tmp_path):
    (shutil.copytree(PRETRAINED, tmp_path / "model") / "eas_suppression.json").unlink()
    with pytest.raises(gvdnn.UserError, match=r"eas_suppression\.json"):
        gvdnn.Pipeline.load(tmp_path / "model")


def test_a_model_that_has_lost_every_file_of_its_first_stage_is_refused(tmp_path):
    shutil.copytree(PRETRAINED, tmp_path / "model", ignore=shutil.ignore_patterns("eas_*"))
    with pytest.raises(gvdnn.UserError, match="the files of its stage eas_suppression are missing"):
        gvdnn.Pipeline.load(tmp_path)


def test_other_files_in_a_model_folder_are_no_stages(pipeline, tmp_path):
    (shutil.copytree(PRETRAINED, tmp_path / "model") / "notes.json").write_text("{}")
    assert gvdnn.Pipeline.load(tmp_path).identity == pipeline.identity


@pytest.mark.parametrize(("old", "new"), [('"logit": ', '"logit": -'), ('"selection": "h5s1"', '"selection": "h6s2"')])
def test_an_edited_cut_is_applied_and_has_no_figures(pipeline, tmp_path, old, new):
    path = shutil.copytree(PRETRAINED, tmp_path / "model") / "nu_selection.json"
    path.write_text(path.read_text().replace(old, new))
    edited = gvdnn.Pipeline.load(tmp_path)
    assert pipeline.false_candidate_rate.total > 0
    assert (edited.false_candidate_rate, edited.stages["nu_selection"].card.metrics) == (None, {})
    assert "edited by hand" in edited.notices[0]
    assert edited.identity != pipeline.identity


@pytest.mark.parametrize("model", [PRETRAINED, Path(__file__).parents[1] / "released/files/model"])
@pytest.mark.parametrize(
    ("column", "factor", "cause"), [("z", -1, "Is z a depth"), ("q", 25, "ADC counts"), ("t", 0.2, "clock ticks")]
)
def test_other_conventions_are_refused_with_their_cause_unless_the_user_insists(events, model, column, factor, cause):
    odd = ak.Array({"hits": ak.with_field(events.hits, factor * events.hits[column], column)})
    with pytest.raises(gvdnn.UserError, match=f"{cause}.*allow_unfamiliar=true"):
        gvdnn.Pipeline.load(model)(odd)
    assert len(gvdnn.Pipeline.load(model, allow_unfamiliar=True)(odd)) == len(odd)


def test_a_well_fitted_candidate_has_quality_although_it_goes_up(pipeline):
    events = simulated("nu_cosm", 300)
    fit = {"hits": 20, "strings": 4, "covariance": 3, "p_hit": 0.1, "objective": 9, "triplets": 9, "zenith_error": 1}
    fit |= {"z_distance": 99, "z_centre": 0, "calls": 99, "zenith": 30}
    events = events.with_rows(**{f"reco_{name}": np.full(300, value) for name, value in fit.items()})
    assert sum(cut(events.rows).all() for cut in QUALITY_CUTS.values()) == 9
    table = pipeline.predict(events, cascade=True, hits=False).to_pandas()
    assert table.candidate.any()
    assert table.quality.tolist() == table.candidate.tolist()


def test_a_device_without_memory_is_named_and_no_file_is_blamed(events, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    pipeline = gvdnn.Pipeline.load("pretrained", "cpu")
    monkeypatch.setattr(pipeline.stages["eas_suppression"].network, "forward", exhausted)
    with pytest.raises(MachineError, match=r"^cpu is out of memory"), naming_file("run.root"):
        pipeline(events)


@pytest.mark.parametrize("n_events", [0, 1, 9, 300])
def test_the_result_is_what_awkward_makes_of_the_table(pipeline, n_events):
    table = pipeline.predict(simulated("nu_cosm", 300).cut(0, n_events), cascade=True, hits=True)
    for form in (table, table[1:], pa.concat_tables([table, table])):
        ours, theirs = from_arrow_table(form), ak.from_arrow(form)
        assert (ours.type, ours.to_list()) == (theirs.type, theirs.to_list())
