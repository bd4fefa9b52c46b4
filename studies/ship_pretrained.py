"""Put the stages of a model that was trained on the simulator alone into the one that ships as `model=pretrained`.

python studies/ship_pretrained.py RUN
"""

import sys
from dataclasses import replace
from pathlib import Path

from gvdnn.pipeline.folder import PRETRAINED
from gvdnn.pipeline.stage import load_stages

for stage in load_stages(Path(sys.argv[1])).values():
    trained_on = stage.card.trained_on
    from_elsewhere = trained_on.started_from and trained_on.unlisted_seed != trained_on.seed
    if from_elsewhere or any(sample["sources"] != ["simulator"] for sample in trained_on.samples.values()):
        sys.exit(f"{stage.card.stage} has seen events that its seed does not stand for")
    card = stage.card.model_copy(
        update={"trained_on": trained_on.model_copy(update={"unlisted_seed": trained_on.seed})}
    )
    replace(stage, card=card, seen=stage.seen[:0]).save(PRETRAINED)
