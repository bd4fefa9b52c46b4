from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from support import config_of, measured_run, simulated

from gvdnn import Pipeline
from gvdnn.evaluation.inputs import samples_of
from gvdnn.evaluation.job import evaluate, evaluators
from gvdnn.evaluation.settings import Evaluation
from gvdnn.io.parquet import write_events

SMALL = (
    "sizes.fits=6",
    "sizes.probe=300",
    "sheets=1",
    "candidates=5",
    "suppressions=[3,10,40,1e6]",
    "run_suppression=3",
)


def letting_through(count, logits):
    return float(np.sort(logits)[-count - 1 :][:2].mean())


@pytest.fixture(scope="session")
def pipeline():
    """The shipped model with a wide selection, and thresholds that give false candidates in a small sample."""
    shipped, eas = Pipeline.load("pretrained"), simulated("eas", 2000)
    rows, stages = shipped.judge(eas, cascade=False).rows, shipped.stages
    first = letting_through(200, rows.eas_logit)
    last = letting_through(15, rows.nu_logit[(rows.eas_logit > first) & (rows.n_signal_hits >= 5)])
    for name, logit in (("eas_suppression", first), ("nu_selection", last)):
        card = stages[name].card
        edits = {"threshold": card.threshold.model_copy(update={"logit": logit}), "measured_at": None}
        if name == "nu_selection":
            edits |= {"selection": "h5s1", "metrics": {"domain_classifier": {"auc": 0.512}}, "performance": None}
        stages[name] = replace(stages[name], card=card.model_copy(update=edits))
    return Pipeline(stages)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Weighted EAS, neutrinos, and two runs of data. The second has only neutrinos, and no time stamps."""
    folder = tmp_path_factory.mktemp("files")
    eas, neutrinos = simulated("eas", 2000), simulated("nu_cosm", 300)
    run = measured_run(31, 2000)
    odd = simulated("nu_cosm", 60, seed=8).with_rows(
        season=np.full(60, 2020), cluster=np.full(60, 5), run=np.full(60, 2)
    )
    events = {"eas": eas.with_rows(weight=np.random.default_rng(0).uniform(0.5, 2, 2000)), "nu_cosm": neutrinos}
    paths = {"eas": folder / "<script>$x_.parquet", "nu_cosm": folder / "nu.parquet"}
    for name, path in paths.items():
        write_events(events[name], path)
    (folder / "runs").mkdir()
    write_events(run, folder / "runs/a.parquet")
    write_events(odd, folder / "runs/b.parquet")
    keys = [f"data.{name}={path}" for name, path in (paths | {"exp": folder / "runs"}).items()]
    return SimpleNamespace(folder=folder, events=events | {"run": run, "odd": odd}, paths=paths, keys=keys)


@pytest.fixture(scope="session")
def settings():
    @cache
    def parsed(*overrides):
        data = () if any(key.startswith("data") for key in overrides) else ("data=simulated",)
        return Evaluation.parse(config_of("evaluate", "model=unused", *data, *SMALL, *overrides))

    return parsed


@pytest.fixture(scope="session")
def evaluated(settings):
    """Evaluate one pipeline, which is then called `model`, or a dictionary of them."""

    def results_of(models, *overrides):
        own = settings(*overrides)
        pipelines = models if isinstance(models, dict) else {"model": models}
        return evaluate(evaluators(pipelines, own), samples_of(own), own)

    return results_of


@pytest.fixture(scope="session")
def results(pipeline, files, evaluated):
    return evaluated(pipeline, *files.keys, "exposure.live_days=2", "exposure.rates_hz.nu_cosm=1e-3").models["model"]
