"""The check of conventions, against the scoring of the same events.

python benchmarks/conventions.py
"""

import tempfile
import time
import timeit
from pathlib import Path

import gvdnn
from gvdnn.events.arrays import from_awkward


def seconds(function, *arguments, repeats, **options):
    function(*arguments, **options)
    return timeit.timeit(lambda: function(*arguments, **options), number=repeats, timer=time.process_time) / repeats


with tempfile.TemporaryDirectory() as scratch:
    output = gvdnn.run("simulate", sample="exp", events=10_000, seed=0, output=Path(scratch) / "events").output
    events = from_awkward(gvdnn.read(output))

pipeline = gvdnn.Pipeline.load("pretrained", "cpu")
for size, repeats in ((1, 300), (10_000, 2)):
    chunk = events.cut(0, size)
    check = seconds(pipeline.conventions.mismatches, chunk, repeats=300)
    scoring = seconds(pipeline.judge, chunk, cascade=True, repeats=repeats)
    print(f"{size:,} events: the check takes {check * 1e3:.2g} ms, which is {check / scoring:.1%} of scoring them")
