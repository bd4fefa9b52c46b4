"""The loop that both experiments share, on a scorer that squares the numbers in text files."""

import json
import os
import random
import shutil
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
import uproot

from gvdnn import UserError
from gvdnn.core.errors import FileError, MachineError, naming_file
from gvdnn.core.output import output_folder, read_json
from gvdnn.io import shards
from gvdnn.io.sources import find
from gvdnn.scoring.loop import score
from gvdnn.scoring.scorer import Scorer
from gvdnn.scoring.settings import LoopSettings

SQUARES = [number**2 for number in range(9)]


@dataclass
class Lines:
    name: str

    @property
    def identity(self):
        return self.name

    def spans(self, size):
        entries = range(len(Path(self.name).read_text().split()))
        return [entries[start : start + size] for start in entries[::size]]


@dataclass
class Total:
    total: int


@dataclass
class Squarer(Scorer):
    model: str = "squares"
    unreadable: tuple = ()  # as with an expired token: the files' sizes and times are unchanged
    error: Exception | None = None  # at the number 7
    settings = {}  # noqa: RUF012

    @property
    def identity(self):
        return self.model

    def parts(self, source):
        if source.path.name in self.unreadable:
            raise FileError(f"{source}: permission denied")
        return [Lines(str(source))]

    def tables(self, task, notes):
        for entry in task.span:
            with naming_file(task.part.name):
                number = int(Path(task.part.name).read_text().split()[entry])
            if self.error and number == 7:
                raise self.error
            yield pa.table({"square": [number**2]})

    def schema(self):
        return pa.schema({"square": pa.int64()})

    def summarise(self, scored):
        return Total(sum(sum(table["square"].to_pylist()) for table in scored.tables()))

    def show(self, summary):
        pass


@pytest.fixture(autouse=True)
def numbers(tmp_path, monkeypatch):
    """Three tasks in two files. The first task has two shards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shards, "MAX_ROWS", 3)
    Path("in").mkdir()
    Path("in/a.txt").write_text("0 1 2 3 4 5")
    Path("in/b.txt").write_text("6 7 8")


def run(output="out", root=True, task_size=4, input="in", **options):
    settings = LoopSettings(root=root, task_size=task_size, dask=None, workers=None)
    with output_folder(Path(output), settings.model_dump() | {"input": input}):
        score(Squarer(**options), find(input, lambda source: source.suffix == ".txt"), settings, Path(output))
    return table(output)


def table(output="out"):
    return pd.read_parquet(output).square.tolist()


def tree(output="out"):
    with uproot.open(f"{output}/_predictions.root") as file:
        return file["predictions/square"].array(library="np").tolist()


def summary(output="out"):
    return read_json(Path(output, "_summary.json")) or {}


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@contextmanager
def copied_before_every_write(output):
    """Collect what a kill would leave at each moment: no handler tidies a copy up."""
    copies, is_copying = [], []

    def copying_first(write):
        def wrapped(*arguments, **options):
            if not is_copying and Path(output).exists():
                is_copying.append(True)
                # The lease names this process, which is alive. A dead job's lease has a test of its own.
                copies.append(shutil.copytree(output, f"{output}-{len(copies)}", ignore=lambda *_: [".lock.lease"]))
                is_copying.clear()
            return write(*arguments, **options)

        return wrapped

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "unlink", "mkdir", "rmdir"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        yield copies


def damage(path, generator):
    """Do to a file what a power cut does on a disk that only pretends to flush."""
    content = path.read_bytes()
    half = len(content) // 2
    path.write_bytes(
        generator.choice([b"", content[:half], bytes(len(content)), content[:half].ljust(len(content), b"\0")])
    )


def assert_recovers(output):
    assert run(output) == tree(output) == SQUARES
    assert (summary(output)["complete"], summary(output)["total"]) == (True, sum(SQUARES))
    assert read_json(Path(output, "_run.json"))["status"] == "finished"
    assert not [*Path(output).rglob(".*"), *Path(output).glob("_set_aside")]


@pytest.mark.parametrize("attempt", ["first", "second", "with a new file"])
def test_the_same_command_recovers_from_a_crash_at_every_write(attempt):
    generator = random.Random(attempt)
    if attempt == "second":
        Path("in/b.txt").write_text("6 seven 8")
        with pytest.raises(UserError):
            run()
        Path("in/b.txt").write_text("6 7 8")
    elif attempt == "with a new file":  # whose name sorts first
        Path("in/b.txt").unlink()
        run()
        Path("in/0.txt").write_text("6 7 8")
    with copied_before_every_write("out") as crashes:
        run()
    assert len(crashes) > 15
    for crash in crashes:
        if summary(crash).get("complete"):
            n_inputs = len(read_json(Path(crash, "_manifest.json"))["inputs"])
            assert table(crash) == tree(crash) == (SQUARES if n_inputs == 2 else SQUARES[:6])
        files = sorted(contents(crash))
        for path in generator.sample(files, min(generator.choice([0, 0, 1, 3]), len(files))):
            damage(path, generator)
        assert_recovers(crash)


def test_the_same_command_recovers_from_damage_to_any_one_file_and_to_all():
    run()
    generator, files = random.Random(0), sorted(path.relative_to("out") for path in contents())
    assert len(files) == 11
    for number, damaged in enumerate([*([file] for file in files), files]):
        shutil.copytree("out", f"copy-{number}")
        for file in damaged:
            damage(f"copy-{number}" / file, generator)
        assert_recovers(f"copy-{number}")


def test_one_changed_byte_is_found_and_only_its_task_is_scored_again(capsys):
    run()
    *others, shard = sorted(Path("out").glob("*.parquet"))
    times, content = [path.stat().st_mtime_ns for path in others], shard.read_bytes()
    shard.write_bytes(content.replace(b"parquet-cpp", b"parquet-ccp"))  # it still decodes
    assert (run(), shard.read_bytes()) == (SQUARES, content)
    assert f"{shard} is missing or damaged" in capsys.readouterr().out
    assert [path.stat().st_mtime_ns for path in others] == times


def test_a_finished_folder_stays_whole_and_complete_while_its_input_cannot_be_opened():
    run()
    assert run(unreadable=("a.txt", "b.txt")) == tree() == SQUARES
    assert summary()["complete"]


def test_what_cannot_be_scored_again_is_set_aside_and_not_removed():
    run()
    first, second = sorted(Path("out").glob("part-000000-000000-00000-*"))
    kept = second.read_bytes()
    first.write_bytes(b"")
    with pytest.raises(UserError, match=r"a\.txt: permission denied"):
        run(unreadable=("a.txt", "b.txt"))
    assert (table(), tree(), Path("out/_set_aside", second.name).read_bytes()) == (SQUARES[4:], SQUARES, kept)
    assert (summary()["complete"], summary()["root_file"]) == (False, "outdated")
    assert_recovers("out")


def test_a_root_file_is_kept_up_to_date_without_being_asked_for_again():
    with pytest.raises(UserError):
        run(unreadable=("b.txt",))
    assert tree() == SQUARES[:6]
    assert run(root=False) == tree() == SQUARES
    assert summary()["root_file"] == "current"


def test_a_failing_task_leaves_none_of_its_rows_and_its_file_may_be_taken_out():
    Path("in/0.txt").write_text("1 1 1 1 one")
    with pytest.raises(UserError, match=r"0\.txt: cannot be read"):
        run(task_size=9)
    assert (table(), summary()["complete"]) == (SQUARES, False)
    Path("in/0.txt").rename("in/c.txt").write_text("9")
    assert run(task_size=9) == [*SQUARES, 81]
    assert summary()["complete"]
    assert summary()["passed_over"] == [str(Path("in/0.txt").resolve())]


def test_a_changed_input_is_refused_and_the_folder_stays_as_it_is():
    run()
    before = contents()
    Path("in/a.txt").write_text("1")
    with pytest.raises(UserError, match=r"a\.txt has changed"):
        run()
    assert contents() == before


def test_a_new_file_is_scored_without_opening_the_old_ones_which_may_then_go(monkeypatch):
    Path("in/none.txt").touch()
    run()
    Path("in/none.txt").unlink()
    times = {path: path.stat().st_mtime_ns for path in Path("out").glob("*.parquet")}
    opened, parts = [], Squarer.parts
    monkeypatch.setattr(Squarer, "parts", lambda self, source: opened.append(source.file_name) or parts(self, source))
    Path("in/0.txt").write_text("9")
    assert (run(), opened) == ([*SQUARES, 81], ["0.txt"])
    shutil.rmtree("in")
    Path("today.txt").write_text("10")
    assert run(input="today.txt") == tree() == [*SQUARES, 81, 100]
    assert (summary()["complete"], summary()["total"], summary()["passed_over"]) == (True, sum(table()), [])
    assert {path: path.stat().st_mtime_ns for path in times} == times


def test_moved_files_are_not_scored_twice_and_a_likely_copy_is_refused():
    run()
    Path("in").rename("archive")
    assert run(input="archive") == SQUARES
    shutil.copytree("archive", "copy")
    os.utime("copy/a.txt", (0, 0))
    shutil.rmtree("archive")
    with pytest.raises(UserError, match=r"copy/a\.txt: has the name and size of .*archive/a\.txt"):
        run(input="copy")


def test_new_input_does_not_hide_that_an_earlier_one_is_unfinished():
    with pytest.raises(MachineError):
        run(error=MachineError("cuda:0 is out of memory"))
    Path("today.txt").write_text("9")
    with pytest.raises(UserError, match=r"the rows of .*b\.txt are not all there; add it to input="):
        run(input="today.txt")
    assert run(input=["today.txt", "in"]) == [*SQUARES, 81]
    min(Path("out").glob("*.parquet")).unlink()
    with pytest.raises(UserError, match=r"the rows of .*a\.txt are not all there"):
        run(input="today.txt")


def test_rows_that_depend_on_the_other_files_are_not_added_to(monkeypatch):
    monkeypatch.setattr(Squarer, "takes_new_input", False)
    run()
    Path("in/c.txt").write_text("9")
    with pytest.raises(UserError, match=r"it is complete, and the new input .*c\.txt"):
        run()


@pytest.mark.parametrize("lost", ["_run.json", "_manifest.json"])
@pytest.mark.parametrize("other", [{"model": "cubes"}, {"task_size": 2}])
def test_a_folder_that_lost_its_record_or_manifest_still_refuses_another_job(lost, other):
    run()
    Path("out", lost).write_text("")
    with pytest.raises(UserError, match=r"another model|task_size=4, not 2"):
        run(**other)
    assert run() == SQUARES


def test_an_unscored_file_that_vanishes_does_not_make_the_job_complete():
    with pytest.raises(MachineError):
        run(error=MachineError("cuda:0 is out of memory"))
    Path("in/b.txt").unlink()
    with pytest.raises(UserError, match=r"b\.txt is gone"):
        run()


@pytest.mark.parametrize("error", [MachineError("cuda:0 is out of memory"), MemoryError()])
def test_a_fault_of_the_machine_stops_the_job_at_once(error):
    Path("in/c.txt").write_text("9")
    with pytest.raises(MachineError, match="out of memory"):
        run(error=error)
    assert (table(), summary()) == (SQUARES[:6], {})
    assert run() == [*SQUARES, 81]


def test_two_tasks_at_once_give_the_same_table_and_both_stop_at_ctrl_c(monkeypatch):
    monkeypatch.setattr(Squarer, "tasks_at_once", 2)
    assert run("whole") == SQUARES
    started, deadline = threading.Event(), time.monotonic() + 20

    def tables(self, task, notes):
        if task.span_number == 0:
            started.wait(20)
            raise KeyboardInterrupt
        started.set()
        while time.monotonic() < deadline:
            yield self.schema().empty_table()

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Squarer, "tables", tables)
        run()
    assert (started.is_set(), time.monotonic() < deadline) == (True, True)
    assert_recovers("out")


def test_an_unreachable_folder_makes_the_job_incomplete_until_it_is_back():
    Path("in/2021").symlink_to(Path("disk").absolute())
    Path("in/README.md").touch()
    with pytest.raises(UserError, match=r"in/2021: links to .*disk, which cannot be reached"):
        run()
    assert (table(), summary()["complete"], summary()["passed_over"]) == (SQUARES, False, ["in/README.md"])
    Path("disk").mkdir()
    Path("disk/c.txt").write_text("9")
    assert run() == tree() == [*SQUARES, 81]
    assert summary()["complete"]


def test_a_job_that_reads_nothing_leaves_the_output_free():
    with pytest.raises(UserError, match=r"a\.txt: permission denied \| in/b\.txt"):
        run(unreadable=("a.txt", "b.txt"))
    assert not Path("out").exists()


def test_a_folder_of_a_newer_gvdnn_is_refused():
    run()
    manifest = read_json(Path("out/_manifest.json"))
    manifest["settings"]["format_version"] += 1
    Path("out/_manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match="a newer gvdnn"):
        run()
