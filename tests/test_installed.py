"""The package as a user gets it: from a wheel, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import simulated

from gvdnn.io.parquet import write_events

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_trains_and_scores_in_an_empty_folder_with_the_users_own_configs(tmp_path):
    source, site, work = tmp_path / "source", tmp_path / "site", tmp_path / "work"
    shutil.copytree(
        CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "outputs", "build", "*.egg-info", "__pycache__")
    )
    offline = ("--no-deps", "--no-build-isolation", "--no-index", "--quiet")
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", site, source], check=True)
    for folder, installed in (("src/gvdnn", "gvdnn"), ("conf", "gvdnn/conf")):
        files = (path.relative_to(source / folder) for path in (source / folder).rglob("*") if path.is_file())
        assert not [path for path in files if not (site / installed / path).exists()]

    mine = {
        "experiment/mine.yaml": "# @package _global_\nstage: noise_filter\ndetector: lake\ntrainer: {max_steps: 2}\n",
        "detector/lake.yaml": (CHECKOUT / "conf/detector/baikal.yaml")
        .read_text()
        .replace("name: baikal", "name: lake"),
        "format/ours.yaml": "hits:\n  q: hits.q\n  signal: hits.signal\n"
        + "".join(f"  {c}: {{column: hits.{c}, unit: {'ns' if c == 't' else 'm'}}}\n" for c in "txyz"),
    }
    for name, text in mine.items():
        (work / "mine" / name).parent.mkdir(parents=True)
        (work / "mine" / name).write_text(text)
    for name in ("eas", "nu_atm", "nu_cosm"):
        write_events(simulated(name, 300), work / f"{name}.parquet")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *arguments], cwd=work, env=environment, text=True)

    assert run("-c", "import gvdnn.conf; print(gvdnn.conf.__file__)").startswith(str(site))
    data = [f"data.{name}={name}.parquet" for name in ("eas", "nu_atm", "nu_cosm")]
    run("-m", "gvdnn", "train", "--config-dir", "mine", "experiment=mine", "format=ours", *data, "output=run")
    scoring = ("model=run/model", "input=eas.parquet", "detector=lake", "format=ours", "output=scores")
    run("-m", "gvdnn", "predict", "--config-dir", "mine", *scoring)
    assert json.loads((work / "run/model/noise_filter.json").read_text())["detector"]["name"] == "lake"
    assert json.loads((work / "scores/_summary.json").read_text())["cut_flow"]["read"] == 300
