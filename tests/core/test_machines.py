"""gvdnn on a machine without a network, and in a container that it cannot write to."""

import os
import re
import shutil
import subprocess
import sys
import tempfile

import matplotlib
import pytest

from gvdnn.core import environment

# What goes online does so as it is imported, or as its first job starts.
OFFLINE_JOB = """
import importlib, pkgutil, socket
import gvdnn

samples = [f"data.events.{name}=300" for name in ("eas", "nu_atm", "nu_cosm", "exp")]
gvdnn.run("train", "stage=noise_filter", "trainer.max_steps=1", *samples, output="run")
for module in pkgutil.walk_packages(gvdnn.__path__, "gvdnn."):
    try:
        importlib.import_module(module.name)
    except gvdnn.UserError:  # it needs an extra that is not installed
        pass

import onnxruntime.datasets
onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))

socket.socket().connect_ex(("127.0.0.1", 9))  # shows that connections are seen
"""


def without_network(trace, *command):
    """Nothing can leave the new network namespace, and strace notes each attempt, of C++ and Go as of Python."""
    watch = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", trace]
    return ["unshare", "--map-root-user", "--net", *watch, *command]


def test_no_dependency_goes_online_or_keeps_an_identifier(tmp_path):
    trace, home = tmp_path / "trace", tmp_path / "home"
    if not shutil.which("unshare") or subprocess.run(without_network(trace, "true"), capture_output=True).returncode:
        pytest.skip("this needs strace, and permission to make a network namespace")
    settings = {name: value for name, value in os.environ.items() if not re.match("ORT_|XDG_|WANDB_ERROR", name)}
    settings |= {"HOME": str(home), "MPLCONFIGDIR": matplotlib.get_cachedir()}
    command = without_network(trace, sys.executable, "-c", OFFLINE_JOB)
    result = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"AF_INET6?, sin6?_port=htons\((\d+)\)", trace.read_text()) == ["9"]
    assert not list(home.rglob("*onnxruntime*"))  # its telemetry stores a device id at once, and sends later


def test_kernels_are_compiled_and_kept_where_neither_the_installation_nor_the_home_can_be_written(tmp_path):
    for name in ("__pycache__", "home"):  # not even root can write below a file
        (tmp_path / name).touch()
    (tmp_path / "job.py").write_text("from gvdnn.events.jit import kernel\n@kernel\ndef f(): return 6 * 7\nprint(f())")
    settings = {name: value for name, value in os.environ.items() if not re.match("NUMBA_CACHE|XDG_", name)}
    settings |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, tmp_path / "job.py"], env=settings, text=True) == "42\n"
    assert list(tmp_path.glob(f"gvdnn-{os.getuid()}/numba/*/job.f-*.nbc"))


def test_a_temporary_cache_that_others_could_fill_is_not_used(tmp_path, monkeypatch):
    (home := tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(environment, "_private_folder", environment._private_folder.__wrapped__)
    usual = environment.cache_folder()
    assert environment.cache_folder() == usual
    usual.chmod(0o777)
    other = environment.cache_folder()
    assert other != usual
    assert other.stat().st_mode & 0o777 == 0o700


def test_libraries_get_other_folders_only_if_the_home_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "MPLCONFIGDIR": "mine"})
    monkeypatch.setattr(environment, "cache_folder", lambda: tmp_path / "cache")
    environment.redirect_from_read_only_home()
    assert "WANDB_DATA_DIR" not in os.environ
    os.environ["HOME"] = str(tmp_path / "missing")
    environment.redirect_from_read_only_home()
    assert (os.environ["WANDB_DATA_DIR"], os.environ["MPLCONFIGDIR"]) == (str(tmp_path / "cache/wandb-data"), "mine")
