"""ROOT's TTrees and RNTuples, behind one face."""

from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from gvdnn.core.errors import UserError
from gvdnn.events.table import Array

KINDS = ("TTree", "ROOT::RNTuple")


def open_root(path: Path) -> Any:
    """As a local file, whatever its name looks like, and unmapped: a map's pages would count as our memory."""
    return uproot.open({path: None}, handler=uproot.MultithreadedFileSource, use_threads=False, array_cache=None)


class Tree:
    """A branch is found by its name, or else by the end of it."""

    def __init__(self, file: Any, name: str | None) -> None:
        held = file.classnames(cycle=False)
        trees = [key for key, kind in held.items() if kind in KINDS]
        if name is None and len(trees) == 1:
            name = trees[0]
        if name is None or name.partition(";")[0] not in trees:
            listing = ", ".join(f"{key} ({kind})" for key, kind in held.items())
            raise UserError(f"no tree {name or 'is named'}; the file holds: {listing[:500] or 'nothing'}")
        tree = file[name]
        self.name, self.n_entries = name, int(tree.num_entries)
        self._branches = {key.rpartition("/")[2]: branch for key, branch in tree.iteritems(recursive=True)}

    def __contains__(self, ending: str) -> bool:
        return any(f".{name}".endswith(f".{ending}") for name in self._branches)

    def branch(self, ending: str) -> Any:
        for name in (ending, *self._branches):
            if name in self._branches and f".{name}".endswith(f".{ending}"):
                return self._branches[name]
        raise UserError(f"no branch {ending} in the tree {self.name}; it has: {', '.join(self._branches)[:1000]}")

    def values_per_entry(self, ending: str) -> float:
        """An estimate that reads little or nothing: from the branch's size, or from an RNTuple's first entries."""
        branch = self.branch(ending)
        if isinstance(branch, uproot.TBranch):
            return float(branch.uncompressed_bytes / 4 / max(self.n_entries, 1))
        first = range(min(self.n_entries, 16))
        return float(ak.count(self.read(ending, first), axis=None) / max(len(first), 1))

    def read(self, ending: str, entries: range) -> ak.Array:
        return self.branch(ending).array(entry_start=entries.start, entry_stop=entries.stop)

    def flat(self, ending: str, entries: range) -> Array:
        return np.asarray(ak.flatten(self.read(ending, entries), axis=None))

    def lists(self, ending: str, entries: range) -> tuple[Array, Array]:
        """The length of each entry's list, and all their values."""
        lists = self.read(ending, entries)
        return np.asarray(ak.num(lists)), np.asarray(ak.flatten(lists))
