"""What a person sees: messages and tables on standard output, progress on standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from rich import box
from rich.console import Console
from rich.table import Table
from tqdm import tqdm

from gvdnn.core.ranks import is_first


def say(message: str) -> None:
    if is_first():
        tqdm.write(message)
        sys.stdout.flush()


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if not is_first():
        return
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(str, row))
    say(f"\n{title}")
    # Without markup, brackets in users' file names stay text. A log file has no width to respect.
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(table)


def progress(description: str, total: int | None = None, unit: str = "events", **options: Any) -> "tqdm[NoReturn]":
    """Return a progress bar. Where the output is a log file, it is redrawn only every 20 s."""
    interval = 0.2 if sys.stderr.isatty() else 20.0
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=unit == "events",
        mininterval=interval,
        maxinterval=60.0,
        dynamic_ncols=True,
        disable=not is_first(),
        **options,
    )
