"""Tasks on a Dask cluster: a local one, or a running scheduler's."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import torch

from gvdnn.core.console import say
from gvdnn.core.errors import UserError
from gvdnn.scoring.tasks import Job, Receipt, Task, score_task

try:
    import distributed
    from dask import config as dask_config
    from dask.system import CPU_COUNT
except ImportError:
    raise UserError("dask= needs the extra of that name: pip install '.[dask]' in gvdnn's folder") from None

IN_FLIGHT = 4096  # tasks; more than any cluster has workers, and few enough that the rest can be planned meanwhile
# Dask has its workers give freed memory back at once, so that every tensor starts with page faults.
MALLOC_SETTING = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"


def score_on_cluster(job: Job, tasks: Iterator[Task], dask: str, workers: int | None) -> Iterator[tuple[Task, Receipt]]:
    """Receipts as they come. Dask gives a lost worker's tasks to the others."""
    with ExitStack() as stack:
        address = stack.enter_context(_local_cluster(job, workers)) if dask == "local" else dask
        try:
            client = stack.enter_context(distributed.Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UserError(f"dask={dask}: no scheduler answers there ({error})") from None
        if not client.scheduler_info()["workers"]:
            say(f"The scheduler at {dask} has no workers yet; scoring starts when one joins.")
        running: dict[distributed.Future, Task] = {}
        finished = distributed.as_completed(loop=client.loop)

        def collect() -> tuple[Task, Receipt]:
            task = running.pop(future := next(finished))
            try:
                return task, future.result()
            except distributed.KilledWorker:
                return task, Receipt(failures=[f"{task.part.name}: every worker that tried to score it died"])

        for task in tasks:
            running[future := client.submit(_on_worker, job, task, pure=False)] = task
            finished.add(future)
            while finished.has_ready() or len(running) >= IN_FLIGHT:
                yield collect()
        while running:
            yield collect()


def _local_cluster(job: Job, workers: int | None) -> distributed.LocalCluster:
    """One single-threaded process for each core or GPU. It listens on this machine only."""
    n_gpus = 0 if job.device == "cpu" else torch.cuda.device_count()
    with dask_config.set({MALLOC_SETTING: None}):
        return distributed.LocalCluster(
            n_workers=workers or n_gpus or CPU_COUNT,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.ERROR,
        )


def _on_worker(job: Job, task: Task) -> Receipt:
    """Workers that are numbered, as a local cluster's are, share out their machine's GPUs."""
    name = distributed.get_worker().name
    if job.device in ("auto", "cuda") and isinstance(name, int) and (n_gpus := torch.cuda.device_count()):
        job = replace(job, device=f"cuda:{name % n_gpus}")
    return score_task(job, task)
