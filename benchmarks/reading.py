"""Reading and preparing a Monte Carlo file of Baikal-GVD, against a bare uproot read of the same branches.

python benchmarks/reading.py FILE.root
"""

import sys
import time
import timeit

import uproot

import gvdnn
from gvdnn.io import bars

path = sys.argv[1]
ENDINGS = (bars.TIMES, bars.CHARGES, bars.CHANNELS, bars.TRUTH, *bars.PRIMARY, *bars.MUONS, bars.POSITIONS)


def ours() -> int:
    return sum(map(len, gvdnn.iterate(path)))


def bare() -> None:
    with uproot.open(path, array_cache=None) as file:
        for tree in ("Events", "ArrayConfig"):
            for branch in file[tree].itervalues():
                if branch.name.endswith(ENDINGS):
                    branch.array()


n_events = ours()
times = [[timeit.timeit(read, timer=time.process_time, number=1) for read in (bare, ours)] for _ in range(7)]
bare_time, our_time = map(min, zip(*times, strict=True))
print(f"{n_events:,} events, {len(ENDINGS)} branches, best CPU time of {len(times)}")
print(f"bare uproot: {n_events / bare_time:,.0f} events/s")
print(f"gvdnn:       {n_events / our_time:,.0f} events/s, {our_time / bare_time:.2f} times as long")
