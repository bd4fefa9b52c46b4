"""What scoring Baikal-GVD's events found: the cut flow, the candidates, and how many of them to distrust."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gvdnn.core.console import say, show_table
from gvdnn.events.exclusions import Exclusions
from gvdnn.events.health import Finding
from gvdnn.pipeline.cascade import MAX_HITS, Pipeline
from gvdnn.scoring.candidates import CANDIDATES_FILE, write_candidates
from gvdnn.scoring.scorer import Scored

SHOWN = 20  # rows of a list on the screen
LISTED = 10_000  # rows of a list in a file; the shards have them all
WHERE = ["source", "entry", "cluster"]
SCORE_COLUMNS = ("n_signal_hits", "n_signal_strings", "eas_logit", "nu_logit")
CANDIDATE_COLUMNS = (*WHERE, "event_id", "run", "time_ns", *SCORE_COLUMNS)

Row = dict[str, Any]


@dataclass(frozen=True)
class FalseCandidates:
    """How many candidates to expect if every scored event were an air shower like the model's test events."""

    expected: float | None  # None if no test event passed
    at_most: float  # the 95% upper limit
    test_eas_passed: int
    test_eas: int


@dataclass(frozen=True)
class Summary:
    model: dict[str, str]  # the hash of each stage's weights
    model_trained_on_simulated_events: bool
    input_is_simulated: bool
    exclude: dict[str, list[int | str]]
    alarms: list[Row]
    cut_flow: dict[str, int]  # the events left after each cut
    statuses: dict[str, int]
    n_dropped: int
    n_capped: int
    false_candidates: FalseCandidates | None
    too_many_hits: list[Row]
    best_candidates: list[Row]
    notices: list[str]


class Counts:
    """Counted from the shards themselves, so that they hold for what a reader of the folder gets."""

    def __init__(self, scored: Scored) -> None:
        self.statuses: Counter[str] = Counter()
        self.n_dropped = self.n_capped = 0
        self.too_long: list[Row] = []
        best = []
        for table in scored.tables([*CANDIDATE_COLUMNS, "status", "n_hits", "n_dropped", "n_capped"]):
            self.statuses.update({c["values"]: c["counts"] for c in table["status"].value_counts().to_pylist()})
            self.n_dropped += pc.sum(table["n_dropped"], min_count=0).as_py()
            self.n_capped += pc.sum(table["n_capped"], min_count=0).as_py()
            too_long = table.filter(pc.field("status") == "too_many_hits").select([*WHERE, "n_hits"])
            self.too_long += too_long[: LISTED - len(self.too_long)].to_pylist()
            best.append(table.filter(pc.field("status") == "candidate").select(CANDIDATE_COLUMNS))
            best = [pa.concat_tables(best).sort_by([("nu_logit", "descending")])[:LISTED]]
        (self.best,) = best

    def cut_flow(self, pipeline: Pipeline) -> dict[str, int]:
        """The events left after each cut."""
        cuts = {"excluded": "excluded runs"} if self.statuses["excluded"] else {}
        cuts |= {"empty": "with hits", "too_many_hits": f"at most {MAX_HITS:,} hits"}
        if "eas_suppression" in pipeline.stages:
            cuts["eas_suppressed"] = "EAS suppression"
        if last := pipeline.stages.get("nu_selection"):
            cuts |= {"too_few_signal_hits": f"{last.card.selection} on filtered hits", "rejected": "neutrino selection"}
        flow = {"read": (left := self.statuses.total())}
        for status, cut in cuts.items():
            flow[cut] = left = left - self.statuses[status]
        return flow

    def false_candidates(self, pipeline: Pipeline) -> FalseCandidates | None:
        if not (last := pipeline.stages.get("nu_selection")):
            return None
        rate = last.card.metrics["eas_passing_of_triggers"]
        scored = self.statuses.total() - sum(self.statuses[name] for name in ("excluded", "empty", "too_many_hits"))
        return FalseCandidates(scored * rate["value"] or None, scored * rate["high"], rate["passed"], rate["total"])


def alarms_of(findings: Iterable[Finding]) -> dict[Hashable, Finding]:
    """Return the alarms by what they are about, which several tasks of one run may find alike."""
    return {(found.run, found.kind, *found.channels): found for found in findings if found.level == "alarm"}


def summarise(scored: Scored, pipeline: Pipeline, exclusions: Exclusions) -> Summary:
    counts = Counts(scored)
    write_candidates(counts.best, scored.output / CANDIDATES_FILE)
    alarms = alarms_of(Finding(*finding) for notes in scored.notes for finding in notes["findings"])
    simulated_model = any(stage.card.trained_on.simulated for stage in pipeline.stages.values())
    notices = []
    if not (last := pipeline.stages.get("nu_selection")):
        notices.append("The model has no nu_selection stage, so it names no candidates.")
    elif not last.card.threshold.reaches_target:
        notices.append(f"The last threshold falls short of its target: {last.card.threshold.how}.")
    if simulated_model:
        notices.append("The model was trained on events simulated by gvdnn, not on a collaboration's Monte Carlo.")
    return Summary(
        model={name: stage.card.weights_sha256 for name, stage in pipeline.stages.items()},
        model_trained_on_simulated_events=simulated_model,
        input_is_simulated=any(notes.get("simulated") for notes in scored.notes),
        exclude=exclusions.model_dump(),
        alarms=[finding._asdict() for finding in alarms.values()],
        cut_flow=counts.cut_flow(pipeline),
        statuses=dict(counts.statuses),
        n_dropped=counts.n_dropped,
        n_capped=counts.n_capped,
        false_candidates=counts.false_candidates(pipeline),
        too_many_hits=counts.too_long,
        best_candidates=counts.best[:SHOWN].select([*WHERE, *SCORE_COLUMNS]).to_pylist(),
        notices=notices,
    )


def show(summary: Summary) -> None:
    flow, statuses, best = summary.cut_flow, Counter(summary.statuses), summary.best_candidates
    rows = [(cut, f"{left:,}", f"{left / max(flow['read'], 1):.3%}") for cut, left in flow.items()]
    title = "Cut flow of simulated events" if summary.input_is_simulated else "Cut flow"
    show_table(title, ("after", "events", "fraction"), rows)
    _show_rows(f"Not scored, for their size: {statuses['too_many_hits']:,}", summary.too_many_hits[:SHOWN])
    _show_rows(f"The best {len(best)} of {statuses['candidate']:,} candidates", best)
    if summary.n_dropped or summary.n_capped:
        say(
            f"{summary.n_dropped:,} masked or impossible hits were dropped, and "
            f"{summary.n_capped:,} impossible charges were capped."
        )
    if false := summary.false_candidates:
        about = f"about {false.expected:,.2f} and " if false.expected else ""
        say(
            f"{statuses['candidate']:,} candidates. Were every event an air shower, {about}at most "
            f"{false.at_most:,.2f} (95% limit) false ones would be expected: "
            f"{false.test_eas_passed:,} of the model's {false.test_eas:,} test EAS passed."
        )
    for notice in summary.notices:
        say(notice)
    if summary.alarms:
        say(f"Alarms: {len(summary.alarms)}. `gvdnn check` shows more, and exclude.* leaves out channels or runs.")


def _show_rows(title: str, rows: list[Row]) -> None:
    def text(value: object) -> str:
        return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)

    if rows:
        show_table(title, list(rows[0]), [list(map(text, row.values())) for row in rows])
