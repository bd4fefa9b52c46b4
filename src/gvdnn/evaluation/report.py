"""The page, from the metrics alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from gvdnn.evaluation import adaptation, agreement, candidates, cut_flow, directions, noise, separation, systematics
from gvdnn.evaluation.drawing import LABELS, STAGE_LABELS
from gvdnn.evaluation.study import Metrics
from gvdnn.evaluation.summary import headlines, side_by_side
from gvdnn.reports.page import Block, Page, Plot, Section, Table, provenance_of
from gvdnn.reports.style import styled
from gvdnn.statistics.estimates import CONFIDENCE

# Each module turns a study into metrics with `measure`, and those into a section with `blocks`.
TOPICS = {
    "separation": ("Neutrinos against EAS", separation),
    "cut_flow": ("Cut flow", cut_flow),
    "noise_filter": ("Noise filter", noise),
    "agreement": ("Data against MC", agreement),
    "systematics": ("Systematics", systematics),
    "adaptation": ("Domain adaptation", adaptation),
    "directions": ("Directions", directions),
    "candidates": ("Candidates", candidates),
}
SHOWN_SOURCES = 20  # of a sample; metrics.json has them all


@styled()
def page_of(metrics: Metrics, output: Path) -> Page:
    models = metrics["models"]
    sections = [Section("Side by side", _filled(side_by_side(models)))] if len(models) > 1 else []
    for topic, (title, module) in TOPICS.items():
        sections.append(Section(title, _merged({name: _filled(module.blocks(m[topic])) for name, m in models.items()})))
    sections.append(Section("Events and models", list(_inputs(metrics))))
    return Page(
        f"Evaluation of {', '.join(models)}",
        [section for section in sections if section.blocks],
        list(headlines(models)),
        list(notices(metrics)),
        provenance_of(output) | _provenance(metrics),
    )


def notices(metrics: Metrics) -> Iterator[str]:
    samples = metrics["samples"]
    if simulated := [LABELS[name] for name, account in samples.items() if account.simulated and name in LABELS]:
        yield f"Simulated by gvdnn: {', '.join(simulated)}. These figures are not a collaboration's."
    elif any(card["trained_on"]["simulated"] for m in metrics["models"].values() for card in m["stages"].values()):
        yield "Trained on events simulated by gvdnn, not on a collaboration's Monte Carlo."
    for name, model in metrics["models"].items():
        if model["calibration"]:
            yield f"For {name}, Monte Carlo is calibrated with {model['calibration']}."
    if not metrics["seen_events_are_known"]:
        yield "A model does not list all the events that it was trained on, so only the test split is used."
    elif seen := sum(account.seen for account in samples.values()):
        yield f"{seen:,} events were used in training, and are left out."
    if empty := [name for name, account in samples.items() if not account.evaluated]:
        yield f"No event is left to evaluate in {', '.join(empty)}."


def _filled(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if not isinstance(block, Table) or block.rows]


def _merged(models: dict[str, list[Block]]) -> list[Block]:
    """Several models' blocks as one list: like tables are joined, and like pictures follow each other."""
    if len(models) == 1:
        return next(iter(models.values()))
    alike: dict[object, dict[str, Block]] = {}
    for name, blocks in models.items():
        for block in blocks:
            key = block if isinstance(block, str) else block.name if isinstance(block, Plot) else block.caption
            alike.setdefault(key, {})[name] = block
    merged: list[Block] = []
    for group in alike.values():
        tables = {name: block for name, block in group.items() if isinstance(block, Table)}
        for table in [*tables.values()][:1]:
            rows = [(name * (n == 0), *row) for name, own in tables.items() for n, row in enumerate(own.rows)]
            merged.append(replace(table, header=("model", *table.header), rows=rows))
        for name, block in group.items():
            if isinstance(block, Plot):
                number = [*models].index(name) + 1  # a user's name may not do for a file
                merged.append(Plot(f"{block.name}_model_{number}", f"{name}: {block.caption}", block.figure))
            elif isinstance(block, str) and block not in merged:
                merged.append(block if len(group) == len(models) else f"{name}: {block}")
    return merged


def sample_table(samples: Metrics) -> Table:
    columns = {"read": "read", "excluded": "excluded", "not_drawn": "not drawn", "seen": "seen in training"}
    columns |= {"evaluated": "evaluated", "repaired_hits": "hits dropped or capped"}
    rows = [(name, *(f"{getattr(account, key):,}" for key in columns)) for name, account in samples.items()]
    return Table("What became of the events.", ("sample", *columns.values()), rows)


def _inputs(metrics: Metrics) -> Iterator[Block]:
    yield (
        f"Intervals are central {CONFIDENCE:.0%} ones from the effective sample size, so a limit holds at "
        f"{(1 + CONFIDENCE) / 2:.0%}. Shares are weighted and counts are not. Where the two classes of neutrinos are "
        "taken together, they have equal weights of triggers. Zenith is the direction of motion. "
        "Figures leave out bins with few events; metrics.json has them all."
    )
    yield sample_table(metrics["samples"])
    for name, model in metrics["models"].items():
        for stage, card in model["stages"].items():
            threshold = card["threshold"]
            yield f"{name}, {STAGE_LABELS[stage]}: it cuts at a logit of {threshold['logit']:.3f}; {threshold['how']}."


def _provenance(metrics: Metrics) -> dict[str, list[str]]:
    entries = {}
    for name, account in metrics["samples"].items():
        more = len(account.sources) - SHOWN_SOURCES
        entries[f"data.{name}"] = account.sources[:SHOWN_SOURCES] + [f"and {more:,} more"] * (more > 0)
    entries["Weights, SHA-256"] = [
        f"{name}, {stage}: {card['weights_sha256']}"
        for name, model in metrics["models"].items()
        for stage, card in model["stages"].items()
    ]
    return entries
