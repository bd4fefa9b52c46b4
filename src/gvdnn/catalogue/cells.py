"""A candidate's figures as text, for the page's tables."""

import pandas as pd

from gvdnn.catalogue.columns import as_utc
from gvdnn.catalogue.flags import FLAGS
from gvdnn.events.detector import Site
from gvdnn.reports.estimates import as_number

UNKNOWN = "\N{EN DASH}"
FORMS = {  # a cell's label, and how it is written from the columns
    "name": ("name", "{name}"),
    "time": ("time, UTC", "{time:%Y-%m-%d %H:%M:%S.%f}"),
    "mjd": ("MJD", "{mjd:.7f}"),
    "ra": ("RA, deg", "{ra:.2f}"),
    "dec": ("dec, deg", "{dec:+.2f}"),
    "radius": ("90% radius, deg", "{radius_90:.1f}"),
    "ellipse": ("90% semi-axes, deg", "{ellipse_major:.1f} and {ellipse_minor:.1f}"),
    "angle": ("position angle, deg", "{position_angle:.0f}"),
    "direction": ("zenith and azimuth of motion, deg", "{zenith:.1f} and {azimuth:.1f}"),
    "energy": ("log10(energy / GeV)", "{log10_energy:.1f} ± {log10_energy_error:.1f}"),
    "score": ("score, logit", "{nu_logit:.2f}"),
    "false": ("false a day", "≤ {false}"),
    "chance": ("chance of a neutrino", "≥ {p_neutrino:.3f}"),
    "flags": ("flags", "{flags}"),
    "hits": ("signal hits", "{n_signal_hits} of {n_hits}, on {n_signal_strings} strings"),
    "clusters": ("clusters", "{n_clusters} triggered, {n_clusters_passed} passed"),
    "run": ("season, cluster and run", "{season}, {cluster}, {run}"),
    "id": ("event id", "{event_id}"),
    "file": ("entry and file", "{entry} in {source}"),
}
LABELS = {key: label for key, (label, _) in FORMS.items()}


def cells_of(events: pd.DataFrame, site: Site | None) -> list[dict[str, str]]:
    """Return each event's cells by the keys of `FORMS`. A cell is a dash if one of its columns is null."""
    rows = []
    for event in events.assign(time=as_utc(events["time_ns"], site)).to_dict("records"):
        known = {str(name): value for name, value in event.items() if pd.notna(value)}
        if "false_per_day" in known:
            known["false"] = as_number(known["false_per_day"])
        known["flags"] = ", ".join(flag for flag in FLAGS if known.get(flag)) or "none"
        rows.append({key: _filled(form, known) for key, (_, form) in FORMS.items()})
    return rows


def _filled(form: str, known: dict[str, object]) -> str:
    try:
        return form.format_map(known)
    except KeyError:
        return UNKNOWN
