"""A sweep's folder: refused if it is taken, and closed with a table that ranks its jobs."""

from pathlib import Path
from typing import Any

from gvdnn.core.console import show_table
from gvdnn.core.output import RECORD, read_json, refuse_existing, write_json

SWEEP = "_sweep.json"


def claim(folder: Path, overrides: list[str]) -> None:
    """Take the folder for a sweep. It must be free, or hold an unfinished sweep of the same command."""
    earlier = read_json(folder / SWEEP)
    if not earlier or earlier["finished"] or earlier["overrides"] != overrides:
        refuse_existing(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / SWEEP, {"overrides": overrides, "finished": False})


def close(folder: Path, finished: bool) -> None:
    """Rank the jobs by their results, lowest first. Those without one come last."""
    sweep = read_json(folder / SWEEP)
    jobs: list[dict[str, Any]] = []
    for path in sorted(folder.glob(f"*/{RECORD}")):
        if not (record := read_json(path)):
            continue
        settings = " ".join(override for override in record["overrides"] if override not in sweep["overrides"])
        jobs.append({"job": path.parent.name, "status": record["status"], "result": record.get("result")})
        jobs[-1]["settings"] = settings
    jobs.sort(key=lambda job: (job["result"] is None, job["result"] or 0))
    write_json(folder / SWEEP, sweep | {"finished": finished, "ranking": jobs})
    if jobs:
        rows = [(job | {"result": "" if job["result"] is None else f"{job['result']:.4g}"}).values() for job in jobs]
        show_table(f"The jobs in {folder}; a lower result is better", list(jobs[0]), map(list, rows))
