"""What scoring Baikal-GVD's events found: the cut flow, the candidates, and how many of them to distrust."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import pdtrc

from gvdnn.core.console import say, show_table
from gvdnn.events.exclusions import Exclusions
from gvdnn.events.health import Finding
from gvdnn.events.table import Events
from gvdnn.pipeline.cascade import Pipeline
from gvdnn.pipeline.predictions import SIGNAL_COUNTS, Verdicts
from gvdnn.pipeline.status import Status
from gvdnn.scoring.candidates import CANDIDATES_FILE, write_candidates
from gvdnn.scoring.false_candidates import FalseCandidates
from gvdnn.scoring.repeats import find_repeats
from gvdnn.scoring.scorer import Notes, Scored
from gvdnn.scoring.totals import Totals, Unseen
from gvdnn.statistics.cut_flow import counted_flow

SHOWN = 20  # rows of a list on the screen
NOT_PRINTED = ("n_signal_strings", "eas_logit", "ellipse_major", "ellipse_minor", "ellipse_angle", "log10_energy_error")
LISTED = 10_000  # rows of a list in a file; the shards have them all
WHERE = ["source", "entry", "cluster"]
MOST_NEUTRINOS = 1e-4  # of a telescope's triggers; the simulator's pseudo-data has a tenth of that
CHANCE = 1e-6  # the candidates contradict the false-candidate figure if chance gives so many less often than this

Row = dict[str, Any]


@dataclass
class TaskNotes:
    """What a task finds beside its rows. Release 0.1.0 kept only the findings."""

    findings: list[Finding] = field(default_factory=list)
    part: str = ""
    simulated: bool = False
    seed: int | None = None  # of the simulator
    device: str | None = None
    unfamiliar: bool = False  # its events are unlike the training events, and the user insisted
    matched: list[str] | None = None  # the exclusions that applied to its events
    sample: list[int] = field(default_factory=list)  # for `find_repeats`
    scored: Row | None = None  # the `Totals` of its scored events, without weights
    unseen: Row | None = None  # its `Unseen`, if it is Monte Carlo

    @classmethod
    def of(cls, notes: Notes) -> Self:
        known = {item.name: notes[item.name] for item in fields(cls) if item.name in notes}
        return replace(cls(**known), findings=[Finding(*finding) for finding in notes["findings"]])

    def alarms(self) -> dict[Hashable, Finding]:
        """Return the alarms by what they are about, which several tasks of one run may find alike."""
        return {(found.run, found.kind, *found.channels): found for found in self.findings if found.level == "alarm"}


@dataclass(frozen=True)
class MonteCarlo:
    """What `gvdnn threshold` needs besides the rows, to use these predictions in place of their events."""

    unseen: Row
    seeds: list[int]  # of the simulator, if it made all of the input

    @classmethod
    def of(cls, notes: list[TaskNotes]) -> Self | None:
        if not all(task.unseen for task in notes):
            return None
        seeds = sorted({task.seed for task in notes if task.seed is not None})
        unseen = Unseen.joined(Unseen.parse(task.unseen) for task in notes)
        return cls(unseen.model_dump(), seeds if all(task.seed is not None for task in notes) else [])


@dataclass(frozen=True)
class Summary:
    model: dict[str, str]  # the hash of each stage's weights
    model_trained_on_simulated_events: bool
    input_is_simulated: bool
    devices: list[str]
    exclude: dict[str, list[int | str]]
    alarms: list[Row]
    cut_flow: dict[str, int]  # the events left after each cut
    statuses: dict[str, int]
    n_dropped: int
    n_capped: int
    false_candidates: FalseCandidates | None  # where it is None, a notice says why
    too_many_hits: list[Row]
    outside_detector: list[Row]
    best_candidates: list[Row]
    unfamiliar: list[str]  # the parts that are unlike the training events
    repeated: list[tuple[str, str]]  # the pairs of parts that share events
    notices: list[str]
    monte_carlo: MonteCarlo | None


class Counts:
    """Counted from the shards themselves, so that they hold for what a reader of the folder gets."""

    def __init__(self, scored: Scored, pipeline: Pipeline) -> None:
        self.score_columns = list(dict.fromkeys([*SIGNAL_COUNTS, *Verdicts.blank(Events.none(), pipeline.stages).rows]))
        columns = [*WHERE, "event_id", "run", "time_ns", *self.score_columns]
        ranking = pipeline.last_selection.kind.outputs[0] if pipeline.last_selection else "nu_logit"
        self.statuses: Counter[str] = Counter()
        self.n_dropped = self.n_capped = 0
        self.unscored: dict[Status, list[Row]] = {Status.too_many_hits: [], Status.outside_detector: []}
        self.best = scored.schema.empty_table().select(columns)
        for table in scored.tables([*columns, "status", "n_hits", "n_dropped", "n_capped"]):
            self.statuses.update({c["values"]: c["counts"] for c in table["status"].value_counts().to_pylist()})
            self.n_dropped += pc.sum(table["n_dropped"], min_count=0).as_py()
            self.n_capped += pc.sum(table["n_capped"], min_count=0).as_py()
            for status, rows in self.unscored.items():
                rows += _with_status(table, status).select([*WHERE, "n_hits"])[: LISTED - len(rows)].to_pylist()
            candidates = pa.concat_tables([self.best, _with_status(table, Status.candidate).select(columns)])
            self.best = candidates.sort_by([(ranking, "descending")])[:LISTED]

    @property
    def n_scored(self) -> int:
        return sum(count for name, count in self.statuses.items() if Status[name] > Status.too_many_hits)

    def cut_flow(self, cuts: dict[Status, str]) -> dict[str, int]:
        rare = (Status.excluded, Status.outside_detector)  # these are listed only if they stop an event
        cuts = {status: cut for status, cut in cuts.items() if self.statuses[status.name] or status not in rare}
        flow = counted_flow(cuts, {Status[name]: count for name, count in self.statuses.items()})
        return {"read": self.statuses.total()} | {cut: left.passed for cut, left in flow.items()}


def _with_status(table: pa.Table, status: Status) -> pa.Table:
    return table.filter(pc.equal(table["status"], status.name))


def summarise(scored: Scored, pipeline: Pipeline, exclusions: Exclusions, small_files_are_unfamiliar: bool) -> Summary:
    """Write the table of candidates, and return the summary."""
    counts, notes = Counts(scored, pipeline), [TaskNotes.of(notes) for notes in scored.notes]
    write_candidates(counts.best, scored.output / CANDIDATES_FILE)
    alarms = {key: finding for task in notes for key, finding in task.alarms().items()}
    unfamiliar = list(dict.fromkeys(task.part for task in notes if task.unfamiliar))
    if small_files_are_unfamiliar:
        unfamiliar.append("the small files at the input's start")
    repeated = find_repeats((task.part, task.sample) for task in notes)

    counted = [Totals.parse(task.scored) for task in notes if task.scored]
    totals = Totals.joined(counted) if len(counted) == len(notes) else None
    false = FalseCandidates.among(counts.n_scored, totals, pipeline)
    doubts = _doubts(counts, false, unfamiliar, repeated)
    if doubts and false:
        doubts.append("No number of false candidates is therefore given.")
    notices = doubts + pipeline.notices
    card = pipeline.last_selection.card if pipeline.last_selection else None
    if card and card.performance and (shortfall := card.performance.shortfall(card.threshold.logit)):
        notices.append(shortfall)
    if (exclusions.runs or exclusions.channels) and any(task.matched is None for task in notes):
        notices.append("Some rows are from release 0.1.0, which ignored an exclusion that matched nothing.")
    return Summary(
        model={name: stage.card.weights_sha256 for name, stage in pipeline.stages.items()},
        model_trained_on_simulated_events=any(stage.card.trained_on.simulated for stage in pipeline.stages.values()),
        input_is_simulated=any(task.simulated for task in notes) or any(part.simulated for part in scored.parts),
        devices=sorted({task.device for task in notes if task.device}),
        exclude=exclusions.model_dump(),
        alarms=[finding._asdict() for finding in alarms.values()],
        cut_flow=counts.cut_flow(pipeline.cuts),
        statuses=dict(counts.statuses),
        n_dropped=counts.n_dropped,
        n_capped=counts.n_capped,
        false_candidates=None if doubts else false,
        too_many_hits=counts.unscored[Status.too_many_hits],
        outside_detector=counts.unscored[Status.outside_detector],
        best_candidates=counts.best[:SHOWN].select([*WHERE, *counts.score_columns]).to_pylist(),
        unfamiliar=unfamiliar,
        repeated=repeated,
        notices=notices,
        monte_carlo=MonteCarlo.of(notes),
    )


def _doubts(
    counts: Counts, false: FalseCandidates | None, unfamiliar: list[str], repeated: list[tuple[str, str]]
) -> list[str]:
    """Return the reasons why the model's rate of false candidates does not hold for these events."""
    doubts = []
    if unfamiliar:
        doubts.append(f"The events of {_first_of(unfamiliar)} are unlike those that the model was trained on.")
    if repeated:
        places = [f"twice in {first}" if first == again else f"in {first} and in {again}" for first, again in repeated]
        doubts.append(f"The same events are {_first_of(places)}, so the rows are not independent.")
    n_candidates = counts.statuses[Status.candidate.name]
    if false and n_candidates and pdtrc(n_candidates - 1, false.at_most + counts.n_scored * MOST_NEUTRINOS) < CHANCE:
        doubts.append(
            f"{n_candidates:,} candidates in {counts.n_scored:,} events are far more than air showers and the "
            "neutrinos among them can give. Either the input is a sample of neutrinos, or it holds a background "
            "that the model has not learnt."
        )
    return doubts


def _first_of(names: list[str]) -> str:
    return f"{names[0]} (and {len(names) - 1:,} more)" if len(names) > 1 else names[0]


def show(summary: Summary) -> None:
    flow, statuses, best = summary.cut_flow, Counter(summary.statuses), summary.best_candidates
    rows = [(cut, f"{left:,}", f"{left / max(flow['read'], 1):.3%}") for cut, left in flow.items()]
    title = "Cut flow of simulated events" if summary.input_is_simulated else "Cut flow"
    show_table(title, ("after", "events", "fraction"), rows)
    _show_rows(f"Not scored, for their size: {statuses['too_many_hits']:,}", summary.too_many_hits)
    _show_rows(
        f"Not scored, for a hit outside the detector: {statuses['outside_detector']:,}", summary.outside_detector
    )
    shown = [{name: value for name, value in row.items() if name not in NOT_PRINTED} for row in best]
    _show_rows(f"The best {len(best)} of {statuses['candidate']:,} candidates", shown)
    if summary.n_dropped or summary.n_capped:
        say(
            f"{summary.n_dropped:,} masked or impossible hits were dropped, and "
            f"{summary.n_capped:,} impossible charges were capped."
        )
    if summary.false_candidates:
        say(f"{statuses['candidate']:,} candidates. {summary.false_candidates}")
    for notice in summary.notices:
        say(notice)
    if summary.alarms:
        say(
            f"Alarms: {len(summary.alarms)}. Those runs can have more false candidates than the model's test events. "
            "`gvdnn check` shows more, and exclude.* leaves out channels or runs."
        )


def _show_rows(title: str, rows: list[Row]) -> None:
    def text(value: object) -> str:
        return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)

    if rows:
        show_table(title, list(rows[0]), [list(map(text, row.values())) for row in rows[:SHOWN]])
