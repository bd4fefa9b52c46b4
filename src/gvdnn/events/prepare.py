"""The one preparation step, between any source of hits and the networks."""

import numpy as np

from gvdnn.events.jit import kernel
from gvdnn.events.keys import key_of_hits
from gvdnn.events.table import Array, Columns, Events

MAX_CHARGE = 1e5  # p.e.; far above a module's saturation, so that hot channels stay visible
STRING_RADIUS = 8.0  # m; wider than a string's tilt and drift, narrower than the gap to the next


def prepare(events: Events) -> Events:
    """Drop hits without a finite time and position, centre and sort times, cap charges, and count all that.

    Adds `index`, `string` and `key` where the source gave none. No event is dropped, and preparing prepared
    events again, as after a distortion, keeps their keys and counts.
    """
    hits = events.hits
    if "index" not in hits:
        events = events.with_hits(index=events.hit_numbers().astype(np.int32))
    with np.errstate(over="ignore"):  # what overflows float32 is dropped or capped below
        q, x, y, z = (_plain(hits[name], np.float32) for name in "qxyz")
        finite = np.isfinite(hits.t.astype(np.float32)) & np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
    events = drop_hits(events.with_hits(q=q, x=x, y=y, z=z), ~finite)

    hits = events.hits
    capped = ~((hits.q >= 0) & (hits.q <= MAX_CHARGE))
    q = np.fmin(np.fmax(hits.q, np.float32(0)), np.float32(MAX_CHARGE))  # fmax turns NaN into 0
    order, t = _sort_and_centre(events.offsets, _plain(events.since_first(), np.float64), hits.z, hits.x, hits.y, q)
    others = Columns({name: column for name, column in hits.items() if name not in ("q", "t")})
    if (order[1:] < order[:-1]).any():
        q, others = q[order], others.take(order)
    else:  # as in most files; a plain copy is quicker
        others = Columns({name: column.copy() for name, column in others.items()})
    events = Events(events.offsets, Columns(hits | others | {"q": q, "t": t}), events.rows)

    if "signal" in hits:
        events = events.with_hits(signal=events.hits.signal.astype(bool, copy=False))
    if "string" not in hits:
        events = events.with_hits(string=_strings(events.offsets, events.hits.x, events.hits.y))
    if "key" not in events.rows:
        events = events.with_rows(key=key_of_hits(events))
    return _add_count(events, "n_capped", capped)


def drop_hits(events: Events, dropped: Array) -> Events:
    """Remove hits, and count them in `n_dropped`."""
    events = _add_count(events, "n_dropped", dropped)
    return events.keep_hits(~dropped) if dropped.any() else events


def _add_count(events: Events, name: str, mask: Array) -> Events:
    return events.with_rows(**{name: (events.rows.get(name, 0) + events.count(mask)).astype(np.int32)})


def _plain(column: Array, dtype: type) -> Array:
    """Make it contiguous and writable: numba would compile anew, for seconds, for each other kind of array."""
    return np.require(column, dtype, ["C", "W"])


@kernel
def _sort_and_centre(offsets: Array, t: Array, z: Array, x: Array, y: Array, q: Array) -> tuple[Array, Array]:
    """Order by time. Equal times are ordered by the hits themselves, so the input's order leaves no trace."""
    order = np.empty(len(t), np.int64)
    centred = np.empty(len(t), np.float32)
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        ranked, is_sorted = order[start:stop], True
        for i in range(start, stop):
            order[i] = i
            is_sorted &= i == start or t[i] >= t[i - 1]
        if not is_sorted:
            ranked = start + np.argsort(t[start:stop], kind="mergesort")
        tied, total = False, 0.0
        for i in range(1, len(ranked)):
            tied |= t[ranked[i]] == t[ranked[i - 1]]
            total += t[ranked[i]] - t[ranked[0]]
        if tied:
            for column in (q, y, x, z):
                ranked = ranked[np.argsort(column[ranked], kind="mergesort")]
            ranked = ranked[np.argsort(t[ranked], kind="mergesort")]
        for i in range(len(ranked)):
            order[start + i] = ranked[i]
            centred[start + i] = t[ranked[i]] - t[ranked[0]] - total / len(ranked)
    return order, centred


@kernel
def _strings(offsets: Array, x: Array, y: Array) -> Array:
    """Number each event's strings: a hit joins the first string that started within `STRING_RADIUS` of it."""
    strings = np.full(len(x), -1, np.int32)
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        xs, ys, string, found = x[start:stop], y[start:stop], strings[start:stop], 0
        for first in range(len(string)):
            if string[first] < 0:
                x0, y0 = xs[first], ys[first]
                for hit in range(len(string)):  # without branches, so that it is vectorised
                    is_near = (xs[hit] - x0) ** 2 + (ys[hit] - y0) ** 2 <= np.float32(STRING_RADIUS**2)
                    string[hit] = np.int32(found) if (string[hit] < 0) & is_near else string[hit]
                found += 1
    return strings
