"""The page of an evaluation, which is drawn from its results alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from gvdnn.evaluation import (
    adaptation,
    agreement,
    candidates,
    cascade,
    cut_flow,
    directions,
    noise_section,
    proven,
    reconstruction,
    separation,
    systematics,
)
from gvdnn.evaluation.comparison import side_by_side
from gvdnn.evaluation.headlines import TERMS, headlines
from gvdnn.evaluation.names import label_of, stage_label
from gvdnn.evaluation.results import ModelResults, Results
from gvdnn.pipeline.card import NO_THRESHOLD
from gvdnn.reports.notices import SIMULATED_MODEL, simulated_notice
from gvdnn.reports.page import Block, Page, Plot, Section, Table
from gvdnn.reports.style import styled
from gvdnn.samples.sample import Account

SHOWN_SOURCES = 20  # of a sample; metrics.json has them all

Provenance = Mapping[str, str | Sequence[str]]


@styled()
def page_of(results: Results, provenance: Provenance) -> Page:
    models = results.models
    sections = [Section("Side by side", _filled(side_by_side(models)))] if len(models) > 1 else []
    by_model = {name: _sections(found) for name, found in models.items()}
    for title in next(iter(by_model.values())):
        sections.append(Section(title, _merged({name: _filled(own[title]) for name, own in by_model.items()})))
    sections.append(Section("Events and models", list(_inputs(results))))
    return Page(
        f"Evaluation of {', '.join(models)}",
        [section for section in sections if section.blocks],
        list(headlines(models)),
        list(notices(results)),
        {**provenance, **_sources(results)},
        TERMS,
        simulated=all(account.simulated for account in results.samples.values()),
    )


def _sections(found: ModelResults) -> dict[str, Iterator[Block]]:
    return {
        "The whole cascade": cascade.blocks(found.cascade),
        "Cut flow": chain(cut_flow.blocks(found.cut_flow), proven.blocks(found.from_card)),
        "Each stage alone": separation.blocks(found.separation),
        "Noise filter": noise_section.blocks(found.noise_filter),
        "Data against MC": agreement.blocks(found.agreement),
        "Systematics": systematics.blocks(found.systematics),
        "Domain adaptation": adaptation.blocks(found.adaptation),
        "Direction and energy": reconstruction.blocks(found.reconstruction),
        "Track fits": directions.blocks(found.directions),
        "Candidates": candidates.blocks(found.candidates),
    }


def notices(results: Results) -> Iterator[str]:
    samples, models = results.samples, results.models
    if simulated := [label_of(name) for name, account in samples.items() if account.simulated]:
        yield simulated_notice(simulated)
    elif any(stage.trained_on.simulated for found in models.values() for stage in found.stages.values()):
        yield SIMULATED_MODEL
    flows = next(iter(models.values())).cut_flow
    own_rates = [label_of(name) for name in flows.rates_from_live_time if samples[name].simulated]
    if flows.per_day and own_rates:
        which = "" if len(own_rates) == len(flows.per_day.triggers) else f" of {', '.join(own_rates)}"
        yield (
            f"Events a day are for one cluster, at the simulator's rates of triggers{which}. "
            "exposure.rates_hz sets others."
        )
    for name, found in models.items():
        if found.calibration:
            yield f"For {name}, Monte Carlo is calibrated with {found.calibration}."
    if results.test_split_only:
        yield (
            "A model does not list all the events that it was trained on, "
            f"so only the test split of {', '.join(results.test_split_only)} is used."
        )
    elif seen := sum(account.seen for account in samples.values()):
        yield f"{seen:,} events were used in training, and are left out."
    if results.may_hold_seen_events:
        yield (
            f"It cannot be known whether {', '.join(results.may_hold_seen_events)} hold training events. None was "
            "recognised, but a model of gvdnn 0.1.0 may not recognise them in a converted copy of their files."
        )
    if repeated := sum(account.repeated for account in samples.values()):
        yield f"{repeated:,} events repeat earlier ones, and are left out."
    if empty := [name for name, account in samples.items() if not account.evaluated]:
        yield f"No event is left to evaluate in {', '.join(empty)}."


def _filled(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if not isinstance(block, Table) or block.rows]


def _merged(models: dict[str, list[Block]]) -> list[Block]:
    """Return several models' blocks as one list: like tables are joined, and like figures follow each other."""
    if len(models) == 1:
        return next(iter(models.values()))
    tables: dict[tuple[str, ...], Table] = {}
    alike: dict[object, list[Block]] = {}
    for number, (name, blocks) in enumerate(models.items(), 1):
        for block in blocks:
            if isinstance(block, Table):
                key = (block.caption, *block.header)
                rows = [("" if place else name, *row) for place, row in enumerate(block.rows)]
                earlier = tables[key].rows if key in tables else []
                tables[key] = replace(block, header=("model", *block.header), rows=[*earlier, *rows])
                alike[key] = [tables[key]]
            elif isinstance(block, Plot):  # a user's name may not do for a file, so the model's number stands there
                plot = Plot(f"{block.name}_model_{number}", f"{name}: {block.caption}", block.figure)
                alike.setdefault(block.name, []).append(plot)
            elif all(block in others for others in models.values()):
                alike[block] = [block]
            else:
                alike.setdefault(block, []).append(f"{name}: {block}")
    return [block for group in alike.values() for block in group]


def sample_table(samples: dict[str, Account]) -> Table:
    header = ("sample", "read", "excluded", "not drawn", "repeated", "seen in training", "evaluated", "hits repaired")
    rows = [
        (name, *(f"{n:,}" for n in (a.read, a.excluded, a.not_drawn, a.repeated, a.seen, a.evaluated, a.repaired_hits)))
        for name, a in samples.items()
    ]
    caption = (
        "How many events of each sample were read, left out and evaluated. A repaired hit was dropped, or had its "
        "charge capped."
    )
    return Table(caption, header, rows)


def _inputs(results: Results) -> Iterator[Block]:
    yield (
        "Fractions are weighted and counts are not, and intervals come from the effective sample size. Where the "
        "classes of neutrinos are taken together, they have equal weights of triggers. Zenith is the direction of "
        "motion. Figures leave out bins with few events; metrics.json has them all."
    )
    yield sample_table(results.samples)
    for name, found in results.models.items():
        for stage, record in found.stages.items():
            if (threshold := record.threshold).logit != NO_THRESHOLD.logit:
                how = threshold.how[:1].upper() + threshold.how[1:].rstrip(".")
                yield f"{name}, {stage_label(stage)}: it cuts at a logit of {threshold.logit:.3f}. {how}."


def _sources(results: Results) -> Provenance:
    entries = {}
    for name, account in results.samples.items():
        entries[f"data.{name}"] = account.sources[:SHOWN_SOURCES]
        if (more := len(account.sources) - SHOWN_SOURCES) > 0:
            entries[f"data.{name}"].append(f"and {more:,} more")
    entries["Weights, SHA-256"] = [
        f"{name}, {stage}: {record.weights_sha256}"
        for name, found in results.models.items()
        for stage, record in found.stages.items()
    ]
    return entries
