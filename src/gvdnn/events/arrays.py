"""Events to and from Awkward arrays, which is how users and Parquet files hold them."""

from collections.abc import Mapping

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


def _fields(layout: Content) -> dict[str, Content]:
    """Return layouts, and not arrays: each call on an array takes about as long as preparing an event."""
    return {name: layout[name] for name in layout.fields}


def _unnested(lists: Content) -> tuple[Array, Array]:
    """Return the lists' lengths, and their values end to end."""
    if isinstance(lists, ak.contents.ListOffsetArray):
        offsets = lists.offsets.data
        return np.diff(offsets), _column(lists.content[offsets[0] : offsets[-1]])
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
