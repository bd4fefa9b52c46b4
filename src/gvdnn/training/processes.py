"""One process for each device of this machine. They get the environment that torchrun would give them."""

import os
import sys
from collections.abc import Callable
from multiprocessing import get_context
from multiprocessing.queues import SimpleQueue

import torch
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from torch.multiprocessing.spawn import ProcessExitedException, ProcessRaisedException, start_processes

from gvdnn.core.errors import UserError


def on_all_devices(work: Callable[[], float], n_devices: int) -> float:
    """The first rank's result. Unlike Lightning's `ddp`, this reruns no command line, so it is right in a sweep."""
    queue: SimpleQueue[float | UserError] = get_context("spawn").SimpleQueue()
    arguments = (n_devices, find_free_network_port(), work, queue)
    try:
        start_processes(_as_rank, arguments, n_devices)
    except (ProcessExitedException, ProcessRaisedException):
        if queue.empty():
            raise
    if isinstance(result := queue.get(), UserError):
        raise result
    return result


def _as_rank(
    rank: int, size: int, port: int, work: Callable[[], float], queue: "SimpleQueue[float | UserError]"
) -> None:
    place = {"RANK": rank, "LOCAL_RANK": rank, "GROUP_RANK": 0, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    meeting = {"TORCHELASTIC_RUN_ID": "gvdnn", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    os.environ.update({name: str(value) for name, value in (place | meeting).items()})
    torch.set_num_threads(max(1, torch.get_num_threads() // size))
    try:
        result = work()
    except UserError as error:
        queue.put(error)
        sys.exit(2)  # which ends the other ranks
    if rank == 0:
        queue.put(result)
