"""A training run's own memory, and how busy the thread is that makes its batches ahead.

python benchmarks/training.py <the settings of gvdnn train>

Mapped samples are left out of the memory: they are pages of the cache's files, which the system takes back at need.
"""

import re
import time
from collections import defaultdict
from pathlib import Path

from gvdnn.train import main
from gvdnn.training.batches import Batch, Batches

make_batch = Batches.__getitem__
steps: dict[Batches, list[tuple[float, float, float]]] = defaultdict(list)  # start, CPU time, GB


def timed(batches: Batches, step: int) -> Batch:
    start, cpu_start = time.perf_counter(), time.thread_time()
    batch = make_batch(batches, step)
    taken = time.thread_time() - cpu_start
    steps[batches].append(
        (start, taken, int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e6)
    )
    return batch


Batches.__getitem__ = timed
main()
for number, records in enumerate(steps.values(), 1):
    starts, taken, memory = zip(*records, strict=True)
    thirds = ", ".join(f"{max(memory[: len(memory) * third // 3]):.2f}" for third in (1, 2, 3))
    print(
        f"stage {number}: batches take {sum(taken) / (starts[-1] - starts[0]):.1%}; peak GB after each third: {thirds}"
    )
