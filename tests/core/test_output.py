"""Output folders, their records and their lock."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from gvdnn import UserError
from gvdnn.core import locks
from gvdnn.core.locks import LockedError, locked
from gvdnn.core.output import MANIFEST, RECORD, atomic, output_folder, read_json, record_facts, write_json

LEASE_SECONDS = 0.6
# A job on another node, on a disk without flock.
HOLDER = f"""
import errno, fcntl, socket, sys, pathlib
def refuse(*_): raise OSError(errno.ENOSYS, "no flock")
fcntl.flock, socket.gethostname = refuse, lambda: "elsewhere"
from gvdnn.core import locks
locks.LEASE_SECONDS = {LEASE_SECONDS}
try:
    with locks.locked(pathlib.Path(sys.argv[1]), wait=False):
        print("holding", flush=True)
        while True: locks.time.sleep(0.01)
except locks.LockedError as error:
    print(error)
"""


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", LEASE_SECONDS)


@contextmanager
def held_from_another_node(path, on_interrupt=signal.SIG_DFL):
    command, setup = [sys.executable, "-c", HOLDER, path], lambda: signal.signal(signal.SIGINT, on_interrupt)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=setup) as job:
        try:
            assert job.stdout.readline() == "holding\n"
            yield job
        finally:
            job.kill()


def unfinished(output, config):
    with output_folder(output, config):
        write_json(output / MANIFEST, {})


def test_facts_are_recorded_at_once_and_outlast_the_end_and_a_second_attempt(tmp_path):
    with output_folder(tmp_path, {}):
        record_facts(tmp_path, seed=5)
        assert read_json(tmp_path / RECORD).items() >= {"seed": 5, "status": "running"}.items()
        write_json(tmp_path / MANIFEST, {})
    unfinished(tmp_path, {})
    assert read_json(tmp_path / RECORD).items() >= {"seed": 5, "status": "finished"}.items()


def test_a_key_that_the_user_adds_is_a_change_but_one_that_a_release_adds_is_not(tmp_path):
    unfinished(tmp_path, {"trainer": {"steps": 10}})
    with pytest.raises(UserError, match=r"trainer\.accumulate=None, not 2"):
        unfinished(tmp_path, {"trainer": {"steps": 10, "accumulate": 2}})

    released = read_json(tmp_path / RECORD)
    del released["format_version"]
    write_json(tmp_path / RECORD, released)
    with pytest.raises(UserError, match=r"trainer\.steps=10, not 11"):
        unfinished(tmp_path, {"trainer": {"steps": 11, "accumulate": 1}})
    unfinished(tmp_path, {"trainer": {"steps": 10, "accumulate": 1}, "callbacks": {}})


def test_only_our_own_partial_files_leave_a_folder_free(tmp_path):
    (tmp_path / ".notes.txt.old.1").touch()
    with pytest.raises(UserError, match="already exists"):
        unfinished(tmp_path, {})
    (tmp_path / ".notes.txt.old.1").rename(tmp_path / "._manifest.json.node.example.123")
    unfinished(tmp_path, {})
    assert {path.name for path in tmp_path.iterdir()} == {RECORD, MANIFEST}


def test_a_file_is_on_the_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda file: flushed.append((os.fstat(file).st_ino, (tmp_path / "a").exists())))
    with atomic(tmp_path / "a") as partial:
        partial.write_text("whole")
    assert flushed == [((tmp_path / "a").stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_json_keeps_a_file_name_that_is_not_utf8(tmp_path):
    names = [b"\xf0\xe0\xed.root".decode("utf-8", "surrogateescape"), "прогон.root"]
    write_json(tmp_path / "names.json", names)
    assert json.loads((tmp_path / "names.json").read_text("utf-8")) == names


@pytest.mark.parametrize("has_flock", [True, False])
def test_a_live_job_is_refused_or_waited_for(tmp_path, monkeypatch, has_flock):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "no flock")

    def wait_for_it():
        with locked(tmp_path / "lock", wait=True):
            order.append("second")

    monkeypatch.setattr(locks, "LEASE_SECONDS", 3)
    if not has_flock:
        monkeypatch.setattr("fcntl.flock", refuse)
    order, second = [], threading.Thread(target=wait_for_it)
    with locked(tmp_path / "lock", wait=False):
        with pytest.raises(LockedError, match="another job is writing there"), locked(tmp_path / "lock", wait=False):
            pass
        second.start()
        time.sleep(0.2)
        order.append("first")
    second.join()
    assert (order, list(tmp_path.iterdir())) == (["first", "second"], [])


def test_a_job_on_another_node_blocks_while_it_lives_and_not_once_it_is_dead(tmp_path, short_lease):
    with held_from_another_node(tmp_path / "lock"), pytest.raises(LockedError), locked(tmp_path / "lock", wait=False):
        pass
    assert (tmp_path / "lock.lease").exists()
    with locked(tmp_path / "lock", wait=False):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("on_interrupt", [signal.SIG_DFL, signal.SIG_IGN], ids=["foreground", "background"])
def test_a_job_that_was_suspended_and_taken_for_dead_stops_when_it_wakes(tmp_path, short_lease, on_interrupt):
    with held_from_another_node(tmp_path / "lock", on_interrupt) as job:
        job.send_signal(signal.SIGSTOP)
        with locked(tmp_path / "lock", wait=True):
            job.send_signal(signal.SIGCONT)
            assert "another job took over" in job.communicate(timeout=60)[0]
            assert (tmp_path / "lock.lease").exists()


def test_a_lease_that_a_power_cut_emptied_does_not_block(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.1)
    (tmp_path / "lock.lease").touch()
    with locked(tmp_path / "lock", wait=False):
        assert (tmp_path / "lock.lease").stat().st_size
