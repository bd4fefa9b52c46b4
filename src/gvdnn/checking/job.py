"""`gvdnn.check`: what files hold, and whether to trust them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gvdnn.checking.figures import figures
from gvdnn.core.console import progress, say, show_table
from gvdnn.core.errors import collecting_failures, raise_for
from gvdnn.core.output import write_json
from gvdnn.events.health import Finding, Monitor
from gvdnn.events.plausibility import faults_of
from gvdnn.events.quality import QUALITY_CUTS, is_reconstructed, quality_flow
from gvdnn.events.table import Array, Events
from gvdnn.io.part import Part
from gvdnn.io.reading import SUFFIXES, Reader, Reading
from gvdnn.io.sources import expand
from gvdnn.reports.page import Headline, Page, Section, Table, provenance_of

SHOWN = 30  # rows of a table on the screen
CONTENTS = {"signal": "hit truth", "t_res": "t_res", "zenith": "primary", "run": "header", "time_ns": "time stamps"}
CONTENTS |= {"reco_hits": "reconstruction", "scan_fit": "scan-fit mask", "channel": "channels"}


class Checking(Reading):
    input: str | list[str]


@dataclass
class Contents:
    source: str
    simulated: bool
    n_events: int = 0
    n_hits: int = 0
    holds: list[str] = field(default_factory=list)


class Survey:
    def __init__(self, reader: Reader) -> None:
        self.reader, self.monitor = reader, Monitor(reader.detector)
        self.contents: list[Contents] = []
        self.faults: dict[tuple[str, str], Finding] = {}
        self.unreadable: list[str] = []
        self.quality: Array = np.zeros(1 + len(QUALITY_CUTS), np.int64)

    def add(self, events: Events) -> None:
        contents = self.contents[-1]
        contents.n_events += len(events)
        contents.n_hits += len(events.hits.t)
        contents.holds = [label for name, label in CONTENTS.items() if name in events.hits or name in events.rows]
        self.monitor.add(events)
        for column, fault in faults_of(events, self.reader.footprint):
            self.faults.setdefault((contents.source, column), Finding("alarm", contents.source, "units", fault, []))
        if is_reconstructed(events.rows):
            self.quality += [len(events), *quality_flow(events.rows).sum(axis=1)]

    def start(self, part: Part) -> None:
        self.contents.append(Contents(part.name, part.simulated))


def check_files(config: dict[str, Any], output: Path) -> None:
    checking = Checking.parse(config)
    survey = Survey(reader := checking.reader())
    sources = expand(checking.input, SUFFIXES)
    with progress("checking") as bar:
        for number, source in enumerate(sources, 1):
            bar.set_postfix_str(f"file {number} of {len(sources)}", refresh=False)
            with collecting_failures(survey.unreadable):
                for part in reader.parts_of(source):
                    survey.start(part)
                    with collecting_failures(survey.unreadable):
                        for events in reader.chunks(part, strict=False):
                            survey.add(events)
                            bar.update(len(events))
    if not survey.unreadable or survey.monitor.runs:
        _report(survey, checking, output)
    raise_for(survey.unreadable)


def _report(survey: Survey, checking: Checking, output: Path) -> None:
    runs, findings = list(survey.monitor.runs.values()), [*survey.faults.values(), *survey.monitor.findings()]
    findings += [Finding("alarm", "", "unreadable", message, []) for message in survey.unreadable]
    findings.sort(key=lambda finding: finding.level)
    alarms = [finding for finding in findings if finding.level == "alarm"]
    flow = (
        dict(zip(("reconstructed", *QUALITY_CUTS), survey.quality.tolist(), strict=True)) if survey.quality[0] else {}
    )
    run_rows = [
        {
            "run": run.name,
            "events": run.n_events,
            "empty": int(run.hit_counts[0]),
            "rate_hz": run.rate and round(run.rate, 2),
            "median_hits": run.median_hits,
            "live_channels": len(run.occupancy) or None,
            "dropped_hits": run.n_dropped,
            "capped_charges": run.n_capped,
        }
        for run in runs
    ]
    content = {"sources": list(map(vars, survey.contents)), "runs": run_rows, "quality_cuts": flow}
    content |= {"findings": [finding._asdict() for finding in findings], "exclude": checking.exclude.model_dump()}
    write_json(output / "check.json", content)

    held = [(c.source, f"{c.n_events:,}", f"{c.n_hits:,}", ", ".join(c.holds) or "hits only") for c in survey.contents]
    tables = [
        Table("Findings", ("", "where", "what"), [(f.level, f.run, f.text) for f in findings]),
        Table("Sources", ("source", "events", "hits", "holds"), held),
        Table(
            "Runs",
            [name.replace("_hz", ", Hz").replace("_", " ") for row in run_rows[:1] for name in row],
            [["" if value is None else value for value in row.values()] for row in run_rows],
        ),
        Table("The ten quality cuts", ("after", "events"), list(flow.items())),
    ]
    tables = [table for table in tables if table.rows]
    verdict = f"{len(alarms)} alarm{'s' * (len(alarms) > 1)}" if alarms else "No alarm"
    n_events = sum(contents.n_events for contents in survey.contents)
    Page(
        "Check of input files",
        [Section("Files and findings", tables), Section("Runs", list(figures(runs, alarms)))],
        [
            Headline(
                "Can these files be trusted?",
                verdict,
                f"{alarms[0].run}: {alarms[0].text}".lstrip(": ") if alarms else "by the checks below",
            ),
            Headline("What do they hold?", f"{n_events:,} events", f"sources: {len(held):,}; runs: {len(runs):,}"),
        ],
        ["These events are simulated by gvdnn."] * any(contents.simulated for contents in survey.contents),
        provenance_of(output),
    ).write(output / "check.html")
    for table in reversed(tables):
        more = f" (the first {SHOWN} of {len(table.rows):,})" if len(table.rows) > SHOWN else ""
        show_table(table.caption + more, table.header, table.rows[:SHOWN])
    say(f"{verdict}. The plots are in {output / 'check.html'}")
