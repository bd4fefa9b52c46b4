"""Small tables of the user's, read whole."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import awkward as ak
import pandas as pd

from gvdnn.core.errors import UserError
from gvdnn.io.containers import open_table
from gvdnn.io.sources import Source


def read_frame(path: Path, required: Sequence[str], optional: Sequence[str] = (), text: str = "") -> pd.DataFrame:
    """Return the columns, indexed by row from 0. The one called `text` holds names, and all others hold numbers."""
    with open_table(Source(path), [*required, *optional]) as table:
        names = [*required, *(name for name in optional if name in table)]
        frames = []
        for chunk in table.chunks(names, labels=[text] if text else []):
            frame = pd.DataFrame({name: chunk.numbers(name) for name in names if name != text}, index=chunk.entries)
            if text:
                frame[text] = ["" if label is None else str(label) for label in ak.to_list(chunk[text])]
            frames.append(frame)
    return pd.concat(frames) if frames else pd.DataFrame(columns=names, dtype=float)


def refuse_rows(faults: Mapping[str, "pd.Series[Any]"]) -> None:
    """Raise an error for the first fault that some row has. A fault ends the sentence "row 7 ..."."""
    for fault, rows in faults.items():
        if rows.any():
            raise UserError(f"row {rows.index[rows][0] + 1} {fault}")
