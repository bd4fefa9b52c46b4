"""One pass over the input: what each source holds, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass, field

from gvdnn.events.conventions import Conventions
from gvdnn.events.detector import Detector
from gvdnn.events.health import Finding, Monitor
from gvdnn.events.plausibility import Footprint, faults_of
from gvdnn.events.quality import QUALITY_CUTS, is_reconstructed, quality_flow
from gvdnn.events.small_chunks import SmallChunks
from gvdnn.events.table import Events
from gvdnn.io.part import Part

OTHER_CONVENTIONS = ("units", "conventions")  # the kinds of finding for which `predict` refuses a file
CONTENTS = {  # a column, and what a source holds if it has it
    "signal": "hit truth",
    "t_res": "t_res",
    "zenith": "primary",
    "run": "header",
    "time_ns": "time stamps",
    "reco_hits": "reconstruction",
    "scan_fit": "scan-fit mask",
    "channel": "channels",
}
UNSCORED = {"outside": "have a hit outside the detector", "n_unread": "are too large to read"}  # by their row column


@dataclass
class Contents:
    source: str
    simulated: bool
    n_events: int = 0
    n_hits: int = 0
    holds: list[str] = field(default_factory=list)


class Survey:
    def __init__(self, detector: Detector | None, conventions: Conventions) -> None:
        self.footprint, self.conventions = Footprint.of(detector) if detector else None, conventions
        self.monitor = Monitor(detector)
        self.sources: list[Contents] = []
        self.quality_cuts = Counter[str]()  # the reconstructed events that are left after each cut
        self._faults: dict[str, list[Finding]] = {}  # by source, from the first chunk that has any
        self._unscored: dict[tuple[str, str], tuple[int, int]] = {}  # by source and reason: first entry, and count
        self._small_chunks = SmallChunks(self._judge_together)

    def start(self, part: Part) -> None:
        self.sources.append(Contents(part.name, part.simulated))

    def add(self, events: Events) -> None:
        """Take in a chunk of the part that was started last."""
        contents = self.sources[-1]
        contents.n_events += len(events)
        contents.n_hits += len(events.hits.t)
        contents.holds = [label for name, label in CONTENTS.items() if name in events.hits or name in events.rows]
        self.monitor.add(events)
        if is_reconstructed(events.rows):
            left = quality_flow(events.rows).sum(axis=1).tolist()
            self.quality_cuts.update({"reconstructed": len(events), **dict(zip(QUALITY_CUTS, left, strict=True))})
        for reason, flags in events.rows.only(*UNSCORED).items():
            if len(entries := events.rows.entry[flags > 0]):
                first, count = self._unscored.get((contents.source, reason), (int(entries[0]), 0))
                self._unscored[contents.source, reason] = first, count + len(entries)
        if contents.source not in self._faults:
            self._judge(contents.source, events)

    def findings(self) -> list[Finding]:
        """Return all findings, the alarms first."""
        self._small_chunks.flush()
        findings = [finding for faults in self._faults.values() for finding in faults]
        for (source, reason), (first, count) in self._unscored.items():
            if source not in self._faults:
                text = f"{count:,} of its events {UNSCORED[reason]} and get no score; the first is entry {first}"
                findings.append(Finding("alarm", source, "unscored", text, []))
        return sorted([*findings, *self.monitor.findings()], key=lambda finding: finding.level)

    def _judge(self, source: str, events: Events) -> None:
        faults = [Finding("alarm", source, "units", text, []) for _, text in faults_of(events, self.footprint)]
        if faults := faults or self._mismatches(source, events):
            self._faults[source] = faults
        else:
            self._small_chunks.add(source, events)

    def _judge_together(self, where: str, events: Events) -> None:
        if faults := self._mismatches(where, events):
            self._faults.setdefault(where, faults)

    def _mismatches(self, where: str, events: Events) -> list[Finding]:
        return [Finding("alarm", where, "conventions", text, []) for text in self.conventions.mismatches(events)]
