"""A calibration run: from the two samples to `calibration.json` and its page."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from gvdnn.calibration.comparison import UNLIKELY, Means, agreement
from gvdnn.calibration.fit import MIN_EVENTS, PARAMETERS, fit, means_of, selected
from gvdnn.calibration.report import Comparison, present
from gvdnn.calibration.summaries import MIN_LIT, SUMMARIES, is_selected
from gvdnn.core.errors import UserError, naming_file
from gvdnn.core.output import write_json
from gvdnn.events.calibration import FORMAT_VERSION
from gvdnn.events.distortions import lacking
from gvdnn.events.table import FEATURES, Array, Events
from gvdnn.io.reading import Reading
from gvdnn.samples.old import cached
from gvdnn.samples.settings import Data, drawn, sampling_fraction, weights_of
from gvdnn.simulation.settings import Simulation

MIN_TRUE_HITS = 5  # no distortion lights `MIN_LIT` modules from fewer, so such events are not even tried


class Calibrating(Reading):
    model: Path | None
    seed: int = Field(ge=0, lt=2**32)
    cache: Path
    device: str
    data: Data
    simulation: Simulation


def calibrate_mc(config: dict[str, Any], output: Path) -> None:
    settings = Calibrating.parse(config)
    detector, pipeline = settings.reader().known_detector(), None
    for name in ("eas", "exp"):
        if not (settings.data.events[name] and (settings.data.simulated or getattr(settings.data, name))):
            raise UserError(f"data.{name}= is required, and data.events.{name} must not be 0")
    if settings.model:
        from gvdnn.pipeline.cascade import Pipeline

        pipeline = Pipeline.load(settings.model, settings.device)
        with naming_file(settings.model):
            pipeline.refuse_other(detector)

    data, about_data = _read("exp", settings, is_selected)
    mc, about_mc = _read("eas", settings, _may_be_selected)
    before = selected(mc, {})
    for name, events, about in (("exp", data, about_data), ("eas", before, about_mc)):
        about["selected"] = len(events)
        if len(events) < MIN_EVENTS:
            raise UserError(
                f"{about['sources'][0]}: only {len(events):,} of {about['drawn']:,} events in data.{name} light "
                f"{MIN_LIT} modules, and a fit needs {MIN_EVENTS}"
            )
    missing = lacking(PARAMETERS, mc)
    names, measured = [name for name in PARAMETERS if name not in missing], means_of(data)
    found = fit(mc, measured, names)

    comparisons = {"fitted": (SUMMARIES, {"data": measured, "before": means_of(before), "after": means_of(found.mc)})}
    if pipeline:
        from gvdnn.calibration.scores import bulk_of_scores

        comparisons["scores"] = bulk_of_scores(pipeline, {"data": data, "before": before, "after": found.mc})
    result = {
        "format_version": FORMAT_VERSION,
        "detector": detector.name,
        **{name: strength.model_dump() for name, strength in found.strengths.items()},
        "left_out": {name: f"the hits of data.eas lack {' and '.join(lack)}" for name, lack in missing.items()},
        "goodness_of_fit": _goodness(comparisons, len(names)),
        "correlations": {a: dict(zip(names, found.correlation[n].tolist(), strict=True)) for n, a in enumerate(names)},
        "samples": {"eas": about_mc, "exp": about_data},
    }
    write_json(output / "calibration.json", result)
    present(result, comparisons, output)


def _may_be_selected(events: Events) -> Array:
    return events.count(events.hits.get("signal", np.ones(len(events.hits.t), bool))) >= MIN_TRUE_HITS


def _read(
    name: Literal["eas", "exp"], settings: Calibrating, wanted: Callable[[Events], Array]
) -> tuple[Events, dict[str, Any]]:
    """The wanted events, and an account of them. Whatever truth the measured ones carry is left behind."""
    reader, size = settings.reader(), settings.data.events[name]
    parts = [] if settings.data.simulated else reader.parts(getattr(settings.data, name))
    chunks: Iterable[Events]
    if parts:
        chunks = drawn(reader.stream(parts, f"reading {name}"), sampling_fraction(parts, size))
    else:
        chunks = cached(name, size, settings.seed, reader.known_detector(), settings.simulation, settings.cache)
    kept, counts = [], Counter[str]()
    truth = ("signal", "distance", "channel") if name == "eas" else ()
    for events in filter(len, chunks):
        excluded = events.rows.get("excluded", np.zeros(len(events), bool))
        counts.update(drawn=len(events), excluded=int(excluded.sum()))
        weight = weights_of(events) if name == "eas" else np.ones(len(events), np.float32)
        bare = Events(events.offsets, events.hits.only(*FEATURES, "string", "index", *truth), events.rows.only("key"))
        kept.append(bare.with_rows(weight=weight).take(wanted(bare) & ~excluded & (weight > 0)))
    sources = [part.name for part in parts] or ["simulator"]
    if not kept:
        raise UserError(f"{sources[0]}: data.{name} has no events")
    simulated = not parts or any(part.simulated for part in parts)
    return Events.concatenate(kept), {"sources": sources, "simulated": simulated, **counts}


def _goodness(comparisons: dict[str, Comparison], n_fitted: int) -> dict[str, Any]:
    """At the top level it is that of the fit. The model's scores, if there are any, can only take its verdict back."""

    def of(means: dict[str, Means], n_fitted: int = 0) -> dict[str, Any]:
        return agreement(means["data"], means["after"], n_fitted) | {
            "before": agreement(means["data"], means["before"])
        }

    goodness = of(comparisons["fitted"][1], n_fitted)
    goodness["scores"] = of(comparisons["scores"][1]) if "scores" in comparisons else None
    goodness["summaries"] = {
        name: of({sample: own.only(name) for sample, own in means.items()})
        for summaries, means in comparisons.values()
        for name in summaries
    }
    return {"explains_data": all(g["p_value"] >= UNLIKELY for g in (goodness, goodness["scores"]) if g)} | goodness
