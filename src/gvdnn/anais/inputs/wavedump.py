"""CAEN WaveDump's files, one for each channel: binary with headers (`wave0.dat`), or text (`wave0.txt`)."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from gvdnn.anais.status import Status
from gvdnn.core.errors import UserError, naming_file
from gvdnn.events.table import Array, Columns
from gvdnn.io.part import Part, pieces, within
from gvdnn.io.sources import Source

HEADER_WORDS = 6  # size in bytes, board, pattern, channel, event counter, time tag
COUNTER = 4


def is_wavedump(source: Source) -> bool:
    return bool(re.fullmatch(r".*\d\D*\.dat|wave\D*\d+\.txt", source.file_name, re.IGNORECASE))


def module_of(path: Path) -> int:
    """Return the module of a file: module k has the channels 2k and 2k + 1."""
    return int(_split(path)[1]) // 2


def files_of(path: Path, module: int) -> list[Path]:
    """Return the two files of a module, from any file of the same run."""
    before, channel, after = _split(path)
    files = []
    for number in (2 * module, 2 * module + 1):
        padded, plain = (path.with_name(f"{before}{number:0{digits}d}{after}") for digits in (len(channel), 1))
        files.append(plain if plain.exists() and not padded.exists() else padded)
    return files


def modules_beside(path: Path) -> list[int]:
    """Return the modules of which the same run has a file."""
    before, _, after = _split(path)
    pattern = re.compile(rf"{re.escape(before)}\d+{re.escape(after)}")
    return sorted({module_of(other) for other in path.parent.iterdir() if pattern.fullmatch(other.name)})


def _split(path: Path) -> Sequence[str]:
    if not (match := re.fullmatch(r"(.*?)(\d+)(\D*)", path.name)):
        raise UserError("a WaveDump file's name must end in its channel, as wave0.dat and wave1.dat do")
    return match.groups()


class BinaryChannel:
    """Records of a header and 16-bit samples, or the single-precision samples that the 742 family writes."""

    def __init__(self, path: Path, samples: int) -> None:
        self.path = path
        size = int(np.fromfile(path, "<u4", 1).sum())
        words = np.fromfile(path, "<u2", 64, offset=min(32, path.stat().st_size)).astype(int)
        # The two halves of a float differ by thousands, and two samples of a baseline do not.
        is_float = len(words) == 64 and np.median(np.abs(words[::2] - words[1::2])) > 1000
        sample = np.dtype("<f4" if is_float else "<u2")
        header = 8 if is_float and size == 32 + 4 * samples else HEADER_WORDS
        self.layout = np.dtype([("header", "<u4", header), ("samples", sample, samples)])
        if path.stat().st_size >= 4 and size != self.layout.itemsize:
            raise UserError(
                f"its first header announces {(size - 4 * HEADER_WORDS) // sample.itemsize} samples, but "
                f"input.samples={samples}; a binary file must be written with OUTPUT_FILE_HEADER YES"
            )
        self.n_records = -(-path.stat().st_size // self.layout.itemsize)

    def read(self, chunks: Sequence[range]) -> Iterator[Columns]:
        """Yield the whole records of each chunk, as `samples` and `event`."""
        for rows in chunks:
            with naming_file(self.path):
                offset = min(rows.start * self.layout.itemsize, self.path.stat().st_size)
                records = np.fromfile(self.path, self.layout, len(rows), offset=offset)
                if len(damaged := np.flatnonzero(records["header"][:, 0] != self.layout.itemsize)):
                    raise UserError(f"is damaged: record {rows.start + damaged[0]} has no valid header")
            yield Columns(samples=records["samples"], event=records["header"][:, COUNTER])


class TextChannel:
    """One sample on each line. A record may start with lines like `Event Number: 7`."""

    def __init__(self, path: Path, samples: int) -> None:
        self.path, self.samples = path, samples
        self.header = [line.partition(":") for line in takewhile(lambda line: ":" in line, self._lines())]
        announced = next((int(value) for key, _, value in self.header if key == "Record Length"), samples)
        if announced != samples:
            raise UserError(f"its first header announces {announced} samples, but input.samples={samples}")
        n_lines = sum(1 for _ in self._lines())
        if not self.header and n_lines % samples:
            raise UserError(f"its {n_lines:,} lines are not a whole number of records of input.samples={samples}")
        self.n_records = -(-n_lines // (len(self.header) + samples))

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8-sig") as file:
            yield from filter(str.strip, file)

    def read(self, chunks: Sequence[range]) -> Iterator[Columns]:
        """Yield the whole records of each chunk, as `samples`, and `event` if there are headers."""
        keys, length = [key for key, _, _ in self.header], len(self.header) + self.samples
        lines = islice(self._lines(), chunks[0].start * length, None)
        for rows in chunks:
            traces: list[Array] = []
            counters = []
            with naming_file(self.path):
                while len(traces) < len(rows) and len(record := list(islice(lines, length))) == length:
                    traces.append(np.loadtxt(record[len(keys) :]))
                    if "Event Number" in keys:
                        counters.append(int(record[keys.index("Event Number")].partition(":")[2]))
            records = Columns(samples=np.reshape(traces, (-1, self.samples)))
            yield Columns(records | {"event": np.array(counters)}) if counters else records


class WaveDump(Part[list[Columns]]):
    """The channels of some modules, which all have one record for each trigger."""

    def __init__(self, source: Source, modules: Sequence[int], samples: int, rows: int) -> None:
        super().__init__(source)
        self.modules, self.rows = modules, max(rows // len(modules), 1)
        self.channels: list[BinaryChannel | TextChannel] = []
        for path in (path for module in modules for path in files_of(self.source.path, module)):
            if not path.is_file():
                raise UserError(f"a module needs both of its PMTs, and there is no {path.name} beside this file")
            with naming_file(source.path.with_name(path.name)):
                self.channels.append((BinaryChannel if source.suffix == ".dat" else TextChannel)(path, samples))

    def n_entries(self) -> int:
        return max(channel.n_records for channel in self.channels)

    def read(self, span: range) -> Iterator[list[Columns]]:
        """Yield each module's records. One that a file lacks, or has in part, is truncated."""
        if not (chunks := pieces(within(span, self.n_entries()), self.rows)):
            return
        for rows, *channels in zip(chunks, *(channel.read(chunks) for channel in self.channels), strict=True):
            shared = Columns(entry=np.arange(rows.start, rows.stop)) | self._event_numbers(rows, channels)
            modules = []
            for module, first, second in zip(self.modules, channels[::2], channels[1::2], strict=True):
                is_whole = np.arange(len(rows)) < min(len(first.samples), len(second.samples))
                own = {
                    "pmt0": _padded(first.samples, len(rows), 0),
                    "pmt1": _padded(second.samples, len(rows), 0),
                    "detector": np.full(len(rows), module, np.int32),
                    "status": np.where(is_whole, Status.OK, Status.TRUNCATED).astype(np.int8),
                }
                modules.append(Columns(shared | own))
            yield modules

    def _event_numbers(self, rows: range, channels: Sequence[Columns]) -> dict[str, Array]:
        counters = [records.get("event", np.empty(0, int)) for records in channels]
        longest = max(counters, key=len)
        for channel, counter in zip(self.channels, counters, strict=True):
            if len(differing := np.flatnonzero(counter != longest[: len(counter)])):
                record = rows.start + differing[0]
                raise UserError(f"record {record} is of another trigger in {channel.path.name} than in the other files")
        return {"event": _padded(longest.astype(np.int64), len(rows), -1)} if len(longest) else {}


def _padded(values: Array, length: int, filler: int) -> Array:
    if len(values) == length:
        return values
    return np.concatenate([values, np.full((length - len(values), *values.shape[1:]), filler, values.dtype)])
