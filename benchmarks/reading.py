"""Reading and preparing a Monte Carlo ROOT file, against a bare uproot read of the same branches.

python benchmarks/reading.py FILE.root
"""

import sys
import timeit

import uproot

from gvdnn.events.exclusions import Exclusions
from gvdnn.io.reading import Reader
from gvdnn.io.trees import Tree

path = sys.argv[1]
reader = Reader(None, None, Exclusions(runs=[], channels=[]))


def ours() -> int:
    return sum(len(events) for part in reader.parts(path) for events in reader.chunks(part))


def branches_read() -> dict[str, set[str]]:
    """By tree, the branches that our reader touches."""
    touched: dict[str, set[str]] = {}
    read = Tree.read

    def collecting_failures(tree: Tree, ending: str, entries: range) -> object:
        touched.setdefault(tree.name, set()).add(tree.branch(ending).name)
        return read(tree, ending, entries)

    Tree.read = collecting_failures
    ours()
    Tree.read = read
    return touched


def bare() -> None:
    with uproot.open(path, array_cache=None) as file:
        for tree, names in branches.items():
            for name in names:
                file[tree][name].array()


branches = branches_read()
times = [(timeit.timeit(bare, number=1), timeit.timeit(ours, number=1)) for _ in range(7)]
bare_time, our_time = map(min, zip(*times, strict=True))
print(f"{(n_events := ours()):,} events, {sum(map(len, branches.values()))} branches, best of {len(times)}")
print(f"bare uproot: {n_events / bare_time:,.0f} events/s")
print(f"gvdnn:       {n_events / our_time:,.0f} events/s, {our_time / bare_time:.2f} times as long")
