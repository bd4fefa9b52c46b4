"""What the cascade says about each event, and the table that users get."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gvdnn.events.quality import is_reconstructed, quality_flow
from gvdnn.events.table import Array, Events


class Status(IntEnum):
    """Where an event ended, in the cascade's order."""

    excluded = 0
    empty = 1
    too_many_hits = 2
    eas_suppressed = 3
    too_few_signal_hits = 4
    rejected = 5
    candidate = 6
    undecided = 7  # it passed every stage of a model that lacks the last


@dataclass(frozen=True)
class Verdicts:
    """Columns that the stages fill in. NaN or -1 stands where a stage did not run."""

    status: Array
    eas_logit: Array
    n_signal_hits: Array
    n_signal_strings: Array
    nu_logit: Array
    hit_scores: Array  # (hits, 2): the logit and |t_res|

    @classmethod
    def blank(cls, events: Events) -> Self:
        return cls(
            status=np.full(len(events), Status.undecided, np.int8),
            eas_logit=np.full(len(events), np.nan, np.float32),
            n_signal_hits=np.full(len(events), -1, np.int32),
            n_signal_strings=np.full(len(events), -1, np.int32),
            nu_logit=np.full(len(events), np.nan, np.float32),
            hit_scores=np.full((events.offsets[-1], 2), np.nan, np.float32),
        )

    @property
    def alive(self) -> Array:
        return np.asarray(self.status == Status.undecided)

    def stop(self, which: Array, status: Status) -> None:
        """End these events here, unless they have ended before."""
        self.status[which & self.alive] = status


def as_table(events: Events, verdicts: Verdicts, hits: bool) -> pa.Table:
    rows, n_events = events.rows, len(events)
    entry = pa.array(rows.get("entry", np.arange(n_events)), pa.int64())
    unknown = np.full(n_events, -1)
    columns = {
        "source": pa.array(rows.source).cast(pa.string()) if "source" in rows else pa.nulls(n_events, pa.string()),
        "entry": entry,
        "cluster": _counts(rows.get("cluster", unknown)),
        "event_id": _event_ids(events, entry),
        "season": _counts(rows.get("season", unknown)),
        "run": _counts(rows.get("run", unknown)),
        "time_ns": _counts(rows.get("time_ns", unknown), pa.int64()),
        "n_hits": _counts(events.n_hits),
        "n_dropped": _counts(rows.n_dropped),
        "n_capped": _counts(rows.n_capped),
        "status": pa.array([status.name for status in Status]).take(verdicts.status),
        "eas_logit": pa.array(verdicts.eas_logit, from_pandas=True),
        "n_signal_hits": _counts(verdicts.n_signal_hits),
        "n_signal_strings": _counts(verdicts.n_signal_strings),
        "nu_logit": pa.array(verdicts.nu_logit, from_pandas=True),
        "candidate": pa.array(verdicts.status == Status.candidate),
        "quality": pa.array(quality_flow(rows)[-1]) if is_reconstructed(rows) else pa.nulls(n_events, pa.bool_()),
    }
    return pa.table(columns | (_hit_lists(events, verdicts) if hits else {}))


def _counts(values: Array, kind: pa.DataType = None) -> pa.Array:
    """Null where negative."""
    return pa.array(values, kind or pa.int32(), mask=~(values >= 0))


def _event_ids(events: Events, entry: pa.Array) -> pa.Array:
    """Text, so that no id is ever rounded. Where the source has none, `<key>_<entry>` stands in."""
    if "event_id" in events.rows:
        return pa.array(events.rows.event_id).cast(pa.string())
    return pc.binary_join_element_wise(pa.array(events.rows.key).cast(pa.string()), entry.cast(pa.string()), "_")


def _hit_lists(events: Events, verdicts: Verdicts) -> dict[str, pa.Array]:
    """The noise filter's scores, back in the input's order of hits."""
    scored = verdicts.n_signal_hits >= 0
    kept = events.with_hits(logit=verdicts.hit_scores[:, 0], t_res=verdicts.hit_scores[:, 1])
    kept = kept.keep_hits(events.per_hit(scored))
    order = np.argsort(kept.per_hit(np.arange(len(kept)) << 32) + kept.hits.index)
    return {
        f"hit_{name}": pa.ListArray.from_arrays(kept.offsets, kept.hits[name][order], mask=pa.array(~scored))
        for name in ("index", "logit", "t_res")
    }
