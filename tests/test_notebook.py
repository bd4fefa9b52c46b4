import base64
import io
from pathlib import Path

import nbformat
from matplotlib.image import imread
from nbclient import NotebookClient


def test_the_notebook_goes_from_files_to_a_trained_model_and_an_event_display(tmp_path, monkeypatch):
    for name in ("TMPDIR", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/notebook.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert len(list(tmp_path.glob("*/run/model/noise_filter.safetensors"))) == 1
    (picture,) = [output.data["image/png"] for output in notebook.cells[-1].outputs if "data" in output]
    (tmp_path / "display.png").write_bytes(content := base64.b64decode(picture))
    assert imread(io.BytesIO(content))[..., :3].std() > 0.05  # it is not blank
