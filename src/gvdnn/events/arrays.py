"""Events to and from Awkward arrays, which is how users and Parquet files hold them."""

from collections.abc import Mapping
from functools import partial

import awkward as ak
import numpy as np
import pyarrow as pa
from awkward.contents import Content

from gvdnn.core.errors import UserError
from gvdnn.events.table import FEATURES, Array, Columns, Events, offsets_of

WHOLE_NUMBERS = ("entry", "season", "run", "cluster", "time_ns")


def to_awkward(events: Events) -> ak.Array:
    """Return one record per event, with its row columns and a list `hits` of records."""
    hits = ak.contents.ListOffsetArray(ak.index.Index64(events.offsets), _records(events.hits))
    rows = [_content(column) for column in events.rows.values()]
    return ak.Array(ak.contents.RecordArray([hits, *rows], ["hits", *events.rows], length=len(events)))


def from_awkward(array: ak.Array) -> Events:
    """Undo `to_awkward`. `hits` may also be a record of lists. Nested fields are left behind."""
    if "hits" not in array.fields:
        raise UserError(f"no field 'hits'; there are: {', '.join(array.fields) or 'none'}")
    fields = _fields(array.layout)
    hits = fields.pop("hits")
    if missing := [name for name in FEATURES if name not in hits.fields]:
        raise UserError(f"'hits' lacks {', '.join(missing)}; it has: {', '.join(hits.fields) or 'no fields'}")
    return from_columns(_fields(hits), fields)


def from_columns(hits: Mapping[str, Content], rows: Mapping[str, Content]) -> Events:
    """Make events from the layouts of Awkward arrays: lists for the hit columns, and values for the row columns."""
    counts, columns = {}, Columns()
    for name, lists in hits.items():
        if lists.purelist_depth == 2:
            counts[name], columns[name] = _unnested(lists)
        elif name in FEATURES:
            raise UserError(f"hits.{name} must hold one list of numbers per event, and is {lists.form.type}")
    for name, column in columns.items():
        if not np.array_equal(counts[name], counts["t"]):
            raise UserError(f"hits.{name} and hits.t differ in length")
        if name in FEATURES and column.dtype.kind not in "fiu":
            raise UserError(f"hits.{name} must hold numbers")
    flat = {name: values for name, values in rows.items() if values.purelist_depth == 1 and not values.fields}
    return Events(offsets_of(counts["t"]), columns, Columns({name: _row_column(name, flat[name]) for name in flat}))


def from_arrow_table(table: pa.Table) -> ak.Array:
    """Do what `ak.from_arrow` does. For one event's predictions, that takes longer than the rest of scoring."""
    contents = [
        _from_arrow(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()) for column in table.columns
    ]
    return ak.Array(ak.contents.RecordArray(contents, table.column_names, len(table)))


def _from_arrow(column: pa.Array) -> Content:
    if column.offset or not len(column) or not (pa.types.is_primitive(column.type) or column.type == pa.string()):
        return ak.from_arrow(pa.table([column], ["values"]), highlevel=False)["values"]
    valid, values, *text = (np.frombuffer(buffer or b"", np.uint8) for buffer in column.buffers())
    if text:
        offsets = ak.index.Index32(values[: 4 * len(column) + 4].view(np.int32))
        characters = ak.contents.NumpyArray(text[0], parameters={"__array__": "char"})
        content = ak.contents.ListOffsetArray(offsets, characters, parameters={"__array__": "string"})
    elif column.type == pa.bool_():
        content = ak.contents.NumpyArray(np.unpackbits(values, count=len(column), bitorder="little").view(bool))
    else:
        content = ak.contents.NumpyArray(np.frombuffer(values, column.type.to_pandas_dtype(), len(column)))
    if not column.null_count:
        return ak.contents.UnmaskedArray(content)
    return ak.contents.BitMaskedArray(ak.index.IndexU8(valid), content, True, len(column), lsb_order=True)


def _fields(layout: Content) -> dict[str, Content]:
    """Return layouts, and not arrays: each call on an array takes about as long as preparing an event."""
    if isinstance(layout, ak.contents.ListOffsetArray) and layout.content.is_record:  # several times quicker still
        lists = partial(ak.contents.ListOffsetArray, layout.offsets)
        return dict(zip(layout.fields, map(lists, layout.content.contents), strict=True))
    return {name: layout[name] for name in layout.fields}


def _unnested(lists: Content) -> tuple[Array, Array]:
    """Return the lists' lengths, and their values end to end."""
    if isinstance(lists, ak.contents.ListOffsetArray):
        offsets = lists.offsets.data
        own = slice(offsets[0], offsets[-1])
        return np.diff(offsets), _column(lists.content)[own] if lists.content.is_numpy else _column(lists.content[own])
    return np.ma.filled(ak.to_numpy(ak.num(lists)), 0), _column(ak.flatten(lists, highlevel=False))


def _records(columns: Columns) -> Content:
    return ak.contents.RecordArray([_content(column) for column in columns.values()], list(columns))


def _content(column: Array) -> Content:
    if column.dtype == object:  # text, or whole numbers with gaps
        return ak.from_arrow(pa.array(column), highlevel=False)
    return ak.contents.NumpyArray(np.ascontiguousarray(column))


def _column(values: Content) -> Array:
    """A missing number becomes NaN, and text becomes Python strings."""
    if isinstance(values, ak.contents.NumpyArray):
        return np.asarray(values.data)
    column = ak.to_arrow(values, extensionarray=False)
    return np.zeros(0) if len(column) == 0 else np.asarray(column.to_numpy(zero_copy_only=False))


def _row_column(name: str, values: Content) -> Array:
    """Ids become text and a missing whole number becomes -1, since NaN would turn long ones into rounded floats."""
    if name == "event_id":
        return np.asarray(ak.to_arrow(values, extensionarray=False).cast(pa.string()).to_numpy(zero_copy_only=False))
    if name not in WHOLE_NUMBERS or (values.is_numpy and values.dtype == np.int64):
        return _column(values)
    try:
        return np.asarray(ak.to_arrow(values, extensionarray=False).cast(pa.int64()).fill_null(-1))
    except pa.ArrowException:
        raise UserError(f"{name} must hold whole numbers, and is {values.form.type}") from None
