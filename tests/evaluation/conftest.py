from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support import config_of, measured_run, simulated

from gvdnn import Pipeline
from gvdnn.evaluation.job import evaluate
from gvdnn.evaluation.settings import Evaluation
from gvdnn.io.parquet import write_events

SMALL = ("sizes.fits=15", "sheets=1", "candidates=5", "suppressions=[3,10,1e6]", "run_suppression=3")


@pytest.fixture(scope="session")
def pipeline(trained):
    """With thresholds low enough to give candidates in a small sample."""
    stages = Pipeline.load(trained.model).stages
    for name in ("eas_suppression", "nu_selection"):
        card = stages[name].card
        card = card.model_copy(update={"threshold": card.threshold.model_copy(update={"logit": -0.5})})
        stages[name] = replace(stages[name], card=card)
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
    return lambda *overrides: Evaluation.parse(config_of("evaluate", "model=unused", *SMALL, *overrides))


@pytest.fixture(scope="session")
def results(pipeline, files, settings):
    """The metrics of one model on those files."""
    exposure = ("exposure.live_days=2", "exposure.rates_hz.eas=10", "exposure.rates_hz.nu_cosm=1e-3")
    return evaluate({"model": pipeline}, settings(*files.keys, *exposure))["models"]["model"]
