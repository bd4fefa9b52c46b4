"""CAEN WaveDump's binary files with headers and 16-bit samples: one file per channel, `wave<channel>.dat`."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gvdnn.anais.status import Status
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.table import Array, Columns

SUFFIX = ".dat"
HEADER = [(name, "<u4") for name in ("size", "board", "pattern", "channel", "counter", "time_tag")]


def module_files(path: Path) -> tuple[int, Path, Path]:
    """Module k has the channels 2k and 2k + 1: its number and both files, from either."""
    if not (match := re.fullmatch(r"(.*?)(\d+)(\D*)", path.name)):
        raise UserError(f"{path}: a WaveDump file's name must end in its channel, as wave0.dat and wave1.dat do")
    module, digits = int(match[2]) // 2, len(match[2])
    first, second = (path.with_name(f"{match[1]}{2 * module + pmt:0{digits}d}{match[3]}") for pmt in (0, 1))
    for file in (first, second):
        if not file.is_file():
            raise UserError(f"{path}: the module's other PMT is missing: there is no {file.name} beside it")
    return module, first, second


def read_channel(path: Path, samples: int, start: int, count: int) -> Array:
    """Up to `count` whole records, with the header's fields and `samples`."""
    layout = _layout(samples)
    with naming_file(path):
        if start == 0 and path.stat().st_size >= 4 and (size := np.fromfile(path, "<u4", 1)[0]) != layout.itemsize:
            raise UserError(
                f"its first header announces {(int(size) - 24) // 2} samples, but input.samples={samples}; "
                "WaveDump must write BINARY files with OUTPUT_FILE_HEADER YES"
            )
        records = np.fromfile(path, layout, count, offset=start * layout.itemsize)
        for record in np.flatnonzero(records["size"] != layout.itemsize):
            raise UserError(f"is damaged: record {start + record} has no valid header")
    return records


def read_module(first: Path, second: Path, samples: int, rows: int) -> Iterator[Columns]:
    """Records of two PMTs. What only one file has, or has in part, is truncated."""
    total = -(-max(first.stat().st_size, second.stat().st_size) // _layout(samples).itemsize)
    for start in range(0, total, rows):
        size = min(rows, total - start)
        channels = [read_channel(path, samples, start, size) for path in (first, second)]
        whole = min(map(len, channels))
        for record in np.flatnonzero(channels[0]["counter"][:whole] != channels[1]["counter"][:whole]):
            raise UserError(f"{first}: record {start + record} is of another trigger than that in {second.name}")
        traces = np.zeros((2, size, samples), np.uint16)
        for trace, channel in zip(traces, channels, strict=True):
            trace[:whole] = channel["samples"][:whole]
        status = np.where(np.arange(size) < whole, Status.OK, Status.TRUNCATED).astype(np.int8)
        yield Columns(pmt0=traces[0], pmt1=traces[1], status=status)


def _layout(samples: int) -> np.dtype[np.void]:
    return np.dtype([*HEADER, ("samples", "<u2", samples)])
