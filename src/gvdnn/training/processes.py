"""One process for each device of this machine, started as torchrun starts them."""

import logging
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch.distributed.elastic.multiprocessing.api import DefaultLogsSpecs, SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.launcher.api import LaunchConfig, elastic_launch

from gvdnn.core import ranks
from gvdnn.core.errors import UserError
from gvdnn.core.output import atomic

MISTAKE = "mistake"  # the file in which a rank leaves the message of a `UserError`


def on_all_devices(work: Callable[[], float], device: torch.device, n_devices: int) -> float:
    """Return the first rank's result. Unlike Lightning's `ddp`, this reruns no command line, so it suits a sweep."""
    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
    backend = "nccl" if device.type == "cuda" else "gloo"
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    with tempfile.TemporaryDirectory() as folder:
        mistake = Path(folder) / MISTAKE
        # The processes meet through files. torch's usual meeting point listens on every network interface.
        config = LaunchConfig(
            min_nodes=1,
            max_nodes=1,
            nproc_per_node=n_devices,
            max_restarts=0,
            run_id="gvdnn",
            logs_specs=DefaultLogsSpecs(folder),
            rdzv_backend="c10d",
            rdzv_endpoint=f"{folder}/agent",
            rdzv_configs={"store_type": "file"},
            local_addr="127.0.0.1",
        )
        try:
            return float(elastic_launch(config, _as_rank)(work, backend, Path(folder))[0])
        except ChildFailedError:
            if mistake.exists():
                raise UserError(mistake.read_text("utf-8")) from None
            raise
        except SignalException as stop:
            raise SystemExit(128 + stop.sigval) from None
        finally:
            for number, handler in handlers.items():  # the launcher leaves its own in place
                signal.signal(number, handler)


def _as_rank(work: Callable[[], float], backend: str, folder: Path) -> float:
    torch.distributed.init_process_group(
        backend, (folder / "ranks").as_uri(), world_size=ranks.count(), rank=ranks.place_on_machine()
    )
    torch.set_num_threads(max(1, torch.get_num_threads() // ranks.count()))
    try:
        return work()
    except UserError as error:
        with atomic(folder / MISTAKE) as partial:
            partial.write_text(str(error), "utf-8")
        sys.exit(2)  # which ends the other ranks
