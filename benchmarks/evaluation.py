"""An evaluation against scoring the same files, in CPU time and peak memory.

python benchmarks/evaluation.py MODEL [--events 1000000]
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from io import StringIO
from multiprocessing import get_context

import gvdnn
from gvdnn.core.console import show_table

FRACTIONS = {"eas": 0.5, "nu_atm": 0.1, "nu_cosm": 0.1, "exp": 0.3}


def measured(verb, *overrides):
    """Return this process's CPU seconds and its peak memory in GB, once it has run the command."""
    with redirect_stdout(StringIO()):
        gvdnn.run(verb, *overrides)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.process_time(), peak / 1e9


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()

    fresh_processes = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh_processes:

        def run(verb, output, *overrides):
            return fresh_processes.submit(measured, verb, *overrides, f"output={folder}/{output}").result()

        for sample, fraction in FRACTIONS.items():
            run("simulate", f"in/{sample}", f"sample={sample}", f"events={round(fraction * options.events)}", "seed=1")
        model, files = f"model={options.model}", f"input={folder}/in"
        samples = [f"data.{sample}={folder}/in/{sample}" for sample in FRACTIONS]
        found = {
            "predict, every stage on every event": run("predict", "all", model, files, "cascade=false"),
            "predict, as a cascade": run("predict", "cascade", model, files),
            "evaluate": run("evaluate", "report", model, *samples, "logger.mode=disabled"),
        }
    baseline, _ = next(iter(found.values()))
    rows = [(what, f"{cpu:.0f}", f"{cpu / baseline:.2f}", f"{peak:.2f}") for what, (cpu, peak) in found.items()]
    show_table(f"{options.events:,} simulated events in Parquet files", ("", "CPU, s", "ratio", "peak, GB"), rows)


if __name__ == "__main__":
    main()
