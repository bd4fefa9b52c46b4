"""What a scoring run found: the cut flow, the candidates, and how many of them to distrust."""

from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gvdnn.pipeline.cascade import MAX_HITS, Pipeline
from gvdnn.runs.console import say, show_table
from gvdnn.runs.output import write_json

SHOWN = 20  # rows of a list on the screen
WHERE = ("source", "entry", "cluster")


class Tally:
    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.repairs: Counter[str] = Counter()
        self.best: list[dict[str, Any]] = []
        self.too_long: list[dict[str, Any]] = []

    def add(self, table: pa.Table) -> None:
        self.statuses.update({c["values"]: c["counts"] for c in table["status"].value_counts().to_pylist()})
        self.repairs.update({name: pc.sum(table[name], min_count=0).as_py() for name in ("n_dropped", "n_capped")})
        found = table.select([*WHERE, "n_signal_hits", "n_signal_strings", "nu_logit"]).filter(table["candidate"])
        self.best += found.sort_by([("nu_logit", "descending")])[:SHOWN].to_pylist()
        self.best = sorted(self.best, key=lambda row: -row["nu_logit"])[:SHOWN]
        self.too_long += table.select([*WHERE, "n_hits"]).filter(pc.equal(table["status"], "too_many_hits")).to_pylist()

    def cut_flow(self, pipeline: Pipeline) -> dict[str, int]:
        """The events left after each cut."""
        cuts = {"empty": "with hits", "too_many_hits": f"at most {MAX_HITS:,} hits"}
        if "eas_suppression" in pipeline.stages:
            cuts["eas_suppressed"] = "EAS suppression"
        if last := pipeline.stages.get("nu_selection"):
            cuts |= {"too_few_signal_hits": f"{last.card.selection} on filtered hits", "rejected": "neutrino selection"}
        flow = {"read": (left := self.statuses.total())}
        for status, cut in cuts.items():
            flow[cut] = left = left - self.statuses[status]
        return flow

    def false_candidates(self, pipeline: Pipeline) -> dict[str, float] | None:
        """Expected if every scored event were an air shower like the model's test events."""
        if not (last := pipeline.stages.get("nu_selection")):
            return None
        rate = last.card.metrics["eas_passing_of_triggers"]
        scored = self.statuses.total() - self.statuses["empty"] - self.statuses["too_many_hits"]
        expected = {"expected": scored * (rate["value"] or 0), "at_most": scored * rate["high"]}
        return expected | {"test_eas_passed": rate["passed"], "test_eas": rate["total"]}

    def report(self, pipeline: Pipeline, simulated_input: bool, output: Path) -> None:
        flow, false = self.cut_flow(pipeline), self.false_candidates(pipeline)
        simulated_model = any(stage.card.trained_on.simulated for stage in pipeline.stages.values())
        summary = {
            "model": {name: stage.card.weights_sha256 for name, stage in pipeline.stages.items()},
            "model_trained_on_simulated_events": simulated_model,
            "input_is_simulated": simulated_input,
            "cut_flow": flow,
            "statuses": self.statuses,
            **self.repairs,
            "false_candidates": false,
            "too_many_hits": self.too_long,
        }
        write_json(output / "_summary.json", summary)

        rows = [(cut, f"{left:,}", f"{left / max(flow['read'], 1):.3%}") for cut, left in flow.items()]
        show_table(f"Cut flow{' of simulated events' if simulated_input else ''}", ("after", "events", "share"), rows)
        _show_rows(f"Not scored, for their size: {len(self.too_long):,}", self.too_long[:SHOWN])
        _show_rows(f"The best {len(self.best)} of {self.statuses['candidate']:,} candidates", self.best)
        if any(self.repairs.values()):
            say(
                f"{self.repairs['n_dropped']:,} hits were dropped for an impossible time or place, and "
                f"{self.repairs['n_capped']:,} impossible charges were capped."
            )
        if false:
            say(
                f"{self.statuses['candidate']:,} candidates. Were every event an air shower, {false['expected']:.2g} "
                f"false ones would be expected, and at most {false['at_most']:,.2f} (95% limit): "
                f"{false['test_eas_passed']:,} of the model's {false['test_eas']:,} test EAS passed."
            )
            if not (threshold := pipeline.stages["nu_selection"].card.threshold).reaches_target:
                say(f"The last threshold falls short of its target: {threshold.how}.")
        else:
            say("The model has no nu_selection stage, so it names no candidates.")
        if simulated_model:
            say("The model was trained on events simulated by gvdnn, not on a collaboration's Monte Carlo.")
        say(f"The predictions are in {output}")


def _show_rows(title: str, rows: list[dict[str, Any]]) -> None:
    def text(value: object) -> str:
        return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)

    if rows:
        show_table(title, list(rows[0]), [list(map(text, row.values())) for row in rows])
