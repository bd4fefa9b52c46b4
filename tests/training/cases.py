"""Short trainings, and the samples that they learn from."""

import json

import pandas as pd
from support import SMALL_SAMPLES, config_of

import gvdnn
from gvdnn.training.plans import plan_of
from gvdnn.training.settings import Training
from gvdnn.training.splits import load_samples

STAGES = ("eas_suppression", "noise_filter", "nu_selection")
CLASSES = ("eas", "nu_atm", "nu_cosm")
QUICK = ("logger.mode=disabled", "trainer.max_steps=3", "trainer.validations=1", "trainer.validation_events=200")


def train(output, *overrides):
    return gvdnn.run("train", *QUICK, *SMALL_SAMPLES, *overrides, output=output).result


def card(output, stage):
    return json.loads((output / "model" / f"{stage}.json").read_text())


def log_of(output, name):
    return pd.read_csv(output / "logs" / name / "metrics.csv")


def settings_of(*overrides):
    return Training.parse(config_of("train", *SMALL_SAMPLES, *overrides))


def samples_of(training, names=None, calibration=None):
    names = names or list(plan_of(training, "nu_selection").settings.mixture)
    with training.open_cache() as cache:
        return load_samples(names, training, cache, calibration)
