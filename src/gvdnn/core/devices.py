"""The one choice of a device, for training and scoring alike."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gvdnn.core import ranks
from gvdnn.core.errors import MachineError, UserError


def find_device(name: str) -> torch.device:
    """Return the device that `auto`, `cpu`, `gpu`, `cuda` or `cuda:1` means for this process.

    Where no GPU is named by its number, the ranks of a training and the jobs of a sweep each take their own.
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    kind, _, number = name.partition(":")
    if kind not in ("cuda", "gpu") or (number and not number.isdigit()):
        raise UserError(f"device={name}: gvdnn runs on cpu, cuda, or one GPU such as cuda:1")
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if int(number or 0) >= n_gpus:
        raise UserError(f"device={name} is not available: torch {torch.__version__} finds {n_gpus} GPUs")
    return torch.device("cuda", int(number) if number else ranks.place_on_machine() % n_gpus)


def describe(device: torch.device) -> str:
    """Name the device for a person, and say so if the machine has a GPU that torch cannot use."""
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    text = f"cpu (threads: {torch.get_num_threads()})"
    if shutil.which("nvidia-smi") and not torch.cuda.is_available():
        text += f"; this machine has an NVIDIA driver, but torch {torch.__version__} can use no GPU (see the README)"
    return text


@contextmanager
def naming_device(device: torch.device) -> Iterator[None]:
    """Report a GPU that fails in the block as a fault of the machine, and not of the file that was being read."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MachineError(f"{device} is out of memory; free it, or choose another device") from error
    except torch.AcceleratorError as error:
        raise MachineError(f"{device} failed: {str(error).splitlines()[0]}") from error
