"""The commands of the README and of the tutorials, taken from their text and run at small sizes."""

import json
import re
import shlex
from pathlib import Path

import pytest

import gvdnn
from gvdnn.reports.page import Page

ROOT = Path(__file__).parents[2]


def follow(page, small):
    """Run a page's commands in order. `small` has further settings, by a command's verb or its output."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("gvdnn ")]
    assert commands
    for verb, *settings in commands:
        gvdnn.configure(verb, *settings)  # they must hold as they are written, too
        gvdnn.run(verb, *settings, *small.get(verb, "").split(), *small.get(settings[-1], "").split())


def assert_the_files_that_it_names_exist(page):
    names = re.findall(r"`([\w-]+/[\w/-]+(?:\.\w+)?)`", (ROOT / page).read_text())
    assert names
    assert not [name for name in names if not Path(name).exists()]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_waveforms_give_the_amplitude_that_was_put_in(monkeypatch):
    monkeypatch.setattr("gvdnn.anais.training.report.page_of", lambda *_: Page("", []))  # tests/anais draws it
    page = "docs/tutorials/waveforms-to-amplitude.md"
    small = {
        "simulate": "events=4000 anais.simulator.modules=1",
        "output=runs": "events=10000 anais.simulator.live_fraction=0.003 anais.simulator.scintillation.modulation=2",
        "train": "stage.adaboost.trees=5 logger=none",
        "predict": "anais.periods.min_pulses=30",
    }
    follow(page, small)
    assert_the_files_that_it_names_exist(page)
    amplitude = json.loads(Path("fit/modulation.json").read_text())["amplitude"]
    assert amplitude["value"] == pytest.approx(2, abs=3 * amplitude["error"])
    assert amplitude["error"] < 0.3
