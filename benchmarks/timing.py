"""What the benchmarks share."""

import subprocess
import sys
import time

from gvdnn.core.console import say


def seconds_of(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def command(verb, *settings, status=0):
    """Return the seconds that a command takes in a process of its own, so that its start-up counts."""
    say(f"gvdnn {verb} {' '.join(settings)}")
    start = time.perf_counter()
    result = subprocess.run([sys.executable, "-m", f"gvdnn.{verb}", *settings], capture_output=True, text=True)
    if result.returncode != status:
        sys.exit(result.stderr[-2000:])
    return time.perf_counter() - start
