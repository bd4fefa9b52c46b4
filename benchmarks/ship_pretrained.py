"""Make a model that was trained on the simulator alone the one that ships as `model=pretrained`.

python benchmarks/ship_pretrained.py RUN
"""

import sys
from dataclasses import replace
from pathlib import Path

from gvdnn.pipeline.stage import PRETRAINED, load_stages

for stage in load_stages(Path(sys.argv[1])).values():
    trained_on = stage.card.trained_on
    if trained_on.started_from or any(sample["sources"] != ["simulator"] for sample in trained_on.samples.values()):
        sys.exit(f"{stage.card.stage} has seen events that its seed does not stand for")
    card = stage.card.model_copy(
        update={"trained_on": trained_on.model_copy(update={"unlisted_seed": trained_on.seed})}
    )
    replace(stage, card=card, seen=stage.seen[:0]).save(PRETRAINED)
