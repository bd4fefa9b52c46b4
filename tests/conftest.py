import gc
import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings
from shortcuts import composed_quickly
from support import SMALL_SAMPLES, run_command

from gvdnn.core.command import heavy_imports

# The tests under each entry run on one of xdist's workers, which builds their fixtures and compiles their kernels once.
# They start in this order: the first two share no kernel, and the long ones are early, so the workers end together.
GROUPS = [
    ("training/test_job.py", "training/test_lightning.py", "training/test_extra_backgrounds.py"),
    ("anais/",),
    ("exporting/",),
    ("evaluation/",),
    ("training/test_long_runs.py", "training/test_own_parts.py", "core/", "accelerator/"),
    ("scoring/",),
    ("manual/",),
    ("calibration/",),
    ("catalogue/", "events/test_sky.py", "simulation/test_observation.py"),
]

gc.set_threshold(50_000)  # Hydra, numba and torch's exporter make many small objects, and few of them are garbage
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The garbage collector need not search the libraries again and again."""
    with heavy_imports():
        collected = yield
        gc.freeze()
    return collected


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put the tests in the order of `GROUPS`. Every other file is a group of its own, and comes after them."""
    places = {}
    for item in items:
        path = item.path.relative_to(Path(__file__).parent).as_posix()
        places[item] = next((n for n, group in enumerate(GROUPS) if path.startswith(group)), len(GROUPS))
        item.add_marker(pytest.mark.xdist_group(path if places[item] == len(GROUPS) else f"group{places[item]}"))
    items.sort(key=places.get)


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


@pytest.fixture(scope="session", autouse=True)
def quick_configs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gvdnn.core.config._composed", composed_quickly)
        yield


@pytest.fixture
def gvdnn(tmp_path, request):
    """Run a command as a user would, standing in `tmp_path`. Tests that are marked slow get a fresh interpreter."""
    return partial(run_command, tmp_path, fresh=request.node.get_closest_marker("slow") is not None)


@pytest.fixture(scope="session")
def trained(session_folder, private_environment):
    """A short run of all stages on the simulator: its output folder, and what it printed."""
    printed = session_folder / "printed.txt"
    with FileLock(session_folder / "training.lock"):
        if not printed.exists():
            settings = ("stage=all", "trainer.max_steps=120", "trainer.validation_events=500", *SMALL_SAMPLES)
            settings += ("encoder.reconstruction.batch_size=32",)
            names = ("logger.name='first try'", "logger.tags=[baseline,2020]", "logger.notes='all stages'")
            result = run_command(session_folder, "train", *settings, *names, "output=run")
            assert result.returncode == 0, result.stderr
            printed.write_text(result.stdout)
    output = session_folder / "run"
    return SimpleNamespace(output=output, model=output / "model", stdout=printed.read_text())
