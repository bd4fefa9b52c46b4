"""`gvdnn check`: what files hold, and whether to trust them."""

from pathlib import Path

from gvdnn.checking.report import Report
from gvdnn.checking.settings import Checking
from gvdnn.checking.survey import OTHER_CONVENTIONS, Survey
from gvdnn.core.console import progress
from gvdnn.core.errors import UserError, collecting_failures, raise_for
from gvdnn.events.conventions import Conventions
from gvdnn.events.detector import Detector
from gvdnn.events.health import Finding
from gvdnn.events.table import Events
from gvdnn.io.part import Part, SeenParts
from gvdnn.pipeline.folder import conventions_of, read_cards


def check_files(checking: Checking, output: Path) -> None:
    reader = checking.reader()
    conventions, compared_with = _expected(checking.model, reader.detector)
    listing = reader.find(checking.input)
    failures, parts, seen = list(listing.failures), list[Part](), SeenParts()
    for source in listing.sources:
        with collecting_failures(failures):
            parts += [part for part in reader.parts_of(source) if seen.is_new(part.identity, part.name)]
    if not failures:  # an exclusion may be meant for a file that cannot be read
        reader.refuse_unmatchable(parts)

    survey, matched = Survey(reader.detector, conventions), set[str]()
    with progress("checking") as bar:
        for number, part in enumerate(parts, 1):
            bar.set_postfix_str(f"part {number} of {len(parts)}", refresh=False)
            survey.start(part)
            with collecting_failures(failures):
                for events in reader.chunks(part, strict=False, matched=matched):
                    survey.add(events)
                    bar.update(len(events))
    if not survey.monitor.runs:  # there is nothing else to report
        raise_for(failures)

    findings = [*(Finding("alarm", "", "unreadable", message, []) for message in failures), *survey.findings()]
    runs, cuts = list(survey.monitor.runs.values()), dict(survey.quality_cuts)
    report = Report(survey.sources, runs, cuts, findings, checking.exclude, listing.passed_over, compared_with)
    report.write(output)
    report.show(output)
    raise_for(failures)
    reader.exclusions.refuse_unmatched(matched)
    if not checking.allow_unfamiliar:
        _refuse_other_conventions(findings)


def _expected(model: Path | None, detector: Detector | None) -> tuple[Conventions, str]:
    """Return the conventions to compare with, and whose they are."""
    if model:
        cards = list(read_cards(model).values())
        if detector and detector.name != cards[0].detector.name:
            raise UserError(f"the model is for the detector {cards[0].detector.name}, not {detector.name}")
        return conventions_of(cards), f"the model {model}"
    if detector:
        return Conventions.described_by(detector), f"the description of the detector {detector.name}"
    return Conventions.of(Events.none()), "no detector or model, so only zero charges and repeated hits would show"


def _refuse_other_conventions(findings: list[Finding]) -> None:
    if faults := [finding for finding in findings if finding.kind in OTHER_CONVENTIONS]:
        more = f" (and {len(faults) - 1:,} more in the report)" if len(faults) > 1 else ""
        raise UserError(
            f"{faults[0].run}: {faults[0].text}{more} | With allow_unfamiliar=true, this is an alarm and no error."
        )
