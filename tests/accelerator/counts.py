"""Train and score on the pretend accelerator, and print as JSON what it was asked to do.

python tests/accelerator/counts.py [settings of gvdnn train]
"""

import contextlib
import json
import sys
import tempfile
from collections import defaultdict
from unittest import mock

import lightning
import numpy as np
import torch
from lightning.pytorch.accelerators import CPUAccelerator
from lightning.pytorch.strategies import SingleDeviceStrategy
from pretend import DEVICE, LEDGER

import gvdnn
from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.networks.architecture import Architecture
from gvdnn.pipeline.scores import score
from gvdnn.pipeline.stage import build_network
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation

SETTINGS = (
    *("data.events.eas=1000", "data.events.nu_atm=500", "data.events.nu_cosm=500", "data.events.exp=500"),
    *("trainer.max_steps=4", "trainer.log_every_n_steps=3", "trainer.validations=1", "trainer.validation_events=100"),
    *("init.model=pretrained", "logger=none"),
)
PLAIN_STEP, LOGGED_STEP = 1, 2  # the first also makes the optimiser's state


def read_ledger():
    launches = {part: count for part, count in LEDGER.launches.items() if count}
    waits = dict(LEDGER.waits)
    return {"launches": sum(launches.values()), "by_part": launches, "waits": waits, "uploads": LEDGER.uploads}


class Accelerator(CPUAccelerator):
    def setup_device(self, device):
        pass


class Steps(lightning.Callback):
    """Count each step, up to the start of the next."""

    def __init__(self, counts):
        self.counts = counts

    def on_fit_start(self, trainer, module):
        parts = {
            module.network.encoder.embedding: ("embedding", "attention"),
            module.network.encoder: ("embedding", "losses"),
        }
        for layer, (inside, after) in parts.items():
            layer.register_forward_pre_hook(lambda *_, part=inside: setattr(LEDGER, "part", part))
            layer.register_forward_hook(lambda *_, part=after: setattr(LEDGER, "part", part))

    def on_before_backward(self, *_):
        LEDGER.part = "backward"

    def on_after_backward(self, *_):
        LEDGER.part = "optimiser"

    def on_train_batch_start(self, trainer, module, batch, number):
        if kind := {PLAIN_STEP: "step", LOGGED_STEP: "logged step"}.get(number - 1):
            self.counts[module.name][kind] = read_ledger() | {"events": len(batch.events.offsets) - 1}
        LEDGER.clear()


def training(overrides):
    counts = defaultdict(dict)

    def trainer(callbacks, accelerator, devices, **arguments):
        strategy = SingleDeviceStrategy(DEVICE, Accelerator())
        return lightning.Trainer(strategy=strategy, callbacks=[Steps(counts), *callbacks], **arguments)

    with (
        tempfile.TemporaryDirectory() as output,
        mock.patch("gvdnn.training.job.find_device", return_value=DEVICE),
        mock.patch("gvdnn.training.fitting.Trainer", trainer),
        mock.patch("gvdnn.training.job.check_lightning_settings"),
    ):
        gvdnn.run("train", *SETTINGS, *overrides, output=output)
    return counts


def scoring():
    """Count one chunk in each pretrained stage and each published network, and compare its scores with the CPU's."""
    simulation = Simulation.parse(gvdnn.configure("train")["simulation"])
    events = Events.concatenate(list(simulate("nu_cosm", 50, 0, Detector.named("baikal"), simulation)))
    events = events.with_hits(hit_logit=np.where(events.hits.signal, 4, -4).astype(np.float32))
    networks = {name: stage.network for name, stage in gvdnn.Pipeline.load("pretrained", "cpu").stages.items()}
    paper = gvdnn.configure("train", "encoder=paper")["encoder"]
    for name in ("eas_suppression", "noise_filter"):
        networks[f"paper's {name}"] = build_network(name, Architecture.parse(paper[name]["architecture"]))
    counts, LEDGER.part = {}, "scoring"
    for name, network in networks.items():
        expected = score(network, events)
        network.to(DEVICE)
        LEDGER.clear()
        scores = score(network, events)
        counts[name] = read_ledger() | {"difference": float(np.max(abs(scores - expected) / (1 + abs(expected))))}
    return counts


def mistakes():
    """Show that the device notices what it is there to notice."""
    values, outcomes = torch.ones(3, device=DEVICE), {}
    attempts = {
        "two devices": lambda: values + torch.ones(3),
        "numpy": values.numpy,
        "item": values[0].item,
        "boolean index": lambda: values[values > 0],
        "nonzero": values.nonzero,
        "constant": lambda: values.new_tensor([1.0, 2.0]),
        "sum": values.sum,
    }
    for name, attempt in attempts.items():
        LEDGER.clear()
        try:
            attempt()
            outcomes[name] = "waits" if LEDGER.waits else "passes"
        except (RuntimeError, TypeError):
            outcomes[name] = "refused"
    return outcomes


if __name__ == "__main__":
    torch.set_num_threads(1)
    with contextlib.redirect_stdout(sys.stderr):
        found = {"training": training(sys.argv[1:]), "scoring": scoring()}
    found |= {"operators": sorted(LEDGER.operators), "in_float64": sorted(LEDGER.in_float64)}
    print(json.dumps(found | {"mistakes": mistakes()}))
