"""An evaluation that was stopped goes on where it was, and gives the same result."""

import json
import pickle

import pytest
from support import simulated

import gvdnn
from gvdnn import UserError
from gvdnn.evaluation import checkpoint, job
from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.io.parquet import write_events
from gvdnn.reports.page import Page


@pytest.fixture
def attempt(pipeline, tmp_path, monkeypatch):
    """Evaluate three files of EAS and two of data, and stop within the chunk `stop_at`. Return the chunks judged."""
    for stage in pipeline.stages.values():
        stage.save(tmp_path / "model")
    chunks = simulated("eas", 2000).chunks(60)
    for name in ("eas/0", "eas/1", "eas/2", "exp/0", "exp/1"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_events(next(chunks), tmp_path / f"{name}.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoint, "INTERVAL", 0)
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVE", 0)
    monkeypatch.setattr(job, "page_of", lambda *_: Page("", []))
    add = Evaluator.add

    def attempt(output, stop_at=None):
        judged = []

        def add_or_stop(model, events, name):
            add(model, events, name)
            judged.append(name)
            if len(judged) == stop_at:
                raise KeyboardInterrupt

        monkeypatch.setattr(Evaluator, "add", add_or_stop)
        settings = ("sizes={hits:9,fits:1,probe:9}", "sheets=0", "suppressions=[3]", "logger.mode=disabled")
        gvdnn.run("evaluate", "model=model", "data.eas=eas", "data.exp=exp", *settings, output=output)
        return judged

    return attempt


def test_a_job_that_is_stopped_twice_judges_no_saved_chunk_again_and_gives_the_same_numbers(attempt, tmp_path):
    for stop_at in (3, 3):
        with pytest.raises(KeyboardInterrupt):
            attempt("resumed", stop_at)
    assert attempt("resumed") == ["exp"]
    assert len(attempt("whole")) == 5
    resumed, whole = (json.loads((tmp_path / name / "metrics.json").read_bytes()) for name in ("resumed", "whole"))
    assert resumed | {"provenance": None} == whole | {"provenance": None}
    assert {path.name for path in tmp_path.glob("resumed/_*")} == {"_run.json"}
    with pytest.raises(UserError, match="already exists"):
        attempt("resumed")


def test_a_changed_file_or_a_foreign_state_is_refused(attempt, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        attempt("out", stop_at=2)
    (tmp_path / "out" / checkpoint.STATE).write_bytes(pickle.dumps(print))
    with pytest.raises(UserError, match=r"holds a builtins\.print"):
        attempt("out")
    write_events(simulated("eas", 2000).cut(0, 50), tmp_path / "eas/0.parquet")
    with pytest.raises(UserError, match="the sample eas has changed"):
        attempt("out")
