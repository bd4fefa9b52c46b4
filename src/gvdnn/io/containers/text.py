"""Text tables, as people and programs save them."""

import csv
import gzip
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gvdnn.core.errors import UserError
from gvdnn.io.containers.table import Chunk, Request, Table, flat_chunk, parse_numbers, plain
from gvdnn.io.part import EVERYTHING, overlap, pieces
from gvdnn.io.sources import Source

SUFFIXES = (".csv", ".tsv", ".txt")
SEPARATORS = ",;\t| "
HEADER_WITHIN = 100  # lines
BLOCK = 1 << 24  # characters that are parsed at once
COMMENT = re.compile(r"^[ \t]*#(?![A-Z/0]+[!?]|N/A).*", re.MULTILINE)  # but not a spreadsheet's #DIV/0! or #N/A
ROOT_HEADER = re.compile(r"\w+/[A-Za-z](:\w+(/[A-Za-z])?)*|\w+(:\w+(/[A-Za-z])?)+")  # such as a/F:b/F


@contextmanager
def open_text(source: Source, wanted: Collection[str]) -> Iterator["Text"]:
    yield Text(source, wanted)


class Text(Table):
    """A text file as a table. Its header line and separator are those that give the most `wanted` names."""

    def __init__(self, source: Source, wanted: Collection[str]) -> None:
        self._source = source
        with self._open() as stream:
            start = stream.read(1 << 18)
        if "\0" in start:
            raise UserError("is not text in UTF-8; save it as CSV in that encoding")
        if not start.strip("# \t\n"):
            raise UserError("is empty")
        lines, known = start.split("\n"), set(map(plain, wanted))
        readings = [
            (number, separator, _header(lines[number : number + 2], separator))
            for number, line in enumerate(lines[:HEADER_WITHIN])
            for separator in SEPARATORS
            if line.strip("# \t")
        ]
        number, self._separator, self._names = max(readings, key=lambda r: len(known & set(map(plain, r[2]))))
        self.n_wanted, self._n_skipped = len(known & set(map(plain, self._names))), number + 1
        body = COMMENT.sub("", "\n".join(lines[number + 1 :]))
        self._decimal_comma = self._separator != "," and not re.search(r"\d\.\d", body)

    @contextmanager
    def _open(self) -> Iterator[io.TextIOBase]:
        """Open the text. Only the columns that are read need be UTF-8, so other bytes pass through."""
        with self._source.open() as file:
            stream: Any = gzip.open(file) if re.search(r"(?i)\.gz(\.\d+)?$", self._source.file_name) else file  # noqa: SIM115
            with io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as text:
                yield text

    @property
    def names(self) -> Sequence[str]:
        return self._names

    def n_rows(self) -> int:
        return sum(map(len, self._blocks()))

    def spans(self, size: int) -> list[range]:
        """Return one span, since text can be read only from its start."""
        return [EVERYTHING]

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        start = 0
        for block in self._blocks():
            rows = overlap(range(start, start + len(block)), request.span)
            for entries in pieces(rows, request.size or BLOCK):
                cells = block.slice(entries.start - start, len(entries))
                yield flat_chunk(entries.start, {name: self._column(cells, name, request) for name in request.columns})
            start += len(block)
            if start >= request.span.stop:
                return

    def _column(self, block: pa.Table, name: str, request: Request) -> pa.Array:
        cells = block.column(self._names.index(name)).combine_chunks()
        cells.validate(full=True)
        return cells if name in request.labels else parse_numbers(cells, name, self._decimal_comma)

    def _blocks(self) -> Iterator[pa.Table]:
        """Yield all cells as text, without the comments and the rows that are blank throughout."""
        has_rows = has_comments = False
        with self._open() as stream:
            for _ in range(self._n_skipped):
                stream.readline()
            while text := stream.read(BLOCK) + stream.readline():
                if "#" in text:
                    text, has_comments = COMMENT.sub("", text), True
                if self._separator == " ":
                    text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
                if len(block := self._parse(text)):
                    has_rows = True
                    yield block
        if has_comments and not has_rows:
            raise UserError("every row starts with #, which marks a comment")

    def _parse(self, text: str) -> pa.Table:
        places = [str(place) for place in range(len(self._names))]
        data = f"{text}\n".encode(errors="surrogateescape")
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=places, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self._separator, invalid_row_handler=_skip_blank),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string()), check_utf8=False),
        )
        cells = [pc.ascii_trim_whitespace(column) for column in table.columns]
        return pa.table(cells, places).filter(pc.greater(pc.max_element_wise(*map(pc.binary_length, cells)), 0))


def _header(lines: Sequence[str], separator: str) -> list[str]:
    """Return the names in the first of `lines`. ROOT's header has no separator, so it must fit the line below."""
    line = lines[0][:100_000].removeprefix("# ")
    if not ROOT_HEADER.fullmatch(line.strip()):
        return [name.encode(errors="replace").decode() for name in _cells(line, separator)]
    names = [name.partition("/")[0] for name in line.strip().split(":")]
    return names if not lines[-1] or len(_cells(lines[-1][:100_000], separator)) == len(names) else []


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.lstrip("# ").split()) if separator == " " else line
    return next(csv.reader([line], delimiter=separator))


def _skip_blank(row: Any) -> str:
    return "error" if row.text.strip(SEPARATORS) else "skip"
