import gc
import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings
from support import SMALL_SAMPLES, run_command

from gvdnn.core.command import heavy_imports

SLOWEST = {
    f"test_{name}"
    for name in ["export", "installed", "job", "long_jobs", "long_runs", "notebook", "own_parts", "sweeps"]
}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The garbage collector need not search the libraries again and again."""
    with heavy_imports():
        collected = yield
        gc.freeze()
    return collected


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that all of xdist's workers end together."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of test files that other people made, which the repository does not hold."""
    if not os.environ.get("GVDNN_TEST_DATA"):
        pytest.skip("GVDNN_TEST_DATA is not set")
    return Path(os.environ["GVDNN_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def session_folder(tmp_path_factory):
    """One for all of xdist's workers."""
    folder = tmp_path_factory.getbasetemp()
    return folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory, session_folder):
    """Tests use neither the user's cache nor their W&B account."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("GVDNN_CACHE", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(session_folder / name.lower()))
        patch.setenv("NETRC", str(tmp_path_factory.mktemp("home") / "netrc"))
        yield


@pytest.fixture
def gvdnn(tmp_path):
    """Run a command as a user would, standing in `tmp_path`."""
    return partial(run_command, tmp_path)


@pytest.fixture(scope="session")
def trained(session_folder, private_environment):
    """A short run of all three stages on the simulator: its output folder, and what it printed."""
    printed = session_folder / "printed.txt"
    with FileLock(session_folder / "training.lock"):
        if not printed.exists():
            settings = ("stage=all", "trainer.max_steps=120", "trainer.validation_events=500", *SMALL_SAMPLES)
            names = ("logger.name='first try'", "logger.tags=[baseline,2020]", "logger.notes='all stages'")
            result = run_command(session_folder, "train", *settings, *names, "output=run")
            assert result.returncode == 0, result.stderr
            printed.write_text(result.stdout)
    output = session_folder / "run"
    return SimpleNamespace(output=output, model=output / "model", stdout=printed.read_text())
