import pytest
import torch

from gvdnn import UserError
from gvdnn.core import ranks
from gvdnn.core.devices import describe, find_device


@pytest.fixture
def gpus(monkeypatch):
    def pretend(count):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)

    return pretend


def test_ranks_and_the_jobs_of_a_sweep_each_take_their_own_gpu(gpus, monkeypatch):
    gpus(4)
    token = ranks.sweep_job.set(6)
    assert (str(find_device("auto")), str(find_device("cuda:1"))) == ("cuda:2", "cuda:1")
    ranks.sweep_job.reset(token)
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "x")
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert str(find_device("gpu")) == "cuda:3"


def test_apple_silicon_uses_its_cpu(gpus, monkeypatch):
    gpus(0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert find_device("auto").type == "cpu"
    with pytest.raises(UserError, match="device=mps: gvdnn runs on cpu, cuda"):
        find_device("mps")


def test_a_gpu_that_torch_cannot_use_is_mentioned_and_cannot_be_chosen(gpus, monkeypatch):
    gpus(0)
    monkeypatch.setattr("shutil.which", lambda name: name)
    assert "has an NVIDIA driver" in describe(find_device("auto"))
    with pytest.raises(UserError, match="device=cuda is not available"):
        find_device("cuda")
