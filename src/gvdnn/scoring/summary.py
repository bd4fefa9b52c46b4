"""What a scoring run found: the cut flow, the candidates, and how many of them to distrust."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gvdnn.core.console import say, show_table
from gvdnn.core.output import write_json
from gvdnn.events.exclusions import Exclusions
from gvdnn.events.health import Finding
from gvdnn.pipeline.cascade import MAX_HITS, Pipeline
from gvdnn.scoring.exports import CANDIDATE_COLUMNS, CANDIDATES_FILE, SCORE_COLUMNS, write_candidates
from gvdnn.scoring.ledger import SUMMARY
from gvdnn.scoring.tasks import Receipt, Task

SHOWN = 20  # rows of a list on the screen
LISTED = 10_000  # rows of a list in a file; the shards have them all
WHERE = ["source", "entry", "cluster"]


@dataclass
class Account:
    """The tasks' receipts, added up."""

    exclude: Exclusions
    parts: set[str] = field(default_factory=set)
    shards: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    alarms: dict[tuple[object, ...], Finding] = field(default_factory=dict)
    simulated_input: bool = False
    n_reused: int = 0

    def add(self, task: Task, receipt: Receipt) -> None:
        """Says each alarm as soon as it is known, and once."""
        self.shards += receipt.shards
        self.failures += receipt.failures
        self.simulated_input |= task.part.simulated
        for finding in receipt.findings:
            if finding.level == "alarm" and (key := (finding.run, finding.kind, *finding.channels)) not in self.alarms:
                self.alarms[key] = finding
                say(f"alarm: {finding.run}: {finding.text}")


class Tally:
    """Counted from the shards themselves, so that it holds for what a reader of the folder gets."""

    def __init__(self, shards: Sequence[Path]) -> None:
        self.statuses: Counter[str] = Counter()
        self.repairs: Counter[str] = Counter()
        self.too_long: list[dict[str, Any]] = []
        best = []
        for shard in shards:
            table = pq.read_table(shard, columns=[*CANDIDATE_COLUMNS, "status", "n_hits", "n_dropped", "n_capped"])
            self.statuses.update({c["values"]: c["counts"] for c in table["status"].value_counts().to_pylist()})
            self.repairs.update({name: pc.sum(table[name], min_count=0).as_py() for name in ("n_dropped", "n_capped")})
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

    def false_candidates(self, pipeline: Pipeline) -> dict[str, Any] | None:
        """If every scored event were an air shower like the model's test ones. Where none of them passed, a limit."""
        if not (last := pipeline.stages.get("nu_selection")):
            return None
        rate = last.card.metrics["eas_passing_of_triggers"]
        scored = self.statuses.total() - sum(self.statuses[name] for name in ("excluded", "empty", "too_many_hits"))
        expected = {"expected": scored * rate["value"] if rate["value"] else None, "at_most": scored * rate["high"]}
        return expected | {"test_eas_passed": rate["passed"], "test_eas": rate["total"]}


def summarise(shards: Sequence[Path], account: Account, pipeline: Pipeline, output: Path) -> None:
    tally = Tally(shards)
    flow, false = tally.cut_flow(pipeline), tally.false_candidates(pipeline)
    simulated_model = any(stage.card.trained_on.simulated for stage in pipeline.stages.values())
    summary = {
        "complete": not account.failures,
        "failures": account.failures,
        "model": {name: stage.card.weights_sha256 for name, stage in pipeline.stages.items()},
        "model_trained_on_simulated_events": simulated_model,
        "input_is_simulated": account.simulated_input,
        "exclude": account.exclude.model_dump(),
        "alarms": [finding._asdict() for finding in account.alarms.values()],
        "cut_flow": flow,
        "statuses": tally.statuses,
        **tally.repairs,
        "false_candidates": false,
        "too_many_hits": tally.too_long,
    }
    write_json(output / SUMMARY, summary)
    write_candidates(tally.best, output / CANDIDATES_FILE)

    rows = [(cut, f"{left:,}", f"{left / max(flow['read'], 1):.3%}") for cut, left in flow.items()]
    show_table(f"Cut flow{' of simulated events' * account.simulated_input}", ("after", "events", "share"), rows)
    _show_rows(f"Not scored, for their size: {tally.statuses['too_many_hits']:,}", tally.too_long[:SHOWN])
    best = tally.best[:SHOWN].select([*WHERE, *SCORE_COLUMNS]).to_pylist()
    _show_rows(f"The best {len(best)} of {tally.statuses['candidate']:,} candidates", best)
    if any(tally.repairs.values()):
        say(
            f"{tally.repairs['n_dropped']:,} masked or impossible hits were dropped, and "
            f"{tally.repairs['n_capped']:,} impossible charges were capped."
        )
    if false:
        about = f"about {false['expected']:,.2f} and " if false["expected"] else ""
        say(
            f"{tally.statuses['candidate']:,} candidates. Were every event an air shower, {about}at most "
            f"{false['at_most']:,.2f} (95% limit) false ones would be expected: "
            f"{false['test_eas_passed']:,} of the model's {false['test_eas']:,} test EAS passed."
        )
        if not (threshold := pipeline.stages["nu_selection"].card.threshold).reaches_target:
            say(f"The last threshold falls short of its target: {threshold.how}.")
    else:
        say("The model has no nu_selection stage, so it names no candidates.")
    if simulated_model:
        say("The model was trained on events simulated by gvdnn, not on a collaboration's Monte Carlo.")
    if account.alarms:
        say(f"Alarms: {len(account.alarms)}. `gvdnn check` shows more, and exclude.* leaves out channels or runs.")
    say(f"The predictions are in {output}{', and lack the input named below.' if account.failures else ''}")


def _show_rows(title: str, rows: list[dict[str, Any]]) -> None:
    def text(value: object) -> str:
        return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)

    if rows:
        show_table(title, list(rows[0]), [list(map(text, row.values())) for row in rows])
