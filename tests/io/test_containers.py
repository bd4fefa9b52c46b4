"""The column readers, which both experiments use."""

import sqlite3
from contextlib import closing

import awkward as ak
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from gvdnn import UserError
from gvdnn.io import part
from gvdnn.io.containers import open_table
from gvdnn.io.sources import Source

FLAT = {"id": np.arange(50) + 2**60, "Energy": np.arange(50) / 4}
LISTS = ak.unflatten(np.arange(100.0), np.arange(50) % 5)
WITH_LISTS = ["ttree.root", "rntuple.root", "group.h5", "a.parquet"]
KINDS = [*WITH_LISTS, "compound.h5", "a.db", "a.csv"]


def write(path, columns):
    if path.name == "ttree.root":
        with uproot.recreate(path) as file:
            tree = file.mktree("t", {name: values[:7] for name, values in columns.items()})
            tree.extend({name: values[7:] for name, values in columns.items()})
    elif path.name == "rntuple.root":
        with uproot.recreate(path) as file:
            file.mkrntuple("t", {name: values[:7] for name, values in columns.items()})
            file["t"].extend({name: values[7:] for name, values in columns.items()})
    elif path.name == "group.h5":
        with h5py.File(path, "w") as file:
            for name, values in columns.items():
                file[name] = np.array(list(map(np.asarray, values)), h5py.vlen_dtype(float)) if name == "n" else values
    elif path.name == "compound.h5":
        with h5py.File(path, "w") as file:
            file["table"] = pd.DataFrame(columns).to_records(index=False)
    elif path.suffix == ".parquet":
        ak.to_parquet(ak.Array(columns), path, row_group_size=20)
    elif path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            pd.DataFrame(columns).to_sql('odd "name', database, index=False)
            database.execute('CREATE INDEX backwards ON "odd ""name" (id DESC)')
    else:
        pd.DataFrame(columns).to_csv(path, index=False)
    return Source(path)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("containers")
    return {kind: write(folder / kind, FLAT | ({"n": LISTS} if kind in WITH_LISTS else {})) for kind in KINDS}


def column(source, name, span=part.EVERYTHING, size=None):
    with open_table(source, [name]) as table:
        return [value for chunk in table.chunks([name], span, size) for value in chunk[name].to_list()]


@pytest.mark.parametrize("kind", KINDS)
def test_every_container_gives_its_names_rows_and_spans(sources, kind):
    with open_table(sources[kind], ["id"]) as table:
        assert {"id", "Energy"} <= set(table.names)
        assert (table.n_rows(), "ENERGY" in table, "mass" in table) == (50, True, False)
        chunks = [chunk for span in table.spans(16) for chunk in table.chunks(["id", "energy"], span, 6)]
        with pytest.raises(UserError, match=r"no (column|branch) mass.*Energy"):
            table.require(["id", "mass"])
    assert [entry for chunk in chunks for entry in chunk.entries] == list(range(50))
    assert max(len(chunk.entries) for chunk in chunks) == 6
    assert np.concatenate([chunk.numbers("id") for chunk in chunks]).tolist() == FLAT["id"].tolist()
    assert np.concatenate([chunk.numbers("energy") for chunk in chunks]).tolist() == FLAT["Energy"].tolist()


@given(st.sampled_from(KINDS), st.integers(0, 55), st.integers(0, 55), st.integers(4, 30))
def test_any_range_is_the_slice_of_the_whole(sources, kind, start, length, size):
    name, whole = ("n", LISTS) if kind in WITH_LISTS else ("id", FLAT["id"])
    assert column(sources[kind], name, range(start, start + length), size) == whole[start : start + length].tolist()


@pytest.mark.parametrize("kind", WITH_LISTS)
def test_an_item_of_a_list_is_a_column(sources, kind):
    assert column(sources[kind], "n[3]")[:5] == [None, None, None, None, 9]


@pytest.mark.parametrize("kind", WITH_LISTS)
def test_a_huge_list_comes_empty_and_the_others_whole(sources, monkeypatch, kind):
    monkeypatch.setattr(part, "MAX_EVENT_HITS", 3)
    with open_table(sources[kind]) as table:
        chunks = list(table.chunks(["id", "n"]))
    assert [row for chunk in chunks for row in chunk["n"].to_list()] == [
        n if len(n) < 4 else [] for n in LISTS.tolist()
    ]
    assert np.concatenate([chunk.n_unread for chunk in chunks]).tolist() == [0, 0, 0, 0, 4] * 10


def test_items_of_nested_lists_are_picked_in_turn(tmp_path):
    pq.write_table(pa.table({"wf": [[[1, 2], [3, 4], [5, 6]], [[7]]]}), tmp_path / "a.parquet")
    assert column(Source(tmp_path / "a.parquet"), "wf[2][1]") == [6, None]


def test_names_that_differ_in_case_alone_must_be_spelled_exactly(tmp_path):
    pq.write_table(pa.table({"Ab": [1], "AB": [2]}), tmp_path / "a.parquet")
    assert column(Source(tmp_path / "a.parquet"), "AB") == [2]
    with pytest.raises(UserError, match="'Ab' and 'AB' could both be ab"):
        column(Source(tmp_path / "a.parquet"), "ab")


def test_hdf5_may_be_nested_compressed_by_a_plugin_and_big_endian(tmp_path):
    traces = np.arange(6000, dtype=">u2").reshape(3, 2000)
    with h5py.File(tmp_path / "run.lh5", "w") as file:
        file.create_dataset("ch0/raw/waveform/values", data=traces, **hdf5plugin.Blosc())
        file["short"] = [1]
    assert column(Source(tmp_path / "run.lh5"), "ch0/raw/waveform/values") == traces.tolist()
    assert column(Source(tmp_path / "run.lh5", "ch0/raw"), "waveform/values") == traces.tolist()
    with pytest.raises(UserError, match="differ in length"), open_table(Source(tmp_path / "run.lh5")) as table:
        list(table.chunks(table.names))


@pytest.mark.parametrize(
    "text",
    [
        "a/F:b/F\n0.5 7  \n12 8  \n",
        "a:b/I\n0.5,7\n12,8\n",
        "    a     b\n  0.5     7\n\n 12.0     8\n",
        "#   a     b\n  0.5\t  7\n  # 3 4\n 12.0     8",
        "a,b\r0.5,7\r#3,4\r12,8\r",
    ],
)
def test_text_may_be_aligned_commented_or_have_the_header_of_root(tmp_path, text):
    (tmp_path / "t.txt").write_bytes(text.encode())
    assert (column(Source(tmp_path / "t.txt"), "a"), column(Source(tmp_path / "t.txt"), "b")) == ([0.5, 12], [7, 8])


@pytest.mark.parametrize(("text", "message"), [("a,b\n1,2\n#N/A,3\n", "#n/a"), ("a,b\n#1,2\n", "every row starts")])
def test_data_that_starts_like_a_comment_is_not_lost_silently(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        column(Source(tmp_path / "t.csv"), "a")


def test_only_a_row_that_is_blank_throughout_is_passed_over(tmp_path):
    (tmp_path / "table.csv").write_bytes("a,note\n1,да\n,\n,lost\n".encode("cp1251"))
    assert column(Source(tmp_path / "table.csv"), "a") == [1, None]
