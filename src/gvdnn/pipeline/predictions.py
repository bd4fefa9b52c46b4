"""What the cascade says about each event, and the table that users get."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gvdnn.events.keys import PRIMARY
from gvdnn.events.quality import is_reconstructed, is_well_fitted, quality_flow
from gvdnn.events.selection import REFERENCE
from gvdnn.events.table import Array, Columns, Events
from gvdnn.pipeline.kinds import NOISE_FILTER, STAGE_KINDS, in_cascade_order
from gvdnn.pipeline.status import Status

SIGNAL_COUNTS = ("n_signal_hits", "n_signal_strings")  # of the hits that the noise filter keeps


@dataclass(frozen=True)
class Verdicts:
    """The columns that the stages fill in. NaN or -1 stands where a stage did not run."""

    status: Array
    rows: Columns  # the outputs of the stages that score events, and `SIGNAL_COUNTS`
    hits: Columns  # the outputs of the stages that score hits

    @classmethod
    def blank(cls, events: Events, stages: Iterable[str]) -> Self:
        """gvdnn's own stages always have their columns, so that the tables of different models can be joined."""
        rows, hits = Columns(), Columns()
        for name in in_cascade_order([*STAGE_KINDS.built_in, *stages]):
            kind = STAGE_KINDS[name]
            columns, length = (hits, events.offsets[-1]) if kind.per_hit else (rows, len(events))
            columns.update({output: np.full(length, np.nan, np.float32) for output in kind.outputs})
            if name == NOISE_FILTER:
                rows.update({count: np.full(len(events), -1, np.int32) for count in SIGNAL_COUNTS})
        return cls(np.full(len(events), Status.undecided, np.int8), rows, hits)

    @property
    def alive(self) -> Array:
        return np.asarray(self.status == Status.undecided)

    @property
    def scored(self) -> Array:
        return np.asarray(self.status > Status.too_many_hits)

    @property
    def at_reference(self) -> Array:
        """Mark the events whose filtered hits pass `REFERENCE`. Those that the noise filter has not seen do not."""
        return (self.rows.n_signal_hits >= REFERENCE.hits) & (self.rows.n_signal_strings >= REFERENCE.strings)

    def stop(self, which: Array, status: Status) -> None:
        """End these events here, unless they have ended before."""
        self.status[which & self.alive] = status


def as_table(events: Events, verdicts: Verdicts, hits: bool) -> pa.Table:
    rows, n_events = events.rows, len(events)
    entry = pa.array(rows.get("entry", np.arange(n_events)), pa.int64())
    unknown, candidate = np.full(n_events, -1), verdicts.status == Status.candidate
    columns = {
        "source": pa.array(rows.source).cast(pa.string()) if "source" in rows else pa.nulls(n_events, pa.string()),
        "entry": entry,
        "cluster": _counts(rows.get("cluster", unknown)),
        "event_id": _event_ids(events, entry),
        "season": _counts(rows.get("season", unknown)),
        "run": _counts(rows.get("run", unknown)),
        "time_ns": _counts(rows.get("time_ns", unknown), pa.int64()),
        "n_hits": _counts(events.n_hits + rows.get("n_unread", 0)),
        "n_dropped": _counts(rows.n_dropped),
        "n_capped": _counts(rows.n_capped),
        "status": pa.array([status.name for status in Status]).take(verdicts.status),
        **{
            name: _counts(values) if name in SIGNAL_COUNTS else pa.array(values, from_pandas=True)
            for name, values in verdicts.rows.items()
        },
        "candidate": pa.array(candidate),
        str(REFERENCE): pa.array(verdicts.at_reference),
        "quality": _quality(rows, candidate),
        **_brightest_hits(events, np.isfinite(verdicts.rows.nu_logit)),
        **_truth(events),
    }
    return pa.table(columns | (_hit_lists(events, verdicts) if hits else {}))


def is_monte_carlo(events: Events) -> bool:
    return "signal" in events.hits or bool(events.rows.keys() & {*PRIMARY, "weight"})


def _truth(events: Events) -> dict[str, pa.Array]:
    """Return the columns of Monte Carlo, which are null for measured events. The caller sets the row column `seen`."""
    rows, unknown = events.rows, np.full(len(events), np.nan)
    measured = np.full(len(events), not is_monte_carlo(events))
    reals = {f"true_{name}": rows.get(name, unknown) for name in PRIMARY}
    reals["weight"] = rows.get("weight", np.where(measured, np.nan, 1))
    return {
        **{name: pa.array(values.astype(np.float32), from_pandas=True) for name, values in reals.items()},
        "seen": pa.array(rows.seen) if "seen" in rows else pa.nulls(len(events), pa.bool_()),
        "key": pa.array(rows.key.astype(np.int64), mask=measured),  # signed, since ROOT needs -1 for null
    }


def _brightest_hits(events: Events, which: Array) -> dict[str, pa.Array]:
    """Return the position of the hit with the largest charge, in the marked events."""
    chosen = Events(events.offsets, events.hits.only(*"qxyz"), Columns()).take(which)
    largest = chosen.per_hit(np.maximum.reduceat(chosen.hits.q, chosen.offsets[:-1]))
    (equal,) = (chosen.hits.q == largest).nonzero()
    brightest, positions = equal[np.searchsorted(equal, chosen.offsets[:-1])], np.zeros((3, len(events)), np.float32)
    positions[:, which] = [chosen.hits[axis][brightest] for axis in "xyz"]
    return {f"brightest_{axis}": pa.array(values, mask=~which) for axis, values in zip("xyz", positions, strict=True)}


def _counts(values: Array, kind: pa.DataType = None) -> pa.Array:
    """A negative count becomes null."""
    return pa.array(values, kind or pa.int32(), mask=~(values >= 0))


def _quality(rows: Columns, candidate: Array) -> pa.Array:
    """The last of the ten cuts asks for a down-going track, which no neutrino candidate should be held to."""
    if not is_reconstructed(rows):
        return pa.nulls(len(candidate), pa.bool_())
    return pa.array(np.where(candidate, is_well_fitted(rows), quality_flow(rows)[-1]))


def _event_ids(events: Events, entry: pa.Array) -> pa.Array:
    """Ids are text, so that none is ever rounded. Where the source has none, `<key>_<entry>` stands in."""
    if "event_id" in events.rows:
        return pa.array(events.rows.event_id).cast(pa.string())
    return pc.binary_join_element_wise(pa.array(events.rows.key).cast(pa.string()), entry.cast(pa.string()), "_")


def _hit_lists(events: Events, verdicts: Verdicts) -> dict[str, pa.Array]:
    """Return the scores of the hits as one list for each event, back in the input's order of hits."""
    scored = events.count(np.any(np.isfinite(list(verdicts.hits.values())), axis=0)) > 0
    kept = Events(events.offsets, Columns(hit_index=events.hits.index, **verdicts.hits), Columns())
    kept = kept.keep_hits(events.per_hit(scored))
    order = np.argsort(kept.per_hit(np.arange(len(kept)) << 32) + kept.hits.hit_index)
    return {
        name: pa.ListArray.from_arrays(kept.offsets, values[order], mask=pa.array(~scored))
        for name, values in kept.hits.items()
    }
