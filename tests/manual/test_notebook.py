import base64
import io
import tempfile
from pathlib import Path

import nbformat
import pytest
from matplotlib.image import imread
from nbclient import NotebookClient


@pytest.fixture
def notebook():
    return nbformat.read(Path(__file__).parents[2] / "examples/notebook.ipynb", 4)


def assert_it_trained_and_drew(folder, picture):
    assert len(list(folder.glob("*/run/model/noise_filter.safetensors"))) == 1
    assert imread(io.BytesIO(picture))[..., :3].std() > 0.05  # it is not blank


def test_the_notebook_goes_from_files_to_a_trained_model_and_an_event_display(notebook, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    *lines, last = (line for line in code.splitlines() if not line.startswith("%"))
    exec("\n".join(lines), names := {})
    eval(last, names).savefig(picture := io.BytesIO(), format="png")
    assert_it_trained_and_drew(tmp_path, picture.getvalue())


@pytest.mark.slow
def test_the_notebook_shows_its_event_display_in_jupyter(notebook, tmp_path, monkeypatch):
    for name in ("TMPDIR", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    (picture,) = [output.data["image/png"] for output in notebook.cells[-1].outputs if "data" in output]
    assert_it_trained_and_drew(tmp_path, base64.b64decode(picture))
