import json
import re
import shutil

import pytest
from support import config_of

from gvdnn import Pipeline
from gvdnn.core.output import output_folder
from gvdnn.evaluation.job import as_plain, evaluate
from gvdnn.evaluation.report import page_of
from gvdnn.reports.page import Plot

TINY = ("data.events.eas=1500", "data.events.nu_atm=300", "data.events.nu_cosm=150", "data.events.exp=500")


@pytest.fixture
def page(tmp_path):
    def build(metrics):
        json.dumps(as_plain(metrics), allow_nan=False)
        with output_folder(tmp_path / "page", {}):
            return page_of(metrics, tmp_path / "page")

    return build


def pictures(page):
    return [block.name for section in page.sections for block in section.blocks if isinstance(block, Plot)]


def test_the_command_writes_one_page_its_figures_and_its_numbers(gvdnn, pipeline, files, tmp_path):
    for stage in pipeline.stages.values():
        stage.save(tmp_path / "<b>модель")
    shutil.copy(files.paths["nu_cosm"], tmp_path / "known.parquet")
    small = ("sizes.fits=15", "sheets=1", "run_suppression=3", "data.known=known.parquet")
    result = gvdnn("evaluate", "model=<b>модель", *files.keys, *small, "output=out")
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr

    html, metrics = (
        (tmp_path / "out/report.html").read_text("utf-8"),
        json.loads((tmp_path / "out/metrics.json").read_bytes()),
    )
    drawn = set(re.findall(r'alt="(\w+)"', html))
    assert drawn == {path.stem for path in (tmp_path / "out/figures").glob("*.pdf")}
    assert drawn >= {"suppression", "hit_threshold", "t_res", "excess_by_run", "scores_common", "known", "candidate_1"}
    assert not re.search(r'<script|<b>|(src|href)="(?!data:|#)', html)
    assert "&lt;script&gt;$x_.parquet" in html
    assert all(stage.card.weights_sha256 in html for stage in pipeline.stages.values())
    assert "gvdnn.evaluate" in metrics["provenance"]["Command"]
    model = metrics["models"]["<b>модель"]
    assert f"{model['separation']['nu_selection']['at_suppression'][0]['recall']['value']:.1%}" in html
    probe = model["adaptation"]["probes"]["nu_selection"]
    assert probe["own_auc"] == pipeline.stages["nu_selection"].card.metrics["domain_classifier"]["auc"]
    assert f"<td>{probe['own_auc']:.3f}</td><td>{probe['probe_auc']['value']:.3f} (" in html


def test_single_stages_stand_side_by_side_on_new_simulated_events(pipeline, settings, page):
    models = {name: Pipeline({name: pipeline.stages[name]}) for name in ("eas_suppression", "noise_filter")}
    metrics = evaluate(models, settings(*TINY, "pseudo_neutrinos=300"))
    assert {account.seen for account in metrics["samples"].values()} == {0}
    truth = metrics["models"]["noise_filter"]["adaptation"]["truth"]["pseudo_data"]
    assert 0.5 < truth["noise filter: hit recall at 0.5 in nu_cosm"].value < 1
    built = page(metrics)
    assert "Simulated" in built.notices[0]
    assert [headline.answer.endswith("recall") for headline in built.headlines] == [True, False, False] * 2
    assert {"side_by_side", "suppression_model_1", "hit_threshold_model_2"} <= set(pictures(built))


def test_the_default_seed_is_not_that_of_training():
    assert config_of("evaluate", "model=m")["seed"] != config_of("train")["seed"]


@pytest.mark.parametrize("key", ["data.nu_cosm", "data.exp", "data.known"])
def test_one_sample_alone_gives_a_report_that_claims_nothing_about_the_others(pipeline, files, settings, page, key):
    built = page(evaluate({"model": pipeline}, settings(f"{key}={files.folder}/runs/b.parquet")))
    assert built.headlines[2].answer == "Unknown"
    assert "Cut flow" in [section.title for section in built.sections]
    assert not {"suppression", "excess"} & set(pictures(built))


def test_the_collaborations_files_in_both_forms_give_the_same_counts(pipeline, settings, shared_data):
    folder, flows = shared_data / "baikal/standins", []
    for source in ("mc.h5:nue2", "mc/nue2"):
        metrics = evaluate({"model": pipeline}, settings(f"data.nu_cosm={folder}/{source}"))
        flows.append([(s.passed, s.total) for s in metrics["models"]["model"]["cut_flow"]["flows"]["nu_cosm"].values()])
    assert flows[0] == flows[1]
    assert flows[0][0] == (414, 414)


def test_the_map_has_a_point_for_each_event(pipeline, files, settings, page):
    pytest.importorskip("umap")
    one_stage = Pipeline({"eas_suppression": pipeline.stages["eas_suppression"]})
    metrics = evaluate({"model": one_stage}, settings(*files.keys, "umap=true", "sizes.probe=60"))
    points = metrics["models"]["model"]["adaptation"]["probes"]["eas_suppression"]["umap"]
    assert points["eas"].shape == points["exp"].shape == (60, 2)
    assert "umap" in pictures(page(metrics))
