import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from support import key_paths, read_wandb

import gvdnn
from gvdnn import Pipeline
from gvdnn.evaluation.report import page_of
from gvdnn.pipeline.card import NO_THRESHOLD
from gvdnn.pipeline.kinds import STAGE_KINDS
from gvdnn.pipeline.status import Status
from gvdnn.reports.page import Table
from gvdnn.reports.results import as_plain
from gvdnn.samples.classes import CLASSES

SIZES = {"eas": 1500, "nu_atm": 300, "nu_cosm": 150, "exp": 500}
TINY = ("data=simulated", *(f"data.events.{name}={size}" for name, size in SIZES.items()))


def page(results):
    json.dumps(as_plain(results), allow_nan=False)
    return page_of(results, {})


def plots(page):
    return {plot.name for plot in page.plots}


def tables(page):
    return [block for section in page.sections for block in section.blocks if isinstance(block, Table)]


def test_the_command_writes_one_page_its_figures_and_its_numbers(pipeline, files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    last = pipeline.stages["nu_selection"]
    as_released = replace(last, card=last.card.model_copy(update={"selection": "h8s3"}))  # a key is named for it
    for stage in (pipeline.stages | {"nu_selection": as_released}).values():
        stage.save(tmp_path / "<b>модель")
    Path("c.json").write_text(json.dumps({"time_smear_ns": {"value": 20, "error": 1}}))
    small = ("sizes.fits=6", "sizes.probe=300", "sheets=1", "run_suppression=3", "exposure.live_days=2")
    small += ("systematics.events.eas=100", "systematics.suppression=5")
    scan = ("calibration=c.json", "systematics.scan=time_smear_ns", "systematics.strengths.time_smear_ns=[20]")
    known = f"data.known={files.folder}/runs/b.parquet"
    output = gvdnn.run("evaluate", "model=<b>модель", *files.keys, known, *small, *scan, output="out").output

    html, metrics = (output / "report.html").read_text("utf-8"), json.loads((output / "metrics.json").read_bytes())
    drawn = set(re.findall(r'alt="(\w+)"', html))
    assert drawn == {path.stem for path in (output / "figures").glob("*.pdf")}
    assert drawn >= {"suppression", "hit_threshold", "t_res", "excess_by_run", "scores_common", "known", "candidate_1"}
    assert not re.search(r'<script|<b>|(src|href)="(?!data:|#)', html)
    assert "&lt;script&gt;$x_.parquet" in html
    assert all(stage.card.weights_sha256 in html for stage in pipeline.stages.values())
    assert "cannot be compared with those on plain Monte Carlo" in html
    assert f"run on {metrics['provenance']['Device']}." in capsys.readouterr().out

    model = metrics["models"]["<b>модель"]
    assert f"{model['separation']['nu_selection']['at_suppression'][0]['recall']['value']:.1%}" in html
    assert f"<td>0.512</td><td>{model['adaptation']['probes']['nu_selection']['probe_auc']['value']:.3f} (" in html
    released = json.loads((Path(__file__).parent / "released_keys.json").read_bytes())
    assert key_paths(released) - key_paths(metrics | {"models": model}) == set()

    run = read_wandb(output)
    assert "closing_figures" in run.history
    assert [name.partition("-")[0] for name in run.summary["used_artifacts"]] == ["model", "calibration"]


def test_single_stages_stand_side_by_side_on_new_simulated_events(pipeline, evaluated):
    models = {name: Pipeline({name: pipeline.stages[name]}) for name in ("eas_suppression", "noise_filter")}
    results = evaluated(models, *TINY, "pseudo_neutrinos=300")
    assert {account.seen for account in results.samples.values()} == {0}
    truth = results.models["noise_filter"].adaptation.truth
    in_mc, in_data = (side.at_thresholds["noise filter: hit recall at 0.5 in nu_cosm"] for side in vars(truth).values())
    assert in_data.total != in_mc.total
    assert in_data.value > 0.95  # the filter was trained over a range of distortions
    assert in_mc.value > 0.95
    assert "whole cascade: noise triggers that pass" in truth.pseudo_data.at_thresholds
    built = page(results)
    assert "Simulated" in built.notices[0]
    assert [headline.answer.split()[-1] for headline in built.headlines[:5:3]] == ["day", "recall"]
    assert {"side_by_side", "suppression_model_1", "hit_threshold_model_2"} <= plots(built)
    (flow,) = (table for table in tables(built) if "from the trigger" in table.caption)
    assert {row[1] for row in flow.rows} >= {event_class.label for event_class in CLASSES.values()}


def test_a_users_own_stages_are_evaluated_with_the_others(pipeline, files, evaluated, monkeypatch):
    """One cuts on the filtered hits, and the other gives a number that is named like a column of the truth."""
    last = pipeline.stages["nu_selection"]
    cut = replace(last.kind, label="own veto", outputs=("veto",), stops_as=Status.rejected, names_candidates=False)
    monkeypatch.setitem(STAGE_KINDS, "veto", cut)
    monkeypatch.setitem(STAGE_KINDS, "fit", replace(cut, label="own fit", outputs=("energy",), stops_as=None))
    thresholds = {"veto": last.card.threshold.model_copy(update={"logit": 1.0}), "fit": NO_THRESHOLD}
    own = {
        name: replace(last, card=last.card.model_copy(update={"stage": name, "threshold": threshold}))
        for name, threshold in thresholds.items()
    }
    small = [*files.keys[:2], f"data.exp={files.folder}/runs/b.parquet", "data.events.eas=600", "sizes.fits=3"]
    results = evaluated(Pipeline(pipeline.stages | own), *small)
    found = results.models["model"]
    assert list(found.separation) == ["eas_suppression", "nu_selection", "veto"]
    assert found.separation["veto"].by_energy["nu_cosm"].edges[0] >= 100  # the true energy, and no logit
    left, kept = found.cut_flow.flows["nu_cosm"]["neutrino selection, own veto"], found.cascade.neutrinos["nu_cosm"]
    assert left == kept.of_triggers
    assert 0 < kept.recall.passed <= found.separation["veto"].own_threshold["nu_cosm"].passed
    assert found.candidates.measured[0].logits.keys() == {"eas_logit", "nu_logit", "veto"}
    assert "veto_profiles" in plots(page(results))


@pytest.mark.parametrize("key", ["data.nu_cosm", "data.exp", "data.known"])
def test_one_sample_alone_gives_a_report_that_claims_nothing_about_the_others(pipeline, files, evaluated, key):
    built = page(evaluated(pipeline, f"{key}={files.folder}/runs/b.parquet", "sizes.fits=2", "sheets=0"))
    assert [headline.answer for headline in built.headlines[1:]] == ["Unknown", "Unknown"]
    assert "Cut flow" in [section.title for section in built.sections]
    assert not {"suppression", "excess"} & plots(built)


def test_the_collaborations_files_in_both_forms_give_the_same_counts(pipeline, evaluated):
    folder, flows = Path(__file__).parents[1] / "standins", []
    for source in ("mc.h5:nuatm", "mc/nuatm"):
        found = evaluated(pipeline, f"data.nu_atm={folder}/{source}", "sizes.fits=1").models["model"]
        flows.append([left.passed for left in found.cut_flow.flows["nu_atm"].values()])
    assert flows[0] == flows[1]
    assert flows[0][0] == 414


def test_the_map_has_a_point_for_each_event(pipeline, files, evaluated):
    pytest.importorskip("umap")
    one_stage = Pipeline({"eas_suppression": pipeline.stages["eas_suppression"]})
    results = evaluated(one_stage, *files.keys, "umap=true", "sizes.probe=60")
    points = results.models["model"].adaptation.probes["eas_suppression"].umap
    assert points["eas"].shape == points["exp"].shape == (60, 2)
    assert "umap" in plots(page(results))
