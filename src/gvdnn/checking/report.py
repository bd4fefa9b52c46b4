"""The result of a check, as check.json, as check.html and on the screen."""

import re
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Self

from gvdnn.checking.figures import figures
from gvdnn.checking.survey import Contents
from gvdnn.core.console import say, show_table
from gvdnn.core.output import write_json
from gvdnn.events.exclusions import RUN, Exclusions
from gvdnn.events.health import Finding, Run, as_ranges
from gvdnn.reports.notices import simulated_notice
from gvdnn.reports.page import Headline, Page, Section, Table, provenance_of

SHOWN = 30  # rows of a table on the screen
RUN_HEADER = ("run", "events", "empty", "rate, Hz", "median hits", "live channels", "dropped hits", "capped charges")
TERMS = {
    "Alarm": "a fault that makes a model's scores untrustworthy.",
    "Notice": "something that is usual, and worth knowing.",
    "Source": "a file, or one tree or group within it.",
    "Run": "the events of one season, cluster and run number. Without that header, each source counts as a run.",
}


@dataclass(frozen=True)
class RunSummary:
    run: str
    events: int
    empty: int
    rate_hz: float | None
    median_hits: int
    live_channels: int | None
    dropped_hits: int
    capped_charges: int

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(
            run=run.name,
            events=run.n_events,
            empty=int(run.hit_counts[0]),
            rate_hz=round(run.rate, 2) if run.rate else None,
            median_hits=run.median_hits,
            live_channels=len(run.occupancy) or None,
            dropped_hits=run.n_dropped,
            capped_charges=run.n_capped,
        )


@dataclass(frozen=True)
class Report:
    sources: Sequence[Contents]
    runs: Sequence[Run]
    quality_cuts: dict[str, int]
    findings: Sequence[Finding]
    exclude: Exclusions
    passed_over: list[str]
    compared_with: str  # whose conventions the events were held against

    @property
    def alarms(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "alarm"]

    @property
    def verdict(self) -> str:
        return {0: "No alarm", 1: "1 alarm"}.get(len(self.alarms), f"{len(self.alarms):,} alarms")

    @property
    def channels_to_exclude(self) -> list[str]:
        """The channels that are excluded already and those that an alarm names, as `exclude.channels` takes them."""
        named = [
            f"{alarm.run}:{channels}" if _is_run_name(alarm.run) else channels
            for alarm in self.alarms
            for channels in as_ranges(alarm.channels)
        ]
        return list(dict.fromkeys([*map(str, self.exclude.channels), *named])) if named else []

    def write(self, output: Path) -> None:
        content = {
            "sources": [asdict(contents) for contents in self.sources],
            "runs": [asdict(RunSummary.of(run)) for run in self.runs],
            "quality_cuts": self.quality_cuts,
            "findings": [finding._asdict() for finding in self.findings],
            "exclude": self.exclude.model_dump(),
            "channels_to_exclude": self.channels_to_exclude,
            "passed_over": self.passed_over,
            "compared_with": self.compared_with,
        }
        write_json(output / "check.json", content)
        sections = [
            Section("Files and findings", [*self._remarks(), *self._tables()]),
            Section("Runs", list(figures(self.runs, self.alarms))),
        ]
        notices = [simulated_notice(["the input"])] if any(source.simulated for source in self.sources) else []
        page = Page("Check of input files", sections, self._headlines(), notices, provenance_of(output), TERMS)
        page.write(output / "check.html")

    def show(self, output: Path) -> None:
        for table in reversed(self._tables()):
            more = f" (the first {SHOWN} of {len(table.rows):,})" if len(table.rows) > SHOWN else ""
            show_table(table.caption + more, table.header, table.rows[:SHOWN])
        for remark in self._remarks():
            say(remark)
        say(f"{self.verdict}. The plots are in {output / 'check.html'}")

    def _headlines(self) -> list[Headline]:
        detail = "No run has a hot channel or false early hits, and the units and conventions are as expected."
        if alarms := self.alarms:
            detail = f"{alarms[0].run}: {alarms[0].text}" if alarms[0].run else alarms[0].text
        n_events = sum(source.n_events for source in self.sources)
        counts = f"Sources: {len(self.sources):,}. Runs: {len(self.runs):,}."
        return [
            Headline("Can these files be trusted?", self.verdict, detail),
            Headline("What do they hold?", f"{n_events:,} events", counts),
        ]

    def _remarks(self) -> list[str]:
        remarks = [f"Units and conventions were compared with {self.compared_with}."]
        if channels := self.channels_to_exclude:
            remarks.append(f"To leave out the channels that the alarms name: 'exclude.channels=[{','.join(channels)}]'")
        return remarks

    def _tables(self) -> list[Table]:
        sources = [
            (source.source, f"{source.n_events:,}", f"{source.n_hits:,}", ", ".join(source.holds) or "hits only")
            for source in self.sources
        ]
        runs = [["" if value is None else value for value in astuple(RunSummary.of(run))] for run in self.runs]
        tables = [
            Table(
                "What the check has found",
                ("level", "where", "what"),
                [(found.level, found.run, found.text) for found in self.findings],
            ),
            Table("What each source holds", ("source", "events", "hits", "holds"), sources),
            Table("The events, rate and channels of each run", RUN_HEADER, runs),
            Table(
                "The events left after each of the ten quality cuts",
                ("after", "events"),
                list(self.quality_cuts.items()),
            ),
            Table(
                "The files that were passed over, since they hold no events",
                ("file",),
                [(name,) for name in self.passed_over],
            ),
        ]
        return [table for table in tables if table.rows]


def _is_run_name(name: str) -> bool:
    """Tell whether an exclusion can name this run. Events without a header are listed under their source."""
    return re.fullmatch(RUN, name) is not None
