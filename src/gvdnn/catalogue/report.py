"""The catalogue's page."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gvdnn.catalogue.catalogue import Catalogue
from gvdnn.catalogue.cells import LABELS, UNKNOWN, cells_of
from gvdnn.catalogue.columns import as_utc
from gvdnn.catalogue.cuts import RECONSTRUCTION
from gvdnn.catalogue.exposure import RUN
from gvdnn.catalogue.figures import area_plot, live_time_plot, zenith_plot
from gvdnn.catalogue.flags import FEWEST, is_flagged
from gvdnn.catalogue.rates import false_per_day
from gvdnn.catalogue.sky_map import sky_map
from gvdnn.catalogue.spot import SCRAMBLES, WIDEST, Spot
from gvdnn.reconstruction.accuracy import ENERGIES
from gvdnn.reports.estimates import as_number
from gvdnn.reports.page import Block, Headline, Page, Section, Table, provenance_of
from gvdnn.reports.style import styled
from gvdnn.reports.terms import terms

BEST = 20  # rows of the table of candidates
MOST_RUNS = 1000  # rows of the table of runs
SHOWN = ("name", "ra", "dec", "radius", "energy", "score", "false", "chance", "flags")
TERMS = {
    "False a day": "the 95% upper limit on the background events a day in one cluster that score at least as high.",
    "Chance of a neutrino": "the fraction of neutrinos, mostly atmospheric, among events that score at least as high.",
}


@styled()
def page_of(catalogue: Catalogue, sheets: Sequence[Block], output: Path) -> Page:
    runs = catalogue.runs()
    names = ["effective_area"] if len(catalogue.cuts) == 1 else [f"effective_area_{cut.name}" for cut in catalogue.cuts]
    sections = [
        Section("Sky", [_sky(catalogue)]),
        Section("Best candidates", [_best(catalogue)]),
        Section("Zenith", [zenith_plot(catalogue)]),
        Section("Live time", [live_time_plot(catalogue, runs), _runs(catalogue, runs)]),
        Section("Effective area", list(map(area_plot, catalogue.cuts, names))),
        Section("Sheets", sheets),
    ]
    folders = [f"{folder.path} (model {cut.name})" for cut in catalogue.cuts for folder in cut.folders]
    return Page(
        "Neutrino candidates",
        [section for section in sections if section.blocks],
        headlines=[_count(catalogue), _expectation(catalogue), _spot(catalogue.spot)],
        notices=catalogue.notices,
        provenance={"Predictions": folders, **provenance_of(output)},
        terms=terms("Logit", "nu_atm, nu_cosm") | TERMS,
        simulated=catalogue.is_simulated,
    )


def _count(catalogue: Catalogue) -> Headline:
    events, days = catalogue.candidates, catalogue.exposure.cluster_days
    details = [f"They are among {catalogue.exposure.n_triggers:,} triggers"]
    details[0] += f", in {as_number(days)} days of live time summed over the clusters." if days else "."
    if thresholds := [f"{cut.threshold:.2f}" for cut in catalogue.cuts if cut.threshold is not None]:
        details.append(f"The threshold is a logit of {' or '.join(dict.fromkeys(thresholds))}.")
    n_joined, n_flagged = (events["n_clusters"] > 1).sum(), is_flagged(catalogue.candidates).sum()
    details.append(f"In several clusters: {n_joined:,}. Flagged: {n_flagged:,}.")
    return Headline("How many candidates?", f"{len(events):,}", " ".join(details))


def _expectation(catalogue: Catalogue) -> Headline:
    neutrinos = false = 0.0  # they become NaN if some model lacks them
    for cut in catalogue.cuts:
        days, performance, logit = catalogue.exposures[cut.name].cluster_days, cut.performance, cut.threshold
        if not (days and performance and logit is not None):
            neutrinos = false = math.nan
            break
        rate = performance.neutrinos_per_day(logit)
        neutrinos += days * (rate.value or 0) if rate else math.nan
        false += days * (false_per_day(performance, logit, logit) or math.nan)
    answer = "Unknown" if math.isnan(neutrinos) else f"{as_number(neutrinos)} neutrinos"
    detail = "That needs the live time, and the rates that gvdnn threshold measures."
    if not math.isnan(false):
        detail = f"It expects at most {as_number(false)} false candidates, at 95% confidence."
    return Headline("How many are expected?", answer, detail)


def _spot(spot: Spot | None) -> Headline:
    question = "Where are they densest?"
    if not spot:
        detail = f"Fewer than {FEWEST} candidates have a sky position with a 90% radius under {WIDEST:g} spot_radius."
        return Headline(question, "Unknown", detail)
    n_as_full = round(spot.p_value * (SCRAMBLES + 1)) - 1
    detail = (
        f"{spot.n_candidates:,} of the {spot.n_used:,} candidates that point well lie within {spot.radius:g} degrees. "
        f"With shuffled times the fullest circle typically has {spot.n_by_chance:.0f}, and {n_as_full} of {SCRAMBLES} "
        "such skies have as many."
    )
    return Headline(question, f"{spot.ra:.1f}°, {spot.dec:+.1f}°", detail, "RA, dec")


def _sky(catalogue: Catalogue) -> Block:
    placed = catalogue.candidates[catalogue.candidates["ra"].notna()]
    if not (len(placed) and catalogue.detector.site):
        return "No candidate has a sky position, which needs a direction, a time stamp and the detector's site."
    return sky_map(placed, catalogue.detector.site, catalogue.spot)


def _best(catalogue: Catalogue) -> Block:
    if not (rows := cells_of(catalogue.ranked().head(BEST), catalogue.detector.site)):
        return "There are no candidates."
    caption = f"The {len(rows)} candidates with the highest scores. All are in candidates.csv. A name is a time in UTC."
    cards = [folder.cards[RECONSTRUCTION] for folder in catalogue.folders if RECONSTRUCTION in folder.cards]
    if energies := sorted({card.trained_on.settings["energy"] for card in cards}):
        caption += f" The model estimates {' or '.join(ENERGIES[name] for name in energies)}, with a 68% error."
    return Table(caption, [LABELS[key] for key in SHOWN], [[row[key] for key in SHOWN] for row in rows])


def _runs(catalogue: Catalogue, runs: pd.DataFrame) -> Table:
    caption = "The runs" if len(runs) <= MOST_RUNS else f"The first {MOST_RUNS:,} runs; all are in runs.csv"
    runs = runs.head(MOST_RUNS)
    columns = {
        **{name: runs[name] for name in RUN},
        "start, UTC": as_utc(runs["start"], catalogue.detector.site).dt.strftime("%Y-%m-%d %H:%M:%S"),
        "live time, s": runs["live_time"].map("{:,.0f}".format, na_action="ignore"),
        **{name: runs[name].map("{:,}".format) for name in ("triggers", "candidates")},
    }
    return Table(
        caption, list(columns), pd.DataFrame(columns).astype(object).fillna(UNKNOWN).values.tolist(), folded=True
    )
