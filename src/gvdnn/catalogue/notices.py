"""What a reader of a catalogue must know: what it lacks, and what to doubt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from scipy.special import pdtrc

from gvdnn.catalogue.cuts import LAST, RECONSTRUCTION, Cut
from gvdnn.catalogue.exposure import Exposure
from gvdnn.catalogue.flags import FLAGS
from gvdnn.catalogue.folders import Folder
from gvdnn.catalogue.rates import false_per_day, never_passing
from gvdnn.events.detector import Detector
from gvdnn.reports.estimates import as_number
from gvdnn.reports.notices import SIMULATED_MODEL, simulated_notice
from gvdnn.samples.classes import CLASSES, EAS

CHANCE = 1e-6  # the candidates contradict the Monte Carlo if chance gives so many less often than this,
LEEWAY = 3.0  # even at so many times the upper limits of its rates


@dataclass(frozen=True)
class Doubt:
    text: str
    withholds: bool  # the model's rates are not quoted


def doubt_of(cut: Cut, exposure: Exposure, n_candidates: int) -> Doubt | None:
    """Return why the rates of the model's Monte Carlo may not hold for these events."""
    withheld = "No rates and no chance of being a neutrino are therefore given."
    for folder in cut.folders:
        if folder.summary.get("unfamiliar"):
            return Doubt(
                f"Some events in {folder.path} are unlike those that the model was trained on. {withheld}", True
            )
    if not (cut.performance and cut.threshold is not None and exposure.cluster_days and n_candidates):
        return None
    false = false_per_day(cut.performance, cut.threshold, cut.threshold)
    if not (false and (neutrinos := cut.performance.neutrinos_per_day(cut.threshold)) and neutrinos.high):
        return None
    most = exposure.cluster_days * (false + neutrinos.high)
    if pdtrc(n_candidates - 1, LEEWAY * most) >= CHANCE:
        return None
    excess = (
        f"The {n_candidates:,} unflagged candidates are far more than the {as_number(most)} that Monte Carlo allows"
    )
    if all(folder.is_simulated for folder in cut.folders):
        return Doubt(
            f"{excess}, as they are where neutrinos have been put in. Rates are those of natural fluxes.", False
        )
    return Doubt(f"{excess}, so the data may hold a background that the model has not learnt. {withheld}", True)


def about_input(folders: Sequence[Folder], n_models: int, n_copies: int) -> Iterator[str]:
    if simulated := [str(folder.path) for folder in folders if folder.is_simulated]:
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


def about_model(cut: Cut) -> Iterator[str]:
    lacking = "so there are no false-alarm rates, no chance of being a neutrino and no expectation"
    if not cut.cards:
        yield f"{cut.folders[0].path} does not hold its model, {lacking}. Name the model with model=."
    elif not cut.performance:
        yield f"The model's background has not been measured, {lacking}. Run gvdnn threshold, and give its model=."
    elif unrated := [name for name in (EAS, "nu_atm") if not getattr(cut.performance.classes.get(name), "rate_hz", 0)]:
        yield (
            f"The model has no rate of {' or '.join(unrated)}, so the figures that need one are empty. Measure it with "
            "gvdnn threshold on Monte Carlo that has a live time, or give the triggers a second in one cluster "
            f"with rates_hz.{unrated[0]}=."
        )
    if cut.performance and cut.threshold is not None:
        for name in never_passing(cut.performance, cut.threshold):
            if rate := (own := cut.performance.classes[name]).per_day(cut.threshold):
                yield (
                    f"The false-alarm rates leave out the background {CLASSES[name].label!r}: none of its "
                    f"{own.triggers:,} Monte Carlo events passes, which allows {as_number(rate.high or 0)} a day."
                )
    if cut.cards and cut.threshold == cut.own_threshold and not (set_as := cut.cards[LAST].threshold).reaches_target:
        yield f"The threshold is not shown to reach its target: {set_as.how}."


def about_candidates(events: pd.DataFrame, folders: Sequence[Folder], detector: Detector) -> Iterator[str]:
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
