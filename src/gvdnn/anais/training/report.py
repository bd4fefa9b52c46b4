"""The page that an ANAIS-112 training writes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gvdnn.anais.selection.grid import span_of
from gvdnn.anais.training import figures
from gvdnn.anais.training.study import PAPERS_BDT, Study
from gvdnn.anais.waveforms.stability import stability_blocks
from gvdnn.reports.estimates import percent
from gvdnn.reports.page import Block, Headline, Page, Plot, Section, Table
from gvdnn.reports.terms import terms
from gvdnn.statistics.estimates import CONFIDENCE, Estimate

SIMULATED = "Simulated events. These figures describe gvdnn's noise model, not the ANAIS-112 experiment."
NO_LIVE_TIME = (
    "The background's live time was not given (stage.live_days), so rates and sensitivities are only relative."
)
TERMS = {
    "Neutron events": "nuclear recoils from a calibration source, which stand for true scintillation.",
    "Blank module": "one without a crystal, whose events are all noise.",
    "Background": "the events of the physics runs.",
    "Filter": "a set of cuts, or a classifier with its thresholds.",
    "BDT": "boosted decision trees.",
    "Corrected rate": "the rate of the background that passes a filter, divided by its efficiency.",
    "Sensitivity": "the amplitude that DAMA/LIBRA claims, divided by the statistical error to be expected.",
} | terms("Brackets")


def summary_table(study: Study) -> Table:
    physics, energy = study.stage.physics, study.stage.populations.neutron_energy
    modulations = [] if study.live_days is None else physics.modulation
    header = [
        "filter",
        f"efficiency, {span_of(energy)}",
        f"corrected rate, {span_of(energy)}",
        *(f"sensitivity, {modulation}" for modulation in modulations),
        f"gain, {physics.modulation[0]}",
    ]
    rows = [
        [
            name,
            one.outcome.efficiency(energy),
            _estimate(one.outcome.rate(energy)),
            *(_estimate(one.outcome.sensitivity(modulation)) for modulation in modulations),
            _gain(study.gain(name)),
        ]
        for name, one in study.filters.items()
    ]
    units = "Rates are in counts/keV/kg over the whole sample."
    if study.live_days is not None:
        masses = physics.masses(study.grid)
        units = (
            f"Rates are in counts/keV/kg/day, from {masses @ study.live_days:,.0f} kg days. Sensitivities are in "
            f"sigma, for {masses.sum():g} kg over {physics.exposures(study.grid).sum() / masses.sum():,.0f} days."
        )
    caption = (
        f"What each filter gives. {units} The gain is the sensitivity divided by that of the {study.baseline}. "
        f"Intervals are {CONFIDENCE:.0%}."
    )
    return Table(caption, header, rows)


def status_table(study: Study) -> Table:
    statuses = list(dict.fromkeys(status for sample in study.samples.values() for status in sample.statuses))
    rows = [
        [run, f"{sum(sample.statuses.values()):,}", *(f"{sample.statuses.get(status, 0):,}" for status in statuses)]
        for run, sample in study.samples.items()
    ]
    return Table(
        "The events that were read, by status. Only those with the status ok have features.",
        ["sample", "all", *statuses],
        rows,
    )


def page_of(study: Study, provenance: dict[str, str | Sequence[str]]) -> Page:
    inputs = study.classifiers[study.model].forest.inputs
    return Page(
        title=f"ANAIS-112 event selection: {study.model} on {len(inputs)} features",
        notices=_notices(study),
        headlines=_headlines(study),
        sections=[_physics(study), _classifiers(study), _features(study), _populations(study)],
        provenance=provenance | {f"data.{run}": sample.names for run, sample in study.samples.items()},
        terms=TERMS,
        simulated=study.simulated,
    )


def _notices(study: Study) -> list[str]:
    notices = [SIMULATED] if study.simulated else []
    if study.live_days is None:
        notices.append(NO_LIVE_TIME)
    if skipped := [f"{step.cut} ({step.sample})" for step in study.populations.flow if step.events is None]:
        notices.append(f"The input has no columns for these cuts: {'; '.join(skipped)}.")
    return notices


def _headlines(study: Study) -> list[Headline]:
    modulation, energy = study.stage.physics.modulation[0], study.stage.populations.neutron_energy
    own = study.filters[study.model].outcome
    kept, old = own.efficiency(energy), study.filters[study.baseline].outcome.efficiency(energy)
    gain, sensitivity = _gain(study.gain(study.model)), own.sensitivity(modulation)
    question = f"How sensitive is it to DAMA/LIBRA's signal at {modulation}?"
    if study.live_days is not None and sensitivity:
        first = Headline.of(question, f"{sensitivity:.2f}", "sigma", [f"The gain over the {study.baseline} is {gain}."])
    else:
        detail = "An absolute figure needs the live time, and enough events that pass."
        first = Headline(question, f"{gain} that of the {study.baseline}", detail)
    noise, papers = study.checks[study.model].noise, study.checks[PAPERS_BDT].noise
    return [
        first,
        Headline.of(
            f"How much scintillation does it keep at {span_of(energy)}?",
            f"{kept:.1%}",
            "",
            [f"It keeps {kept.as_counts()} neutron events. The fraction for the {study.baseline} is {old:.1%}."],
        ),
        Headline.of(
            "How much noise passes, at the efficiency of the paper's BDT?",
            percent(noise),
            "",
            [f"It passes {noise.as_counts()} events of the blank module, and the paper's BDT {papers.passed:,}."],
        ),
    ]


def _physics(study: Study) -> Section:
    bins, modules = list(pairwise(study.grid.edges)), study.grid.modules
    rule = "minimises the passing background over the squared efficiency"
    if study.stage.efficiency:
        rule = "gives the efficiency set in stage.efficiency"
    blocks: list[Block] = [
        summary_table(study),
        Plot(
            "efficiency-and-spectrum",
            "Left: the fraction of neutron events kept. Right: the single-hit background after the muon veto and each "
            "filter, divided by that fraction. What lies above the rate of scintillation is noise that passed.",
            figures.efficiency_and_spectrum(study),
        ),
        f"A classifier's threshold in each energy bin {rule}. All modules share it, except one that clearly differs. "
        "Every filter includes the cut on the baseline's RMS, where the input has it. Half of the events "
        "that were not trained on set the thresholds, and every result in this section comes from the other half.",
        Plot(
            "efficiency-by-module",
            "The fraction of neutron events that each filter keeps, module by module.",
            figures.module_efficiencies(study),
        ),
    ]
    if study.has_truth:
        truths = {name: study.truth(name) for name in study.filters}
        blocks.append(
            Table(
                f"The simulator's truth at {span_of(study.stage.populations.neutron_energy)}: the efficiency for the "
                "background's scintillation, which the neutrons estimate, and the events of each kind that pass.",
                ["", *truths],
                [
                    ["true efficiency", *(efficiency for efficiency, _ in truths.values())],
                    *([kind, *(passing[kind] for _, passing in truths.values())] for kind in truths[study.baseline][1]),
                ],
            )
        )
    for name, one in study.filters.items():
        rows = [
            [span_of(energy), one.outcome.efficiency(energy), count, _estimate(one.outcome.rate(energy))]
            for energy, count in zip(bins, one.outcome.counts.sum(axis=0), strict=True)
        ]
        blocks.append(
            Table(f"Spectrum: {name}", ["energy", "efficiency", "events", "corrected rate"], rows, folded=True)
        )
    for name in study.classifiers:
        thresholds = study.filters[name].thresholds
        rows = [[module, *(f"{cut:.3f}" for cut in row)] for module, row in zip(modules, thresholds, strict=True)]
        blocks.append(Table(f"Thresholds: {name}", ["module", *map(span_of, bins)], rows, folded=True))
    return Section("Efficiency, spectrum and sensitivity", blocks)


def _classifiers(study: Study) -> Section:
    rows = []
    for name in study.classifiers:
        auc, overtraining, efficiency, noise = study.checks[name]
        rows.append([name, f"{auc:.4f}", *(f"{p:.2g}" for p in overtraining), efficiency, noise])
    table = Table(
        "The classifiers on the test events. AUC is the area under the ROC curve. The Kolmogorov-Smirnov (KS) p-values "
        "compare the scores of test and training events. A small one means overtraining, but no result here rests on "
        "training events. The last two columns use thresholds that give the efficiency of the paper's BDT in each bin.",
        ["classifier", "AUC", "KS p, neutrons", "KS p, blank", "neutrons passing", "blank events passing"],
        rows,
    )
    caption = (
        "The scores of the training events (lines) and the test events (points), and of the background at the same "
        "energies. Without overtraining, the ratio below is 1. The thresholds depend on energy, and lie between the "
        "dashed lines. Open triangles are upper limits, and full ones mark ratios beyond the frame."
    )
    return Section("Scores and overtraining", [Plot("scores", caption, figures.score_distributions(study)), table])


def _features(study: Study) -> Section:
    rankings = []
    for forest, importance, _ in study.classifiers.values():
        order = np.argsort(-importance, kind="stable")
        rankings.append({forest.inputs[i]: f"{rank} ({importance[i]:.3f})" for rank, i in enumerate(order, 1)})
    separations = study.separations()
    table = Table(
        "Each feature's separation before training, from 0 to 1, and its rank (importance) afterwards. AdaBoost's "
        "importance is TMVA's, and XGBoost's is the share of the total gain.",
        ["feature", "separation", *study.classifiers],
        [[name, f"{separations[name]:.3f}", *(ranks.get(name, "") for ranks in rankings)] for name in rankings[-1]],
    )
    caption = (
        "The classifier's features in the training events, and in the background at the same energies. A feature "
        "without a unit is dimensionless. The outer bins also hold the values beyond them."
    )
    against_energy = (
        "Three features against energy, for all events of each sample. P1 is the fraction of the charge that comes "
        "after 100 ns, mu_p the mean time of the photoelectrons, and Asynphe their asymmetry between the two PMTs. The "
        "blank module's energy is that of as many photoelectrons in a crystal."
    )
    blocks: list[Block] = [
        Plot("features-against-energy", against_energy, figures.features_against_energy(study)),
        Plot("features", caption, figures.feature_distributions(study)),
        table,
    ]
    if pulses := figures.example_pulses(study):
        blocks.insert(0, Plot("pulses", "Example pulses of neutron events and of noise in the blank module.", pulses))
    return Section("Pulses and features", blocks)


def _populations(study: Study) -> Section:
    steps = [step for run in study.samples for step in study.populations.flow if step.sample == run]
    flow = [[run, cut, "not applied: no such column" if left is None else f"{left:,}"] for run, cut, left in steps]
    blocks: list[Block] = [
        status_table(study),
        Table("The events that are left after each cut.", ["sample", "cut", "events left"], flow),
    ]
    blocks.append(
        "Energies come from the files' own column."
        if study.samples["background"].own_energy
        else f"Energies are photoelectrons over a light yield of {study.stage.light_yield} per keV."
    )
    for run, sample in study.samples.items():
        if sample.gains and study.stage.photoelectron == "measure":
            *plots, table = stability_blocks(sample.gains, f"The charge of one photoelectron in data.{run}, mV ns")
            blocks += [sample.gains.describe(), *plots, table] if run == "background" else [table]
    return Section("Populations", blocks)


def _estimate(estimate: Estimate | None) -> str:
    return f"{estimate:,.2f}" if estimate else "too few events"


def _gain(gain: float | None) -> str:
    return f"{gain:.2f} x" if gain else "unknown"
