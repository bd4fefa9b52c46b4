"""Do the extra backgrounds teach a model to reject flashes, in Monte Carlo with other noise than our detector file's?

python studies/extra_backgrounds.py [KEY=VALUE ...]

A detector with other noise and shifted strings stands for the user's Monte Carlo. The last stage is trained briefly on
its files, behind the shipped first stages: without the extra backgrounds, and with two shares of flashes. The models
are compared on new events of that detector. Keys are those of gvdnn train.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.detector import Detector
from gvdnn.pipeline.status import Status
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation

TRAINING = {"eas": 60_000, "nu_atm": 25_000, "nu_cosm": 15_000}
TEST = {"eas": 60_000, "nu_atm": 10_000, "nu_cosm": 5000, "flash": 3000, "noise": 10_000, "double_eas": 2000}
VARIANTS = {
    "none": "data.extra_backgrounds=false",
    "flash: 0.03": "stages.nu_selection.mixture.flash=0.03",
    "flash: 0.12": "stages.nu_selection.mixture.flash=0.12",
}
THEIR_NOISE = {"noise_rate": 40.0, "noise_top_to_bottom": 1.2, "noise_charges": [[0.3, 1], [1.5, 0.2], [50, 1e-6]]}


def their_detector(path):
    values = Detector.named("baikal").model_dump(mode="json")
    values["modules"] |= THEIR_NOISE
    values["geometry"]["strings"] = (
        values["geometry"]["strings"] + np.random.default_rng(0).normal(0, 2, (8, 2))
    ).tolist()
    path.write_text(yaml.safe_dump(values))
    return Detector.named(str(path))


def scored(pipelines, events):
    """Yield for each model a row for each event with h8s3 behind the noise filter, which they share."""
    first = next(iter(pipelines.values())).judge(events, cascade=False).rows
    h8s3 = events.take((first.n_signal_hits >= 8) & (first.n_signal_strings >= 3))
    for label, pipeline in pipelines.items():
        verdicts = pipeline.judge(h8s3, cascade=False)
        yield pd.DataFrame(
            {"model": label, "logit": verdicts.rows.nu_logit, "candidate": verdicts.status == Status.candidate}
        )


def figures(table):
    logits = {name: table.logit[table["sample"] == name] for name in TEST}
    for passing in (10, 100):
        cut = logits["eas"].nlargest(passing).min()
        for name in ("nu_atm", "nu_cosm", "flash"):
            label = f"{name} at h8s3 that pass where {passing} of {len(logits['eas']):,} EAS do"
            yield label, f"{np.sum(logits[name] >= cut):,} of {len(logits[name]):,}"
    for name, size in TEST.items():
        yield (
            f"candidates at its own threshold: {name}",
            f"{table.candidate[table['sample'] == name].sum():,} of {size:,}",
        )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, pipelines = Path(scratch), {}
        detector = their_detector(folder / "theirs.yaml")
        for name, size in TRAINING.items():
            gvdnn.run(
                "simulate", sample=name, events=size, seed=1, detector=folder / "theirs.yaml", output=folder / name
            )
        overrides = [f"data.{name}={folder / name}" for name in TRAINING]
        overrides += ["stage=nu_selection", "upstream=pretrained", "stages.nu_selection.events=130000"]
        overrides += ["logger.mode=disabled", "trainer.validations=2", f"cache={folder / 'cache'}", *sys.argv[1:]]
        for number, (label, variant) in enumerate(VARIANTS.items()):
            pipelines[label] = gvdnn.Pipeline.load(
                gvdnn.run("train", *overrides, variant, output=folder / str(number)).output
            )
    simulation, parts = Simulation.parse(gvdnn.configure("train")["simulation"]), []
    for name, size in TEST.items():
        for events in simulate(name, size, 2, detector, simulation):
            parts += [table.assign(sample=name) for table in scored(pipelines, events)]
    models = pd.concat(parts, ignore_index=True).groupby("model", sort=False)
    results = pd.DataFrame({label: dict(figures(table)) for label, table in models})
    show_table("New simulated events, by the extra backgrounds in training", ("", *results), results.itertuples())


if __name__ == "__main__":
    main()
