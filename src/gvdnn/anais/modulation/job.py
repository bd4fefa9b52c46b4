"""`gvdnn modulation`."""

from dataclasses import asdict
from pathlib import Path

from gvdnn.anais.modulation.counting import count_events
from gvdnn.anais.modulation.rates import Rates
from gvdnn.anais.modulation.report import page_of, results_table
from gvdnn.anais.modulation.result import analyse
from gvdnn.anais.modulation.settings import Modulation
from gvdnn.core.config import Config, refuse_unused
from gvdnn.core.console import say
from gvdnn.core.errors import UserError
from gvdnn.core.output import write_json
from gvdnn.reports.notices import simulated_notice
from gvdnn.reports.page import provenance_of

PREDICTION_KEYS = ("live_times", "hits", "mass", "bin_days", "allow_fixed_gain")


def fit_modulation(settings: Modulation, config: Config, output: Path) -> None:
    names = [settings.input] if isinstance(settings.input, str) else settings.input
    paths = [Path(name).expanduser() for name in names]
    if missing := [path for path in paths if not path.exists()]:
        raise UserError(f"{missing[0]}: no such file or folder")
    if paths and all(path.is_dir() for path in paths):
        rates, year, simulated, notices = count_events(paths, settings)
    elif len(paths) == 1:
        refuse_unused(config, "modulation", PREDICTION_KEYS, "with a table of rates")
        rates, year, simulated, notices = Rates.read(paths[0]), None, False, []
    else:
        raise UserError("input must be one table of rates, or folders of predictions")
    if simulated:
        notices.insert(0, simulated_notice(["the events, or those that the model was trained on"]))

    analysis = analyse(rates, settings)
    if not settings.blind:
        rates.as_table().to_csv(output / "rates.csv", index=False)
    facts = {"energy": settings.energy, "hits": settings.hits, "year": year, "simulated": simulated}
    page = page_of(rates, analysis, settings, year, notices, provenance_of(output) | {"input": names}, simulated)
    page.write(output / "report.html", pdfs=output / "figures")
    write_json(output / "modulation.json", asdict(analysis.result) | facts | {"notices": page.notices})
    results_table(analysis.result, settings).show()
    say("\n".join([*page.notices, f"Report: {output / 'report.html'}"]))
