"""`gvdnn check` on ANAIS-112 files: what they hold, how stable the modules are, and whether a model fits them."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gvdnn.anais.inputs.exclusions import Exclusions
from gvdnn.anais.inputs.reading import Reader, Records
from gvdnn.anais.inputs.settings import VETOES
from gvdnn.anais.inputs.units import check_energy
from gvdnn.anais.selection.card import Overrides
from gvdnn.anais.selection.model import Model
from gvdnn.anais.status import Status, count_statuses
from gvdnn.anais.times import date_of, is_date
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.waveforms.gains import Gains, Periods, daily_sums, joined
from gvdnn.anais.waveforms.stability import stability_blocks
from gvdnn.core.config import Config, refuse_unused
from gvdnn.core.console import progress, say
from gvdnn.core.errors import FileError, collecting_failures, naming_file, raise_for
from gvdnn.core.output import write_json
from gvdnn.core.settings import Settings
from gvdnn.events.table import Array, Columns
from gvdnn.reports.notices import simulated_notice
from gvdnn.reports.page import Page, Section, Table, provenance_of


class Checking(Settings):
    input: str | list[str]
    model: Path | None
    allow_unfamiliar: bool
    exclude: Exclusions
    anais: Overrides


@dataclass
class FileSurvey:
    source: str
    statuses: Counter[str] = field(default_factory=Counter)
    modules: Counter[int] = field(default_factory=Counter)  # events by module
    first_time: float | None = None  # s since 1970
    last_time: float | None = None
    lacks: list[str] = field(default_factory=list)  # of the columns that the cuts need

    def add(self, events: Columns) -> None:
        self.statuses.update(count_statuses(events.status))
        modules, counts = np.unique(events.get("detector", np.empty(0, int)), return_counts=True)
        self.modules.update({int(module): int(n) for module, n in zip(modules, counts, strict=True) if module >= 0})
        self.lacks = [name for name in ("detector", *VETOES) if name not in events]
        if "time" in events and len(dates := events.time[is_date(events.time)]):
            self.first_time = float(dates.min(initial=self.first_time or np.inf))
            self.last_time = float(dates.max(initial=self.last_time or 0))


@dataclass
class Survey:
    reader: Reader
    model: Model | None
    files: list[FileSurvey] = field(default_factory=list)
    sums: list[Array] = field(default_factory=list)
    alarms: list[str] = field(default_factory=list)
    matched: set[str] = field(default_factory=set)
    starts: dict[int, str] = field(default_factory=dict)  # each file, by a hash of its first events

    def add(self, part: Records) -> int:
        """Read one file, and return the number of its events."""
        file, sums = FileSurvey(part.name), []
        for number, events in enumerate(self.reader.events(part, matched=self.matched)):
            if number == 0:
                self._look_at_start(events, part.name)
            file.add(events)
            if events.keys() >= {"area0", "detector"}:
                sums.append(daily_sums(events))
        self.files.append(file)
        self.sums.append(joined(sums))
        return file.statuses.total()

    def _look_at_start(self, events: Columns, name: str) -> None:
        try:
            with naming_file(name):
                if self.model:
                    self.model.check(events, allow_unfamiliar=False)
                else:
                    check_energy(events)
        except FileError as error:
            self.alarms.append(str(error))
        first = events.only("status", "P1", "mu_p").take(np.flatnonzero(events.status == Status.OK)[:10])
        if len(first.status) and (other := self.starts.setdefault(hash((*first.P1, *first.mu_p)), name)) != name:
            self.alarms.append(f"{name}: starts with the same events as {other}")


def check(config: Config, output: Path) -> None:
    settings = Checking.parse({key: config[key] for key in Checking.model_fields})
    refuse_unused(config, "check", ["detector"], "with ANAIS-112 files")
    if settings.model:
        model = Model.load(settings.model)
        model = replace(model, card=settings.anais.applied(model.card))
        reader, periods = Reader(model.card.input, model.card.pulses, settings.exclude), model.card.periods
    else:
        refuse_unused(
            config, "check", ["anais.light_yield", "anais.photoelectron", "anais.muon_veto"], "without model="
        )
        model, stage = None, Stage.default()
        reader = Reader(settings.anais.input_from(stage.input), stage.pulses, settings.exclude)
        periods = settings.anais.periods_from(stage.periods)
    reader, listing = reader.open(settings.input)
    listing.announce()
    survey, failures, parts = Survey(reader, model), list(listing.failures), dict[str, Records]()
    with progress("checking") as bar:
        for source in listing.sources:
            with collecting_failures(failures):
                part = reader.part(source)
                if parts.setdefault(part.identity, part) is part:
                    bar.update(survey.add(part))
    if not survey.files:
        raise_for(failures)

    notices = [*failures, *survey.alarms, *_gaps_in_columns(survey.files)]
    if simulated := any(part.simulated for part in parts.values()):
        notices.insert(0, simulated_notice(["the input"]))
    table = _files_table(survey.files)
    sections = [Section("Files", [table, _modules_table(survey.files)]), *_stability(survey, periods, output)]
    page = Page("Check of ANAIS-112 files", sections, (), notices, provenance_of(output), simulated=simulated)
    page.write(output / "check.html")
    found = {"files": [vars(file) for file in survey.files], "failures": failures, "alarms": survey.alarms}
    write_json(output / "check.json", found | {"passed_over": listing.passed_over})
    replace(table, rows=table.rows[:20]).show()
    say("\n".join([*notices, f"Report: {output / 'check.html'}"]))
    raise_for(failures or settings.exclude.unmatched(survey.matched))
    if not settings.allow_unfamiliar:
        raise_for(survey.alarms)


def _gaps_in_columns(files: list[FileSurvey]) -> list[str]:
    lacking = Counter(name for file in files for name in file.lacks)
    notices = [f"{count:,} of {len(files):,} files have no column {name}." for name, count in lacking.items()]
    if undated := sum(file.first_time is None for file in files):
        notices.append(
            f"{undated:,} of {len(files):,} files have no column time in s since 1970, which the calibration by period "
            "and gvdnn modulation need."
        )
    return notices


def _files_table(files: list[FileSurvey]) -> Table:
    statuses = list(dict.fromkeys(status for file in files for status in file.statuses))
    rows = [
        [
            file.source,
            *(date_of(time) if time else "" for time in (file.first_time, file.last_time)),
            f"{file.statuses.total():,}",
            *(f"{file.statuses[status]:,}" for status in statuses),
        ]
        for file in files
    ]
    header = ["file", "first event, UTC", "last event", "events", *statuses]
    return Table("The events of each file, by status.", header, rows, folded=len(rows) > 20)


def _modules_table(files: list[FileSurvey]) -> Table:
    modules = sum((file.modules for file in files), Counter[int]())
    rows = [
        [module, f"{modules[module]:,}", sum(module in file.modules for file in files)] for module in sorted(modules)
    ]
    return Table("The events of each module.", ["module", "events", "files"], rows)


def _stability(survey: Survey, periods: Periods, output: Path) -> list[Section]:
    if not len(sums := joined(survey.sums)):
        return []
    gains = Gains.measure(sums, periods, fallback=(np.nan, np.nan))
    gains.as_table().to_csv(output / "gains.csv", index=False)
    return [Section("Stability", [gains.describe(), *stability_blocks(gains)])]
