import json
import os
import shutil
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import uproot
from support import hot_channels, measured_run, random_events, simulated

import gvdnn
from gvdnn.events.table import constant
from gvdnn.io import shards
from gvdnn.io.parquet import write_events

COLUMNS = {"source", "entry", "cluster", "event_id", "n_hits", "status", "eas_logit", "n_signal_hits"}
COLUMNS |= {"n_signal_strings", "nu_logit", "candidate"}
STANDINS = Path(__file__).parents[1] / "standins"


def summary(tmp_path):
    return json.loads((tmp_path / "out/_summary.json").read_text())


def test_the_command_and_the_python_api_give_the_same_table(predict, inputs):
    table = predict("input=in", "hits=true", "cascade=false")
    direct = gvdnn.Pipeline.load("pretrained")(gvdnn.read("in"), hits=True, cascade=False)
    assert COLUMNS | {"hit_index", "hit_logit", "hit_t_res"} <= set(table) == set(direct.fields)
    assert table.eas_logit.dtype == table.nu_logit.dtype == np.float32
    for name in ("source", "entry", "event_id", "status"):
        assert table[name].tolist() == direct[name].to_list()
    np.testing.assert_allclose(table.eas_logit, direct.eas_logit, atol=1e-4)
    np.testing.assert_allclose(np.concatenate(table.hit_logit), ak.flatten(direct.hit_logit), atol=1e-4)


def test_the_summary_counts_the_table_and_the_record_names_the_device(predict, inputs, capsys):
    table, stored = predict("input=in", "device=cpu"), summary(inputs.parent)
    assert stored["statuses"] == table.status.value_counts().to_dict()
    assert list(stored["cut_flow"].values())[-1] == table.candidate.sum() > 0
    assert json.loads((inputs.parent / "out/_run.json").read_text())["device"].startswith("cpu")
    printed = capsys.readouterr().out
    assert "Cut flow of simulated events" in printed
    assert "Scoring on cpu" in printed


@pytest.mark.parametrize(
    ("model", "setting"),
    [("pretrained", "anais.input.vetoed=true"), *(("forest.xml", key) for key in ("hits=true", "device=cpu"))],
)
def test_a_setting_of_the_other_experiment_is_refused(predict, model, setting):
    with pytest.raises(gvdnn.UserError, match=f"{setting.partition('=')[0]} has no effect with"):
        predict("input=in", setting, model=model)


def test_a_file_holds_a_limited_number_of_rows(predict, inputs, monkeypatch):
    monkeypatch.setattr(shards, "MAX_ROWS", 128)
    assert predict("input=in").entry.tolist() == 3 * list(range(300))
    assert [pq.read_metadata(path).num_rows for path in sorted(inputs.glob("../out/*.parquet"))] == 3 * [128, 128, 44]


def test_a_file_with_no_events_gives_the_columns_and_no_rows(predict, tmp_path):
    write_events(random_events([]), tmp_path / "none.parquet")
    table = predict("input=none.parquet", "root=true")
    assert (len(table), COLUMNS - set(table)) == (0, set())
    assert uproot.open("out/_predictions.root:predictions").num_entries == 0


def test_events_past_the_limit_are_listed_for_a_person_to_see(predict, tmp_path, capsys):
    write_events(random_events([0, 5000, 30, 0]), tmp_path / "long.parquet")
    assert predict("input=long.parquet").status[[0, 1, 3]].tolist() == ["empty", "too_many_hits", "empty"]
    assert summary(tmp_path)["too_many_hits"] == [
        {"source": "long.parquet", "entry": 1, "cluster": None, "n_hits": 5000}
    ]
    assert "Not scored, for their size: 1" in capsys.readouterr().out


def test_root_and_the_collaborations_conversion_of_it_agree_row_by_row(predict, shared_data):
    standins, options = shared_data / "baikal/standins", ("cascade=false", "task_size=300")
    root = predict(f"input={standins}/mc/muatm/1000.root", *options, output="root")
    hdf5 = predict(f"input={standins}/mc.h5:muatm", *options, output="hdf5")
    hdf5 = hdf5.assign(entry=hdf5.event_id.str.rpartition("_")[2].astype(int)).sort_values(["entry", "cluster"])
    columns = sorted(COLUMNS - {"source", "event_id"})
    assert len(root) == 827
    pd.testing.assert_frame_equal(root[columns], hdf5[columns].reset_index(drop=True), atol=1e-3, rtol=0)


def test_files_of_one_name_keep_distinct_ids_and_empty_entries_keep_their_rows(predict, shared_data):
    table = predict(f"input={shared_data}/baikal/standins/mc")
    assert len(table) == 827 + 415 + 414
    assert not table.duplicated(["event_id", "cluster"]).any()
    assert not table.duplicated(["source", "entry", "cluster"]).any()
    (empty,) = table[table.status == "empty"].itertuples()
    assert (empty.entry, pd.isna(empty.cluster)) == (0, True)


@pytest.mark.parametrize(("file", "name"), [("mc.h5", "muatm"), ("mc/nuatm/1000.root", "Events")])
def test_what_is_named_twice_is_scored_once(predict, file, name):
    table = predict(f"input=[{STANDINS / file}:{name},{STANDINS / file}]")
    assert len(table) == len(gvdnn.read(STANDINS / file))


def test_a_file_that_is_added_whole_gives_only_the_groups_that_the_folder_lacks(predict):
    first = predict(f"input={STANDINS}/mc.h5:nuatm")
    table = predict(f"input={STANDINS}/mc.h5")
    assert len(first) < len(table) == len(gvdnn.read(STANDINS / "mc.h5"))


def test_files_with_a_grid_suffix_or_a_name_in_cp1251_get_their_rows(predict, inputs):
    (inputs / "eas.parquet").rename(inputs / "eas.parquet.1")
    shutil.move(inputs / "nu_cosm.parquet", inputs / os.fsdecode(b"\xf0\xe0\xed.parquet"))
    sources = predict("input=in", "root=true").source.value_counts().to_dict()
    assert sources == dict.fromkeys(["in/eas.parquet.1", "in/nu_atm.parquet", r"in/\xf0\xe0\xed.parquet"], 300)


def test_an_event_with_a_hit_outside_the_detector_is_named_and_the_others_are_scored(predict, tmp_path, capsys):
    events = simulated("eas", 300)
    write_events(
        events.with_hits(z=np.where(np.arange(events.offsets[-1]) == events.offsets[7], -361, events.hits.z)),
        tmp_path / "a.parquet",
    )
    assert predict("input=a.parquet").eas_logit.isna().tolist() == [entry == 7 for entry in range(300)]
    assert [row["entry"] for row in summary(tmp_path)["outside_detector"]] == [7]
    assert summary(tmp_path)["cut_flow"]["within the detector"] == 299
    assert "for a hit outside the detector: 1" in capsys.readouterr().out


def test_an_exclusion_that_matches_nothing_is_an_error_at_once_or_at_the_end(predict, tmp_path):
    with pytest.raises(gvdnn.UserError, match=r"matches exclude\.runs=32;"):
        predict(f"input={STANDINS}/exp.h5", "exclude.runs=[31,32]")
    assert not (tmp_path / "out").exists()
    write_events(measured_run(1), tmp_path / "unnamed.parquet")
    for _ in range(2):  # the second time, from the receipts
        with pytest.raises(gvdnn.UserError, match=r"matches exclude\.runs=32;"):
            predict("input=unnamed.parquet", "exclude.runs=[1,32]")
        assert not summary(tmp_path)["complete"]


def test_reconstructed_data_keeps_its_header_and_quality(predict, shared_data):
    table = predict(f"input={shared_data}/baikal/standins/exp_reco")
    assert (table.quality[~table.candidate].sum(), set(table.run), set(table.cluster)) == (178, {406}, {7})
    assert table.quality[table.candidate].any()
    assert table.time_ns[1] == 1612137600_570908047


def test_another_telescope_is_refused_by_name(predict, shared_data):
    orca = shared_data / "km3net/orca6_numu.root"
    with pytest.raises(gvdnn.UserError, match="the model is for the detector baikal, not orca6"):
        predict(f"input={orca}", "format=km3net")
    with pytest.raises(gvdnn.UserError, match="the model is for the detector baikal, not orca6"):
        gvdnn.Pipeline.load("pretrained")(gvdnn.read(orca, format="km3net")[:5])


def test_the_root_tree_has_the_same_columns(predict, inputs):
    table = predict("input=in", "hits=true", "root=true")
    tree = uproot.open("out/_predictions.root:predictions")
    assert isinstance(tree, uproot.TTree)
    stored = tree.arrays(list(table))
    for name in ("source", "event_id", "status", "entry", "candidate"):
        assert stored[name].to_list() == table[name].tolist()
    np.testing.assert_array_equal(stored.nu_logit, table.nu_logit)
    np.testing.assert_array_equal(stored.n_signal_hits, table.n_signal_hits.fillna(-1))
    assert stored.hit_logit.to_list() == [[] if hits is None else hits.tolist() for hits in table.hit_logit]


def test_the_table_of_candidates_is_ranked_and_a_spreadsheet_runs_none_of_it(predict, tmp_path):
    events = simulated("nu_cosm", 300).with_rows(event_id=constant("=1+1", 300), time_ns=np.full(300, 2**60 + 1))
    write_events(events, tmp_path / "@runs.parquet")
    table = predict("input=@runs.parquet")
    listed = pd.read_csv(tmp_path / "out/_candidates.csv")
    assert listed.entry.tolist() == table[table.candidate].sort_values("nu_logit", ascending=False).entry.tolist()
    assert (set(listed.source), set(listed.event_id)) == ({"'@runs.parquet"}, {"'=1+1"})
    assert pd.Timestamp(listed.time[0]).value == 2**60 + 1


def test_alarms_are_raised_as_it_goes_and_exclusions_answer_them(predict, tmp_path, capsys):
    runs = [measured_run(1), measured_run(2, fault="hot"), measured_run(3, fault="early")]
    for number, run in enumerate(runs, 1):
        write_events(run, tmp_path / f"{number}.parquet")
    before = predict("input=?.parquet", output="before")
    printed = capsys.readouterr().out
    assert "alarm: s2020_c04_r0002: hot channels" in printed
    assert "alarm: s2020_c04_r0003: false hits" in printed

    masked = [f"s2020_c04_r0002:{channel}" for channel in hot_channels(runs[1])]
    after = predict("input=?.parquet", f"exclude.channels=[{','.join(masked)}]", "exclude.runs=[3]")
    assert (summary(tmp_path)["alarms"], summary(tmp_path)["exclude"]) == ([], {"runs": [3], "channels": masked})
    pd.testing.assert_frame_equal(after[after.run == 1], before[before.run == 1])
    assert (
        after.n_dropped[after.run == 2].tolist()
        == runs[1].count(np.isin(runs[1].hits.channel, hot_channels(runs[1]))).tolist()
    )
    assert after.status[after.run == 3].tolist() == ["excluded"] * 1500
