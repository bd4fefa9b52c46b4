"""What is left of a class's Monte Carlo once the cascade has run: its totals, and tables on the disk with its tail."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gvdnn.events.keys import Split, split_of
from gvdnn.events.table import Array, Columns
from gvdnn.networks.gate import OPEN
from gvdnn.networks.veto import lowered
from gvdnn.pipeline.predictions import SIGNAL_COUNTS
from gvdnn.scoring.totals import Totals, Unseen
from gvdnn.thresholding.tail import Tail

# A row has a `logit` if it is in the tail, and an `alias` if that is how a model must list it as seen.
# With a `veto_logit`, the `logit` is that of an open veto.
SCHEMA = pa.schema(
    {
        "source": pa.string(),
        "entry": pa.int64(),
        "key": pa.int64(),
        "alias": pa.int64(),
        "h8s3": pa.bool_(),
        **dict.fromkeys(SIGNAL_COUNTS, pa.int32()),
        **dict.fromkeys(("logit", "veto_logit", "weight", "zenith", "energy"), pa.float32()),
    }
)


@dataclass(frozen=True)
class Gathered:
    origin: str  # in a few words
    simulated: bool
    totals: Unseen
    n_seen: int  # events that were left out, because the model has seen them
    seeds: set[int]  # of the simulator; they stand for the events that have no `alias`
    tables: Callable[[], Iterator[pa.Table]]
    known_in_every_form: bool = True  # by their aliases
    matched_exclusions: frozenset[str] = frozenset()
    has_veto_logits: bool = True  # predictions have only the scores that the model's own veto has left
    veto_cut: float = OPEN  # at which the tail is taken

    def tail(self, is_test: bool | None = None) -> Tail:
        """Return the tail of the test split, of the other events, or by default of all."""

        def chunks() -> Iterator[Columns]:
            for table in self.tables():
                table = table.filter(pc.is_valid(table["logit"]))
                rows = Columns({name: table[name].to_numpy() for name in SCHEMA.names if name != "alias"})
                margins = np.nan_to_num(rows.veto_logit - self.veto_cut, nan=1)  # a margin of 1 lowers nothing
                rows["logit"] = lowered(rows.logit, margins)
                yield rows if is_test is None else rows.take((split_of(rows.key) == Split.TEST) == is_test)

        halves = {True: self.totals.test, False: self.totals.others}
        return Tail(Totals.joined(halves.values()) if is_test is None else halves[is_test], chunks(), self.simulated)

    def aliases(self) -> Iterator[Array]:
        for table in self.tables():
            yield table["alias"].drop_null().to_numpy().view(np.uint64)
