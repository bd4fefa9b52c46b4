"""Candidates as GCN notices, in the common schema of neutrino alerts. They are never sent."""

import os
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, get_args

import awkward as ak
import numpy as np
import pandas as pd

from gvdnn.catalogue.columns import as_frame, as_utc, named, on_sky, stamps
from gvdnn.catalogue.cuts import RECONSTRUCTION
from gvdnn.catalogue.exposure import DAY
from gvdnn.catalogue.folders import with_shipped_site
from gvdnn.catalogue.rates import RATES, rates_at
from gvdnn.catalogue.settings import Tense
from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector, Site
from gvdnn.events.sky import is_date
from gvdnn.pipeline.folder import performance_of

if TYPE_CHECKING:
    from gvdnn.pipeline.cascade import Pipeline

SCHEMA = "https://gcn.nasa.gov/schema/main/gcn/notices/neutrino/Alert.schema.json"
ISO = "%Y-%m-%dT%H:%M:%S.%fZ"

Notice = dict[str, Any]  # in JSON's types


def alert(
    pipeline: "Pipeline",
    event: ak.Record,
    *,
    tense: Tense = "test",
    detector: str | os.PathLike[str] | None = None,
    n_live_clusters: int = 1,
) -> Notice | None:
    """Score one event, such as `gvdnn.read(...)[0]`, and return its GCN notice, or None if it is no candidate.

    `detector` is a shipped name or a YAML file, for its site. The false-alarm rate is that of `n_live_clusters`.
    """
    if not isinstance(event, ak.Record):
        raise UserError("gvdnn.alert takes one event, such as events[0]")
    if tense not in get_args(Tense):
        raise UserError(f"tense={tense!r} is not one of {', '.join(get_args(Tense))}")
    if not n_live_clusters >= 1:
        raise UserError(f"n_live_clusters={n_live_clusters!r} must be 1 or more")
    if not (pipeline.last_selection and RECONSTRUCTION in pipeline.stages):
        raise UserError(f"an alert needs a model with the stages nu_selection and {RECONSTRUCTION}")
    described = with_shipped_site(Detector.named(os.fspath(detector or pipeline.detector.name)))
    pipeline.refuse_other(described)
    if not (site := described.site):
        raise UserError(f"an alert needs the detector's site, which the file of {described.name} lacks")

    result = pipeline(ak.Array(event.layout.array[event.layout.at : event.layout.at + 1], attrs=event.attrs))
    if not result.candidate[0]:
        return None
    events = as_frame(ak.to_arrow_table(result, extensionarray=False))
    if not is_date(stamps(events)).all():
        raise UserError("the event has no time stamp (time_ns, from 1970), so it has no place on the sky")
    if events["zenith"].isna().any():
        raise UserError("the event has too few signal hits for a direction")
    performance = performance_of({name: stage.card for name, stage in pipeline.stages.items()})
    events = on_sky(named(events, site), site).assign(n_live_clusters=n_live_clusters)
    events[RATES] = rates_at(events["nu_logit"].to_numpy(), performance, pipeline.last_selection.card.threshold.logit)
    return notices_of(events, site, tense)[0]


def notices_of(events: pd.DataFrame, site: Site, tense: Tense) -> list[Notice]:
    """Return the notices of candidates that have a place on the sky. A figure that is unknown is left out."""
    notices = []
    for event in events.assign(time=as_utc(events["time_ns"], site).dt.strftime(ISO)).to_dict("records"):
        # GCN counts every event that is not astrophysical as a false alarm, and so the atmospheric neutrinos too.
        false_alarms = (event["false_per_day"] + event["atmospheric_per_day"]) * event["n_live_clusters"] / DAY
        figures = {
            "ra": event["ra"],
            "dec": event["dec"],
            "ra_dec_error": event["radius_90"],
            "instrument_theta": event["zenith"],
            "instrument_phi": event["azimuth"],
            "far": false_alarms,
            **{name: event[name] for name in ("log10_energy", "log10_energy_error", "nu_logit")},
        }
        notice = {
            "$schema": SCHEMA,
            "mission": site.telescope,
            "messenger": "Neutrino",
            "id": event["name"],
            "record_number": 1,
            "alert_datetime": datetime.now(UTC).strftime(ISO),
            "alert_tense": tense,
            "alert_type": "initial",
            "alert_topology": "Track",
            "number_of_events": 1,
            "trigger_time": event["time"],
            **{name: float(f"{value:.7g}") for name, value in figures.items() if np.isfinite(value)},
            "containment_probability": 0.9,
            "systematic_included": False,
        }
        if np.isfinite(event["p_neutrino"]):
            notice["properties"] = {"neutrino": round(event["p_neutrino"], 4)}
        notices.append(notice)
    return notices
