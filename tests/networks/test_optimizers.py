import copy

import pytest
import torch
from torch.optim import Muon

from gvdnn.training.optimizers import BatchedMuon

SHAPES = [(32, 22), (96, 32), (32, 64), (16, 32), (32, 32)]


def matrices():
    generator = torch.Generator().manual_seed(0)
    return [torch.nn.Parameter(torch.randn(shape, generator=generator)) for shape in SHAPES]


def step(optimizer, seed):
    generator = torch.Generator().manual_seed(seed)
    for scale, matrix in enumerate(optimizer.param_groups[0]["params"][:-1]):  # the last is frozen
        matrix.grad = 10.0**-scale * torch.randn(matrix.shape, generator=generator)
    optimizer.step()


@pytest.mark.parametrize("steps_before", [0, 2])
def test_batched_muon_steps_as_torchs_does_also_from_its_state(monkeypatch, steps_before):
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)  # torch's would round to three digits
    theirs = matrices()
    stock = Muon(theirs, 0.05, 0.1, adjust_lr_fn="match_rms_adamw")
    for seed in range(steps_before):
        step(stock, seed)
    ours = [torch.nn.Parameter(matrix.detach().clone()) for matrix in theirs]
    batched = BatchedMuon(ours, 1.0, 0.0)
    batched.load_state_dict(copy.deepcopy(stock.state_dict()))
    for seed in range(10, 13):
        step(stock, seed)
        step(batched, seed)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    assert torch.equal(ours[-1], matrices()[-1])
