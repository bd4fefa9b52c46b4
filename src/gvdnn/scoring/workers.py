"""Tasks on a Dask cluster: a local one, or a running scheduler's."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gvdnn.core.console import say
from gvdnn.core.errors import FileError, MachineError, UserError
from gvdnn.scoring.scorer import TableMaker, Task
from gvdnn.scoring.tasks import Receipt, Results, run_task

try:
    import distributed
    from dask import config as dask_config
    from dask.system import CPU_COUNT
except ImportError:
    raise UserError("dask= needs the extra of that name: pip install '.[dask]' in gvdnn's folder") from None

IN_FLIGHT = 4096  # tasks; more than any cluster has workers, and few enough that the rest can be planned meanwhile
# Dask has its workers give freed memory back at once, so that every tensor starts with page faults.
MALLOC_SETTING = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"


def run_on_cluster(
    maker: TableMaker[Any], tasks: Iterator[Task[Any]], output: Path, dask: str, workers: int | None
) -> Results:
    """Yield the results as they come. Dask gives a lost worker's tasks to the others."""
    with ExitStack() as stack:
        address = dask
        if dask == "local":
            address = stack.enter_context(_local_cluster(workers or maker.n_local_workers(CPU_COUNT)))
        try:
            client = stack.enter_context(distributed.Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UserError(f"dask={dask}: no scheduler answers there ({error})") from None
        if not client.scheduler_info()["workers"]:
            say(f"The scheduler at {dask} has no workers yet; scoring starts when one joins.")
        running: dict[distributed.Future, Task[Any]] = {}
        finished = distributed.as_completed(loop=client.loop)

        def collect() -> tuple[Task[Any], Receipt | FileError]:
            task = running.pop(future := next(finished))
            try:
                return task, future.result()
            except distributed.KilledWorker:
                raise MachineError(
                    f"every worker that tried to score {task.part.name} died, most likely for lack of memory; "
                    "the same command goes on from here"
                ) from None

        for task in tasks:
            running[future := client.submit(_on_worker, maker, task, output, pure=False)] = task
            finished.add(future)
            while finished.has_ready() or len(running) >= IN_FLIGHT:
                yield collect()
        while running:
            yield collect()


def _local_cluster(n_workers: int) -> distributed.LocalCluster:
    """Start single-threaded processes that listen on this machine only."""
    with dask_config.set({MALLOC_SETTING: None}):
        return distributed.LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.ERROR,
        )


def _on_worker(maker: TableMaker[Any], task: Task[Any], output: Path) -> Receipt | FileError:
    name = distributed.get_worker().name  # a local cluster numbers its workers
    return run_task(maker.on_worker(name) if isinstance(name, int) else maker, task, output)
