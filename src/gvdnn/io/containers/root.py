"""ROOT's TTrees, TNtuples and RNTuples."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import awkward as ak
import uproot

from gvdnn.core.errors import UserError
from gvdnn.io.containers.table import Chunk, Request, Table, Values, side_by_side
from gvdnn.io.part import chunk_size, pieces, within
from gvdnn.io.sources import Source

SUFFIXES = (".root",)
KINDS = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
# A local file is opened as one whatever its name looks like, and unmapped: a map's pages would count as our memory.
LOCAL = {"handler": uproot.MultithreadedFileSource, "use_threads": False}


@contextmanager
def open_tree(source: Source) -> Iterator["Tree"]:
    options = {} if isinstance(source.location, str) else LOCAL
    with uproot.open({source.location: None}, array_cache=None, **options) as file:
        yield Tree(file, source.name)


class Tree(Table):
    """A tree as a table. A branch is also found by the end of its name: `fPulses.fTime` is `BEvent.fPulses.fTime`."""

    def __init__(self, file: Any, name: str | None) -> None:
        held = file.classnames(cycle=False)
        trees = [key for key, kind in held.items() if kind in KINDS]
        name = name.lstrip("/") if name else trees[0] if len(trees) == 1 else ""
        self.file, self._title = file, name.partition(";")[0]
        if self._title not in trees:
            listing = ", ".join(f"{key} ({kind})" for key, kind in held.items())
            hint = "; name one of its trees, as in file.root:tree" if trees and not name else ""
            raise UserError(f"no tree {name or 'is named'}{hint}; the file holds: {listing[:500] or 'nothing'}")
        self.name = f"{self._title};{file.key(name).fCycle}"

    @cached_property
    def _tree(self) -> Any:
        return self.file[self.name]

    @cached_property
    def _branches(self) -> dict[str, Any]:
        return {key.rpartition("/")[2]: branch for key, branch in self._tree.iteritems(recursive=True)}

    @property
    def names(self) -> Sequence[str]:
        return list(self._branches)

    def n_rows(self) -> int:
        return int(self._tree.num_entries)

    def _spellings(self, name: str) -> list[str]:
        return super()._spellings(name) or [branch for branch in self._branches if branch.endswith(f".{name}")]

    def require(self, names: Iterable[str]) -> None:
        if missing := [name for name in dict.fromkeys(names) if name not in self]:
            raise UserError(f"no branch {missing[0]} in the tree {self._title}; it has: {', '.join(self.names)[:1000]}")

    def read(self, name: str, entries: range) -> ak.Array:
        """Return a few entries of one branch."""
        self.require([name])
        return self._branches[self._spellings(name)[0]].array(entry_start=entries.start, entry_stop=entries.stop)

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        if span := within(request.span, self.n_rows()):
            rows = pieces(span, request.size or chunk_size(self._values_per_row(request.columns)))
            yield from side_by_side(rows, {name: self._column(name, rows) for name in request.columns})

    def _values_per_row(self, columns: Sequence[str]) -> float:
        """Estimate the largest column's values per row, from the branches' sizes or an RNTuple's first entries."""
        if isinstance(self._branches[columns[0]], uproot.TBranch):
            return float(max(self._branches[name].uncompressed_bytes for name in columns) / 4 / self.n_rows())
        first = range(min(self.n_rows(), 16))
        return float(max(ak.count(self.read(name, first), axis=None) for name in columns) / len(first))

    def _column(self, name: str, rows: Sequence[range]) -> Iterator[Values]:
        """Read to the end of a basket or cluster, since each chunk would otherwise unpack a large one again."""
        branch = self._branches[name]
        if isinstance(branch, uproot.TBranch):
            edges = [*branch.entry_offsets, self.n_rows()]
        else:
            edges = [*(cluster.num_first_entry for cluster in self._tree.cluster_summaries), self.n_rows()]
        loaded = range(0)
        for entries in rows:
            if entries.stop > loaded.stop:
                loaded = range(entries.start, min(edges[bisect_left(edges, entries.stop)], rows[-1].stop))
                values = Values.of(branch.array(entry_start=loaded.start, entry_stop=loaded.stop))
            yield values.cut(entries.start - loaded.start, entries.stop - loaded.start)
