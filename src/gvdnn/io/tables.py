"""Flat tables: Parquet, or text as people save it."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from gvdnn.core.errors import UserError, naming_file
from gvdnn.io.sources import suffix_of

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
PARQUET_SUFFIXES = (".parquet", ".pq")
SEPARATORS = ",;\t| "
HEADER_WITHIN = 100  # lines
NO_NUMBER = pa.array(["", "na", "n/a", "null", "none"])


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    text: Collection[str] = (),
    aliases: Mapping[str, str] = MappingProxyType({}),
) -> Iterator[pd.DataFrame]:
    """The wanted columns in chunks, under the names asked for, indexed by row number from 0.

    Names match in any letter case, or through `aliases` (other name -> wanted name). Columns in `text` are
    strings, and all others are numbers, NaN where a cell is empty. Errors name the file.
    """
    names = {_plain(name): name for name in (*required, *optional)}
    names = {_plain(alias): name for alias, name in aliases.items() if name in names.values()} | names
    read = _parquet_chunks if suffix_of(path) in PARQUET_SUFFIXES else _text_chunks
    with naming_file(path):
        start = 0
        for table, decimal_comma in read(path, names, required):
            columns = {
                name: table[name].cast(pa.string()) if name in text else _numbers(table[name], name, decimal_comma)
                for name in table.column_names
            }
            frame: pd.DataFrame = pa.table(columns).to_pandas()
            frame.index += start
            start += len(frame)
            yield frame


def _plain(name: str) -> str:
    return name.strip(' \t"#').casefold()


def _choose(header: Sequence[str], names: Mapping[str, str], required: Sequence[str]) -> dict[str, int]:
    """Where each wanted column stands in `header`."""
    places: dict[str, int] = {}
    for place, column in enumerate(header):
        if (name := names.get(_plain(column))) and places.setdefault(name, place) != place:
            raise UserError(f"the columns {header[places[name]]!r} and {column!r} could both be {name}")
    if missing := [name for name in required if name not in places]:
        raise UserError(f"no column {', '.join(missing)}; there are: {', '.join(header)[:500]}")
    return places


def _parquet_chunks(path: Path, names: Mapping[str, str], required: Sequence[str]) -> Iterator[tuple[pa.Table, bool]]:
    with pq.ParquetFile(path) as file:
        header = file.schema_arrow.names
        places = _choose(header, names, required)
        for batch in file.iter_batches(500_000, columns=[header[place] for place in places.values()]):
            yield pa.table({name: batch[header[place]] for name, place in places.items()}), False


def _text_chunks(path: Path, names: Mapping[str, str], required: Sequence[str]) -> Iterator[tuple[pa.Table, bool]]:
    """The header is the early line, and the separator the character, that give the most wanted names."""
    with pa.input_stream(path) as stream:
        start = stream.read(1 << 18).decode("utf-8-sig", errors="replace")
    if "\0" in start:
        raise UserError("is not text in UTF-8; save it as CSV in that encoding")
    if not start.strip():
        raise UserError("is empty")
    lines = re.split(r"\r\n|\r|\n", start)
    readings = [
        (number, separator, next(csv.reader([line[:100_000].removeprefix("# ")], delimiter=separator)))
        for number, line in enumerate(lines[:HEADER_WITHIN])
        for separator in SEPARATORS
        if line.strip("# ")
    ]
    number, separator, header = max(readings, key=lambda reading: len(names.keys() & map(_plain, reading[2])))
    places = _choose(header, names, required)
    body = "\n".join(lines[number + 1 :])
    decimal_comma = separator != "," and not re.search(r"\d\.\d", body)
    if not body.strip():
        return

    labels = [str(place) for place in range(len(header))]
    reader = pyarrow.csv.open_csv(
        pa.input_stream(path),
        pyarrow.csv.ReadOptions(skip_rows=number + 1, column_names=labels, block_size=1 << 24, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=_skip_blank),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.string()), check_utf8=False),
    )
    for batch in reader:
        cells = [pc.ascii_trim_whitespace(column) for column in batch.columns]
        filled = pc.greater(pc.max_element_wise(*map(pc.binary_length, cells)), 0)
        table = pa.table({name: cells[place] for name, place in places.items()}).filter(filled)
        table.validate(full=True)  # only the wanted columns need be UTF-8
        yield table, decimal_comma


def _skip_blank(row: Any) -> str:
    return "error" if row.text.strip(SEPARATORS) and not row.text.startswith("#") else "skip"


def _numbers(column: pa.ChunkedArray, name: str, decimal_comma: bool) -> pa.ChunkedArray:
    """Whole numbers stay whole: ids and times in ns since 1970 do not fit a float."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    cells = pc.ascii_lower(column.cast(pa.string()))
    cells = pc.if_else(pc.is_in(cells, NO_NUMBER), None, cells)
    if pc.all(pc.match_substring_regex(cells, r"^-?\d{1,19}$")).as_py():
        return cells.cast(pa.int64())
    if pc.all(pc.is_in(cells.drop_null(), pa.array(["true", "false"]))).as_py():
        return cells.cast(pa.bool_()).cast(pa.int64())
    try:
        return (pc.replace_substring(cells, ",", ".") if decimal_comma else cells).cast(pa.float64())
    except pa.ArrowInvalid as error:
        raise UserError(f"column {name} must hold plain numbers, like -1234.5 ({error})") from None
