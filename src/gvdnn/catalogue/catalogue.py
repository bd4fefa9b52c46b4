"""The catalogue: its candidates and its runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gvdnn.catalogue.columns import ENERGY, ERRORS, named, on_sky, stamps
from gvdnn.catalogue.cuts import Cut, cuts_of
from gvdnn.catalogue.exposure import RUN, Exposure
from gvdnn.catalogue.flags import FLAGS, flagged, is_flagged
from gvdnn.catalogue.folders import Folder, Shard, find_folders, with_shipped_site
from gvdnn.catalogue.notices import about_candidates, about_input, about_model, doubt_of
from gvdnn.catalogue.pieces import Gathered, joined
from gvdnn.catalogue.rates import RATES, rates_at
from gvdnn.catalogue.settings import Cataloguing
from gvdnn.catalogue.spot import Spot, densest_spot
from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector
from gvdnn.events.sky import is_date

FIRST_COLUMNS = [
    *("name", "time_ns", "mjd", "ra", "dec", ERRORS[0], "position_angle", *ERRORS[1:], "zenith", "azimuth", *ENERGY),
    *("nu_logit", *RATES, *FLAGS, "n_clusters", "n_clusters_passed", "n_live_clusters", *RUN),
]
WORKING_COLUMNS = ("passed", "shard", "file", "status", "candidate")  # a new threshold outdates the last two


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
        if settings.alerts in ("current", "archival") and any(folder.is_simulated for folder in folders):
            raise UserError(f"alerts={settings.alerts}: the input is simulated, so its notices can only be tests")
        detector, cuts = _detector_of(folders, settings.detector), cuts_of(folders, settings)
        gathered = Gathered.of(cuts, settings)
        exposure = Exposure.of((own.stretches for own in gathered.exposures.values()), settings.max_gap_s)
        events = joined(gathered.pieces, settings.coincidence_ns)
        events = flagged(on_sky(named(events, detector.site), detector.site), detector.geometry, exposure)
        live = pd.Series(exposure.n_live_clusters(stamps(events)), dtype="Int64").where(is_date(stamps(events)))
        events = events.assign(n_live_clusters=live, **dict.fromkeys(RATES, np.nan))

        notices = list(about_input(folders, len(cuts), gathered.n_copies))
        for place, cut in enumerate(cuts):
            own = (events["model"] == cut.name).to_numpy(bool)
            doubt = doubt_of(cut, gathered.exposures[cut.name], int((own & ~is_flagged(events)).sum()))
            if doubt:
                notices.append(doubt.text)
            if doubt and doubt.withholds:
                cuts[place] = replace(cut, performance=None)
            else:
                notices += about_model(cut)
                events.loc[own, RATES] = rates_at(events["nu_logit"][own].to_numpy(), cut.performance, cut.threshold)
        notices += about_candidates(events, folders, detector)

        others = [name for name in events.columns if name not in (*FIRST_COLUMNS, *WORKING_COLUMNS)]
        return cls(
            candidates=events[[*FIRST_COLUMNS, *others]],
            shards=[gathered.shards[number] for number in events["shard"]],
            cuts=cuts,
            exposures=gathered.exposures,
            exposure=exposure,
            detector=detector,
            spot=densest_spot(events[~events["same_place"].fillna(False)], settings.spot_radius),
            notices=list(dict.fromkeys(notices)),
        )

    @property
    def folders(self) -> list[Folder]:
        return [folder for cut in self.cuts for folder in cut.folders]

    @property
    def is_simulated(self) -> bool:
        return any(folder.is_simulated for folder in self.folders)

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


def _detector_of(folders: Sequence[Folder], name: str | None) -> Detector:
    """Clusters of one telescope may have files of their own, but they share its name and site."""
    detector = with_shipped_site(Detector.named(name)) if name else folders[0].detector
    for folder in folders:
        if folder.detector.name != detector.name:
            raise UserError(f"{folder.path}: is of the detector {folder.detector.name}, not of {detector.name}")
        if not name and folder.detector.site != detector.site:
            raise UserError(f"{folders[0].path} and {folder.path} give different sites; choose one with detector=")
    return detector
