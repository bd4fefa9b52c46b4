"""An evaluation against scoring the same files, in CPU time and peak memory.

python benchmarks/evaluation.py MODEL [--events 1000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from gvdnn.core.console import show_table

SHARES = {"eas": 0.5, "nu_atm": 0.1, "nu_cosm": 0.1, "exp": 0.3}


def run(verb, *arguments):
    """The command's CPU seconds, and its peak memory in GB."""
    process = subprocess.Popen([sys.executable, "-m", f"gvdnn.{verb}", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"gvdnn {verb} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--events", type=int, default=1_000_000)
options = parser.parse_args()

with tempfile.TemporaryDirectory() as name:
    folder, model = Path(name), f"model={options.model}"
    for sample, share in SHARES.items():
        run("simulate", f"sample={sample}", f"events={round(share * options.events)}", f"output={folder}/in/{sample}")
    samples = [f"data.{sample}={folder}/in/{sample}" for sample in SHARES]
    found = {
        "predict, every stage on every event": run(
            "predict", model, f"input={folder}/in", "cascade=false", f"output={folder}/all"
        ),
        "predict, as a cascade": run("predict", model, f"input={folder}/in", f"output={folder}/cascade"),
        "evaluate": run("evaluate", model, *samples, f"output={folder}/report"),
    }
baseline, _ = next(iter(found.values()))
rows = [(what, f"{seconds:.0f}", f"{seconds / baseline:.2f}", f"{peak:.2f}") for what, (seconds, peak) in found.items()]
show_table(f"{options.events:,} simulated events in Parquet files", ("", "CPU, s", "ratio", "peak, GB"), rows)
