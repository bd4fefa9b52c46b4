"""The commands of the README and of the tutorials, taken from their text and run at small sizes."""

import json
import re
import shlex
from pathlib import Path

import pytest

import gvdnn

ROOT = Path(__file__).parents[2]
TO_THE_SKY = "docs/tutorials/files-to-sky.md"


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [tuple(shlex.split(line, comments=True)[1:]) for line in lines if line.startswith("gvdnn ")]


def follow(page, small):
    """Run a page's commands in order. `small` has further settings, by a command's verb or its output."""
    for verb, *settings in commands_in(page):
        gvdnn.run(verb, *settings, *small.get(verb, "").split(), *small.get(settings[-1], "").split())


def assert_the_files_that_it_names_exist(page):
    names = re.findall(r"`([\w-]+/[\w/-]+(?:\.\w+)?)`", (ROOT / page).read_text())
    assert names
    assert not [name for name in names if not Path(name).exists()]


@pytest.fixture(autouse=True)
def in_an_empty_folder_without_pictures(tmp_path, monkeypatch):
    """Rendering would take much of the time, and each page's own tests do it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


def test_the_readmes_commands_are_among_those_that_the_tutorial_runs():
    assert set() < set(commands_in("README.md")) <= set(commands_in(TO_THE_SKY))


def test_the_shipped_model_and_ones_own_find_the_source_that_was_put_in():
    small = {
        "simulate": "events=1000",
        "output=runs": "events=20000 observation.source.share=0.015",
        "output=mc/eas": "events=8000",
        "output=mc/more-eas": "events=4000",
        "candidates": "sheets=0",
        "calibrate": "logger=none",
        "train": "trainer.max_steps=2 trainer.validations=1 trainer.validation_events=200 logger=none "
        "encoder.reconstruction.optimizer.lr=1e-5 data.events.eas=2000 data.events.exp=1000 "
        "data.extra_backgrounds=false",
        "threshold": "suppression=30",
        "evaluate": "data.events.exp=2000 sizes.fits=10 sheets=0 candidates=5 logger=none",
    }
    follow(TO_THE_SKY, small)
    assert_the_files_that_it_names_exist(TO_THE_SKY)
    for folder in ("sky", "own-sky"):
        spot = json.loads(Path(folder, "candidates.json").read_text())["densest_spot"]
        assert (spot["ra"], spot["dec"]) == pytest.approx((83, -45), abs=5)


def test_waveforms_give_the_amplitude_that_was_put_in():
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


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")], ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], path
