"""The number of false candidates is quoted only where it holds, and input that would fake candidates is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import simulated

from gvdnn import UserError
from gvdnn.core.output import read_json
from gvdnn.io.parquet import write_events
from gvdnn.pipeline.folder import PRETRAINED


@pytest.fixture(autouse=True)
def folder(tmp_path):
    (tmp_path / "in").mkdir()


def showers(start=0, stop=1000):
    return simulated("eas", 1000).take(np.arange(start, stop))


def upside_down(events):
    return events.with_hits(z=-events.hits.z)


def assert_no_figure(reason, capsys):
    summary, printed = read_json(Path("out/_summary.json")), capsys.readouterr().out
    assert (summary["complete"], summary["false_candidates"]) == (True, None)
    assert reason in " ".join(summary["notices"])
    assert reason in printed
    assert "would be expected" not in printed


def test_a_released_model_quotes_its_rate_times_the_scored_events(predict, capsys):
    write_events(showers(0, 500), Path("in/a.parquet"))
    write_events(showers(500, 1000), Path("in/b.parquet"))
    predict("input=in", model=(model := Path(__file__).parents[1] / "released/files/model"))
    rate = read_json(model / "nu_selection.json")["metrics"]["eas_passing_of_triggers"]
    assert read_json(Path("out/_summary.json"))["false_candidates"]["at_most"] == pytest.approx(1000 * rate["high"])
    assert "false ones would be expected" in capsys.readouterr().out


def test_candidates_far_beyond_the_figure_withdraw_it(predict, capsys):
    write_events(simulated("nu_cosm", 300), Path("in/a.parquet"))
    predict("input=in")
    assert_no_figure("far more than air showers", capsys)


def test_an_edited_threshold_has_no_figure(predict, capsys):
    write_events(showers(0, 50), Path("in/a.parquet"))
    card = read_json(shutil.copytree(PRETRAINED, Path("model")) / "nu_selection.json")
    card["threshold"]["logit"] += 1
    Path("model/nu_selection.json").write_text(json.dumps(card))
    predict("input=in", model="model")
    assert_no_figure("edited", capsys)


@pytest.mark.parametrize(
    ("entries", "reason"),
    [
        ((np.arange(100), np.arange(100)), "in in/0.parquet and in in/1.parquet"),
        ((np.arange(500), np.arange(20)), "in in/0.parquet and in in/1.parquet"),
        ((np.arange(100), np.arange(100)[::-1]), "in in/0.parquet and in in/1.parquet"),
        ((np.arange(200) % 100,), "twice in in/0.parquet"),
    ],
    ids=["copy", "shorter job of one seed", "reordered", "joined to itself"],
)
def test_repeated_events_are_named_and_do_not_count_as_independent(predict, capsys, entries, reason):
    for number, chosen in enumerate(entries):
        write_events(showers().take(chosen), Path(f"in/{number}.parquet"))
    predict("input=in")
    assert_no_figure(reason, capsys)


def test_an_unfamiliar_file_gets_no_rows_however_small_its_tasks_until_the_user_insists(predict, capsys):
    write_events(showers(0, 500), Path("in/good.parquet"))
    write_events(upside_down(showers(500, 1000)), Path("depth.parquet"))
    pq.write_table(pq.read_table("depth.parquet"), "in/depth.parquet", row_group_size=490)

    with pytest.raises(UserError, match=r"^in/depth\.parquet: .* Is z a depth.*allow_unfamiliar=true"):
        predict("input=in", "task_size=490")
    assert set(pd.read_parquet("out").source) == {"in/good.parquet"}
    capsys.readouterr()
    assert len(predict("input=in", "task_size=490", "allow_unfamiliar=true")) == 1000
    assert_no_figure("in/depth.parquet are unlike", capsys)


def test_small_files_are_judged_together(predict, capsys):
    for start in range(0, 400, 25):
        write_events(upside_down(showers(start, start + 25)), Path(f"in/{start:03}.parquet"))
    with pytest.raises(UserError, match=r"000\.parquet and the small files after it: .* Is z a depth"):
        predict("input=in")
    assert not Path("out").exists()
    predict("input=in", "allow_unfamiliar=true")
    assert_no_figure("the small files at the input's start", capsys)
