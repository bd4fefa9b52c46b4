"""`gvdnn candidates`: the catalogue as tables, a page and notices."""

from pathlib import Path

import pyarrow as pa

from gvdnn.catalogue.alerts import notices_of
from gvdnn.catalogue.catalogue import Catalogue
from gvdnn.catalogue.columns import as_utc
from gvdnn.catalogue.flags import is_flagged
from gvdnn.catalogue.report import page_of
from gvdnn.catalogue.settings import Cataloguing, Tense
from gvdnn.catalogue.sheets import sheets_of
from gvdnn.core.console import progress, say
from gvdnn.core.output import write_json
from gvdnn.io.containers.parquet import write_parquet
from gvdnn.reports.results import as_plain
from gvdnn.scoring.candidates import write_for_spreadsheet

ALERTS = "alerts"


def write_catalogue(settings: Cataloguing, output: Path) -> None:
    catalogue = Catalogue.of(settings)
    page = page_of(catalogue, sheets_of(catalogue, settings.sheets), output)  # it may refuse, so it comes first
    events, runs, site = catalogue.candidates, catalogue.runs(), catalogue.detector.site
    write_parquet(pa.Table.from_pandas(events, preserve_index=False), output / "candidates.parquet")
    dated = events.copy()
    dated.insert(1, "time", as_utc(events["time_ns"], site))
    write_for_spreadsheet(dated, output / "candidates.csv")
    write_for_spreadsheet(
        runs.assign(**{end: as_utc(runs[end], site) for end in ("start", "end")}), output / "runs.csv"
    )
    page.write(output / "candidates.html", output / "figures")
    n_alerts = 0 if settings.alerts == "none" else _write_alerts(catalogue, settings.alerts, output / ALERTS)
    summary = {
        "n_candidates": len(events),
        "n_flagged": is_flagged(catalogue.candidates).sum(),
        "n_alerts": n_alerts,
        "cluster_days": catalogue.exposure.cluster_days,
        "thresholds": {cut.name: cut.threshold for cut in catalogue.cuts},
        "densest_spot": catalogue.spot,
        "notices": catalogue.notices,
    }
    write_json(output / "candidates.json", as_plain(summary))
    page.show_first_screen()
    if n_alerts:
        say(f"\n{n_alerts:,} GCN notices, marked as {settings.alerts}, are in {output / ALERTS}. None has been sent.")
    say(f"The catalogue is {output / 'candidates.parquet'}, and its page is {output / 'candidates.html'}")


def _write_alerts(catalogue: Catalogue, tense: Tense, folder: Path) -> int:
    events = catalogue.candidates[catalogue.candidates["ra"].notna() & ~is_flagged(catalogue.candidates)]
    if len(events) and catalogue.detector.site:
        folder.mkdir()
        notices = notices_of(events, catalogue.detector.site, tense)
        with progress("writing notices", len(notices), "notices", leave=False, delay=2) as bar:
            for notice in notices:
                write_json(folder / f"{notice['id']}.json", notice)
                bar.update()
    return len(events)
