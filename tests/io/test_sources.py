"""Every file under an input is read, named as passed over, or reported as a failure."""

import json
import os
import re
import shutil
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import awkward as ak
import pytest

import gvdnn
from gvdnn.events.exclusions import Exclusions
from gvdnn.io.reading import Reader
from gvdnn.io.sources import Source, find

STANDINS = Path(__file__).parents[1] / "standins"
PARQUET = Path(__file__).parents[1] / "released/files/events/eas/part-000000.parquet"
HITS = "event,q,t,x,y,z\n1,1,0,0,0,0\n"


@pytest.fixture
def reader():
    return Reader(None, None, Exclusions(runs=[], channels=[]))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(contents):
        for name, text in contents.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    return write


def test_sources_are_files_folders_globs_or_lists_and_each_file_counts_once(files):
    files(dict.fromkeys(("a/1.root", "a/deep/2.ROOT", "a/deep/3.root.1", "b[1]:x.root"), ""))
    Path("a/deep/loop").symlink_to("..")

    def names(*sources):
        return [(s.path.name, s.name) for s in find(sources, lambda source: source.suffix == ".root").sources]

    everything = [("1.root", None), ("2.ROOT", None), ("3.root.1", None)]
    assert names("a") == names("a/*.root", "a/deep", "a/deep/../1.root") == everything
    assert names("a/[1-4].root:Events") == [("1.root", "Events")]
    assert names("b[1]:x.root") == [("b[1]:x.root", None)]


@pytest.mark.parametrize("source", ["runs", "runs/*"])
def test_notes_and_configs_are_passed_over_by_name(files, capsys, source):
    others = {
        "runs/README.txt": "The columns are q t x y z\n",
        "runs/_old.csv": HITS,
        "runs/daq.txt": "[COMMON]\nRECORD_LENGTH 2520\n",
        "runs/log.csv": "run,time,comment\n31,12:00,fine\n",
        "runs/notes.md": "",
    }
    files({"runs/a.csv": HITS, "runs/_run.json": "{}"} | others)
    assert gvdnn.read(source).source.to_list() == ["runs/a.csv"]
    assert re.findall(r"runs/[\w.]+", capsys.readouterr().out) == list(others)


@pytest.mark.parametrize("text", ["", HITS.replace(",q", ",pe"), "\0" * 99])
def test_a_faulty_table_in_a_folder_is_not_taken_for_a_note(files, text):
    files({"runs/a.csv": HITS, "runs/b.csv": text})
    with pytest.raises(gvdnn.UserError, match=r"runs/b\.csv: "):
        gvdnn.read("runs")


def test_a_folder_without_events_says_what_it_has(files):
    files({"runs/notes.md": ""})
    with pytest.raises(gvdnn.UserError, match=r"runs: holds no file .*notes\.md"):
        gvdnn.read("runs")


@pytest.mark.parametrize("source", ["runs", "runs/*", "runs/*/*.csv", "runs/**/*.csv", ["runs/2020", "runs/2021"]])
@pytest.mark.parametrize("fault", ["link", "permission"])
def test_what_cannot_be_reached_is_a_failure_and_the_rest_is_listed(files, reader, source, fault):
    files({"runs/2020/a.csv": HITS})
    if fault == "link":
        Path("runs/2021").symlink_to("/not-mounted/2021")
    elif os.geteuid():
        Path("runs/2021").mkdir(mode=0)
    else:
        pytest.skip("root can read every folder")
    listing = reader.find(source)
    assert (list(map(str, listing.sources)), len(listing.failures)) == (["runs/2020/a.csv"], 1)
    with pytest.raises(gvdnn.UserError, match=r"runs/2021: .*cannot be reached"):
        reader.parts(source)


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system takes UTF-8 names only")
@pytest.mark.parametrize("original", [STANDINS / "mc/nuatm/1000.root", STANDINS / "mc_normed.h5", PARQUET])
def test_a_name_that_is_not_utf8_is_read_and_spelled_out(tmp_path, reader, original):
    shutil.copy(original, tmp_path / (os.fsdecode("ран".encode("cp1251")) + original.suffix))
    assert gvdnn.read(tmp_path, entry_stop=1).source[0].startswith(rf"{tmp_path}/\xf0\xe0\xed{original.suffix}")
    part = reader.parts(tmp_path)[0]
    assert rb"\\xf0" in json.dumps([part.identity, part.stamp()], ensure_ascii=False).encode()


def test_a_part_that_is_named_in_several_ways_is_one(files, reader):
    Path("a.root").symlink_to(STANDINS / "mc/nuatm/1000.root")
    Path("a.h5").symlink_to(STANDINS / "mc.h5")
    trees = ["a.root", "a.root:Events", "a.root:Events;1", f"{STANDINS}/mc/nuatm:/Events"]
    groups = ["a.h5:nue2", f"{STANDINS}/mc.h5:nue2/part_1000"]
    assert [part.name for part in reader.parts(trees + groups)] == ["a.root", "a.h5:nue2/part_1000"]


class RangeHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        path, wanted = Path(self.translate_path(self.path)), re.findall(r"\d+", self.headers["Range"] or "")
        if not wanted or not path.is_file():
            return super().do_GET()
        whole = path.read_bytes()
        data = whole[int(wanted[0]) : int(wanted[1]) + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {wanted[0]}-{int(wanted[0]) + len(data) - 1}/{len(whole)}")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A folder, and its URL on the loopback address."""
    folder = tmp_path_factory.mktemp("served")
    for path in (STANDINS / "mc/nuatm/1000.root", STANDINS / "mc.h5", PARQUET):
        shutil.copy(path, folder)
    (folder / "a.csv").write_text(HITS)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(RangeHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["1000.root:Events", "mc.h5:nue2", PARQUET.name, "a.csv", "*.csv"])
def test_a_url_reads_like_the_file(served, name):
    folder, url = served
    remote, local = gvdnn.read(f"{url}/{name}"), gvdnn.read(f"{folder}/{name}")
    assert remote.source[0] == local.source[0].replace(str(folder), url)
    assert ak.array_equal(remote[["hits", "key"]], local[["hits", "key"]], equal_nan=True)


def test_a_remote_file_has_a_stamp_and_a_missing_one_is_a_failure(served, reader):
    folder, url = served
    (folder / "b.csv").write_text(HITS)
    before = Source(f"{url}/b.csv").stamp()
    assert before == Source(f"{url}/b.csv").stamp()
    os.utime(folder / "b.csv", (0, 0))
    assert before != Source(f"{url}/b.csv").stamp()
    listing = reader.find([f"{url}/gone.root", f"{url}/b.csv?token=1"])
    assert (len(listing.sources), listing.failures[0].startswith(f"{url}/gone.root: ")) == (1, True)
