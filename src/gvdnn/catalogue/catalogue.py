"""The catalogue: its candidates and runs, and what a reader must know about them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from gvdnn.catalogue.columns import ENERGY, ERRORS, RATES, named, on_sky, rates_at, stamps
from gvdnn.catalogue.cuts import LAST, RECONSTRUCTION, Cut, cuts_of
from gvdnn.catalogue.exposure import RUN, Exposure
from gvdnn.catalogue.flags import FLAGS, flagged
from gvdnn.catalogue.folders import Folder, Shard, find_folders, with_shipped_site
from gvdnn.catalogue.pieces import Gathered, joined
from gvdnn.catalogue.settings import Cataloguing
from gvdnn.catalogue.spot import Spot, densest_spot
from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector
from gvdnn.events.sky import is_date
from gvdnn.reports.notices import SIMULATED_MODEL, simulated_notice
from gvdnn.samples.classes import EAS

FIRST_COLUMNS = [
    *("name", "time_ns", "mjd", "ra", "dec", ERRORS[0], "position_angle", *ERRORS[1:], "zenith", "azimuth", *ENERGY),
    *("nu_logit", *RATES, *FLAGS, "n_clusters", "n_clusters_passed", "n_live_clusters", *RUN),
]
CHANCE = 1e-6  # the candidates contradict the Monte Carlo if chance gives so many less often than this,
LEEWAY = 3.0  # even at so many times the upper limits of its rates


@dataclass(frozen=True)
class Catalogue:
    candidates: pd.DataFrame  # by time
    shards: Sequence[Shard]  # the one that holds each candidate
    cuts: Sequence[Cut]
    exposures: dict[str, Exposure]  # by the name of the cut
    exposure: Exposure  # of all folders
    detector: Detector
    spot: Spot | None
    notices: Sequence[str]

    @classmethod
    def of(cls, settings: Cataloguing) -> Self:
        folders = [Folder.open(path, settings.allow_incomplete) for path in find_folders(settings.input)]
        if settings.alerts in ("current", "archival") and any(map(_is_simulated, folders)):
            raise UserError(f"alerts={settings.alerts}: the input is simulated, so its notices can only be tests")
        detector, cuts = _detector_of(folders, settings.detector), cuts_of(folders, settings)
        gathered = Gathered.of(cuts, settings)
        exposure = Exposure.of((own.stretches for own in gathered.exposures.values()), settings.max_gap_s)
        events = joined(gathered.pieces, settings.coincidence_ns)
        events = flagged(on_sky(named(events, detector.site), detector.site), detector.geometry, exposure)
        live = pd.Series(exposure.n_live_clusters(stamps(events)), dtype="Int64").where(is_date(stamps(events)))
        events = events.assign(n_live_clusters=live, **dict.fromkeys(RATES, np.nan))

        notices = list(_about_input(folders, len(cuts), gathered.n_copies))
        for place, cut in enumerate(cuts):
            own = (events["model"] == cut.name).to_numpy(bool)
            if doubt := _doubt(cut, gathered.exposures[cut.name], int(own.sum())):
                notices.append(doubt.text)
                if doubt.withholds:
                    cuts[place] = replace(cut, performance=None)
                    continue
            notices += _about_model(cut)
            events.loc[own, RATES] = rates_at(events["nu_logit"][own].to_numpy(), cut.performance)
        notices += _about_candidates(events, folders, detector)

        shards = [gathered.shards[number] for number in events["shard"]]
        others = events.columns.drop(
            [*FIRST_COLUMNS, "passed", "shard", "file", "status", "candidate"], errors="ignore"
        )
        spot = densest_spot(events[~events["same_place"].fillna(False)], settings.spot_radius)
        table = events[[*FIRST_COLUMNS, *others]]
        return cls(table, shards, cuts, gathered.exposures, exposure, detector, spot, list(dict.fromkeys(notices)))

    @property
    def folders(self) -> list[Folder]:
        return [folder for cut in self.cuts for folder in cut.folders]

    @property
    def is_simulated(self) -> bool:
        return any(map(_is_simulated, self.folders))

    @property
    def is_flagged(self) -> "pd.Series[bool]":
        return self.candidates[FLAGS].fillna(False).any(axis=1).astype(bool)

    def ranked(self) -> pd.DataFrame:
        """Return the candidates with the highest score first."""
        return self.candidates.sort_values("nu_logit", ascending=False, kind="stable")

    def runs(self) -> pd.DataFrame:
        """Return a row for each run, with its exposure and its number of candidates."""
        runs = self.exposure.runs()
        counts = self.candidates[RUN].fillna(-1).astype(np.int64).value_counts()
        table = runs.assign(candidates=counts.reindex(runs.index, fill_value=0)).reset_index()
        table[RUN] = table[RUN].astype("Int64").where(table[RUN] >= 0)
        return table


def _is_simulated(folder: Folder) -> bool:
    return bool(folder.summary["input_is_simulated"])


def _detector_of(folders: Sequence[Folder], name: str | None) -> Detector:
    """Clusters of one telescope may have files of their own, but they share its name and site."""
    detector = with_shipped_site(Detector.named(name)) if name else folders[0].detector
    for folder in folders:
        if folder.detector.name != detector.name:
            raise UserError(f"{folder.path}: is of the detector {folder.detector.name}, not of {detector.name}")
        if not name and folder.detector.site != detector.site:
            raise UserError(f"{folders[0].path} and {folder.path} give different sites; choose one with detector=")
    return detector


@dataclass(frozen=True)
class Doubt:
    text: str
    withholds: bool  # the model's rates are not quoted


def _doubt(cut: Cut, exposure: Exposure, n_candidates: int) -> Doubt | None:
    """Return why the rates of the model's Monte Carlo may not hold for these events."""
    withheld = "No rates and no chance of being a neutrino are therefore given."
    for folder in cut.folders:
        if folder.summary.get("unfamiliar"):
            return Doubt(
                f"Some events in {folder.path} are unlike those that the model was trained on. {withheld}", True
            )
    if not (cut.performance and cut.threshold is not None and exposure.cluster_days and n_candidates):
        return None
    rates = cut.performance.background_per_day(cut.threshold), cut.performance.neutrinos_per_day(cut.threshold)
    if not all(rates):
        return None
    most = exposure.cluster_days * sum(rate.high or 0 for rate in rates if rate)
    if pdtrc(n_candidates - 1, LEEWAY * most) >= CHANCE:
        return None
    excess = (
        f"The {n_candidates:,} candidates are far more than the {most:.2g} that Monte Carlo allows in this live time"
    )
    if all(map(_is_simulated, cut.folders)):
        return Doubt(
            f"{excess}, as they are where neutrinos have been put in. Rates are those of natural fluxes.", False
        )
    return Doubt(f"{excess}, so the data may hold a background that the model has not learnt. {withheld}", True)


def _about_input(folders: Sequence[Folder], n_models: int, n_copies: int) -> Iterator[str]:
    if simulated := [str(folder.path) for folder in folders if _is_simulated(folder)]:
        yield simulated_notice(simulated)
    if any(folder.summary["model_trained_on_simulated_events"] for folder in folders):
        yield SIMULATED_MODEL
    for folder in folders:
        if failures := folder.summary["failures"]:
            yield f"{folder.path} is incomplete, so the catalogue lacks some of its input: {failures[0]}"
    if runs := sorted({alarm["run"] for folder in folders for alarm in folder.summary["alarms"]}):
        yield f"Scoring raised alarms in {len(runs):,} runs, whose candidates may be false: {', '.join(runs[:10])}."
    if n_models > 1:
        yield f"The folders were scored with {n_models} different models, whose scores do not compare."
    if n_copies:
        yield f"{n_copies:,} candidates stand twice in the input, and are listed once. Live time counts once too."


def _about_model(cut: Cut) -> Iterator[str]:
    lacking = "so there are no false-alarm rates, no chance of being a neutrino and no expectation"
    if not cut.cards:
        yield f"{cut.folders[0].path} does not hold its model, {lacking}. Name the model with model=."
    elif not cut.performance:
        yield f"The model's background has not been measured, {lacking}. Run gvdnn threshold, and give its model=."
    elif unrated := [name for name in (EAS, "nu_atm") if not getattr(cut.performance.classes.get(name), "rate_hz", 0)]:
        yield (
            f"The model's Monte Carlo gives no rate of {' or '.join(unrated)}, so the figures that need one are empty. "
            f"Give the triggers a second in one cluster with rates_hz.{unrated[0]}=."
        )
    if cut.cards and cut.threshold == cut.own_threshold and not (own := cut.cards[LAST].threshold).reaches_target:
        yield f"The threshold is not shown to reach its target ({own.how})."


def _about_candidates(events: pd.DataFrame, folders: Sequence[Folder], detector: Detector) -> Iterator[str]:
    def some(lacking: "pd.Series[bool]") -> str:
        return "The candidates" if lacking.all() else f"{lacking.sum():,} of the {len(events):,} candidates"

    blind = [str(folder.path) for folder in folders if RECONSTRUCTION not in folder.weights]
    if blind:
        yield (
            f"The model of {blind[0]} has no {RECONSTRUCTION} stage, so its candidates have no direction, energy or "
            f"sky position. Add one with gvdnn train stage={RECONSTRUCTION}, and score the files again."
        )
    if (lacking := events["zenith"].isna() & ~events["folder"].isin(blind)).any():
        yield (
            f"{some(lacking)} have no direction, since they were below the threshold when they were scored, or have "
            "too few hits. gvdnn predict with cascade=false gives one to events below the threshold."
        )
    if (lacking := events["mjd"].isna()).any():
        yield f"{some(lacking)} have no time stamp, and therefore no sky position, no live time and no test for bursts."
    if not detector.site:
        yield f"The detector {detector.name} has no site, so there are no sky positions. Give its file with detector=."
    if (lacking := events["same_place"].isna()).any():
        yield f"{some(lacking)} were scored by an earlier release, and cannot be tested for repeats at one place."
    for flag, crowd in zip(FLAGS, ("repeat at one place in the detector", "come in a burst"), strict=True):
        if count := events[flag].sum():
            yield f"{count:,} candidates {crowd}, as flashes of an LED do. They are flagged, and get no alert."
