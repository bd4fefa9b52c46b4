import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of test files that other people made, which the repository does not hold."""
    if not os.environ.get("GVDNN_TEST_DATA"):
        pytest.skip("GVDNN_TEST_DATA is not set")
    return Path(os.environ["GVDNN_TEST_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Tests use neither the user's cache nor their W&B account."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("GVDNN_CACHE", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        patch.setenv("NETRC", str(tmp_path_factory.mktemp("home") / "netrc"))
        yield


@pytest.fixture
def gvdnn(tmp_path):
    """Run a command as a user would, standing in `tmp_path`."""

    def run(verb, *arguments):
        command = [sys.executable, "-m", f"gvdnn.{verb}", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    return run
