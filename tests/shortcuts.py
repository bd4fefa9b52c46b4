"""Quicker ways to compose a config and to start a process, which would otherwise take a third of the tests' time."""

import copy
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.override_parser.overrides_parser import OverridesParser

from gvdnn.core.config import _composed as composed_by_hydra

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["gvdnn.training.job", "gvdnn.scoring.baikal", "torch._dynamo", "wandb"])


@cache
def _composed_once(verb, choices):
    return composed_by_hydra(verb, list(choices))


def composed_quickly(verb, overrides):
    """Read the files of each choice of config groups once, and let Hydra set the values in a copy."""
    if any(override.lstrip("+~").startswith("hydra") for override in overrides):  # it may name the user's own files
        return composed_by_hydra(verb, overrides)
    parsed = OverridesParser.create().parse_overrides(overrides)
    values = [one for one in parsed if not (files("gvdnn.conf") / one.key_or_group).is_dir()]
    config = copy.deepcopy(_composed_once(verb, tuple(one.input_line for one in parsed if one not in values)))
    ConfigLoaderImpl._apply_overrides_to_config(values, config)
    return config


def run_forked(arguments, cwd=None, env=None):
    """Run `python <arguments>` in a fork of a process that has the libraries imported, and nothing else done."""
    arguments = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        process = FORKS.Process(
            target=_as_python, args=(arguments, cwd or Path.cwd(), env or dict(os.environ), streams)
        )
        process.start()
        process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in streams))


def _as_python(arguments, cwd, env, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, path in enumerate(streams, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        sys.path.insert(0, str(cwd))
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        sys.path.insert(0, str(Path(arguments[0]).parent))
        runpy.run_path(arguments[0], run_name="__main__")
