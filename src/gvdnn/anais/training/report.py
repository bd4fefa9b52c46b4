"""A study's page."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gvdnn.anais.selection.grid import span_of
from gvdnn.anais.training import figures
from gvdnn.anais.training.study import PAPERS_BDT, Study
from gvdnn.anais.waveforms.stability import stability_blocks
from gvdnn.reports.page import Block, Headline, Page, Plot, Section, Table
from gvdnn.statistics.estimates import CONFIDENCE, Estimate

SIMULATED = "Simulated events. These figures describe gvdnn's noise model, not the ANAIS-112 experiment."
NO_LIVE_TIME = (
    "The background's live time was not given (stage.live_days), so rates and sensitivities are only relative."
)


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
    caption = f"{units} The gain is in sensitivity over the {study.baseline}. Intervals are {CONFIDENCE:.0%}."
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
    gain, sensitivity = f"{_gain(study.gain(study.model))} that of the {study.baseline}", own.sensitivity(modulation)
    answer, detail = gain, "An absolute figure needs the live time, and enough events that pass."
    if study.live_days is not None and sensitivity:
        answer, detail = f"{sensitivity.value:.2f} sigma", f"{sensitivity.low:.2f} to {sensitivity.high:.2f}; {gain}"
    noise, papers = study.checks[study.model].noise, study.checks[PAPERS_BDT].noise
    return [
        Headline(f"Sensitivity to DAMA/LIBRA at {modulation}", answer, detail),
        Headline(
            f"Scintillation kept at {span_of(energy)}",
            _percent(kept.value),
            f"of {kept.total:,} neutron events; {_percent(old.value)} with the {study.baseline}",
        ),
        Headline(
            "Noise passing, at the paper's BDT's efficiency",
            _percent(noise.value),
            f"{noise.passed:,} of {noise.total:,} blank events; the paper's BDT passes {papers.passed:,}",
        ),
    ]


def _physics(study: Study) -> Section:
    bins, modules = list(pairwise(study.grid.edges)), study.grid.modules
    aim = "minimises the passing background over the squared efficiency"
    if study.stage.efficiency:
        aim = "gives the efficiency set in stage.efficiency"
    blocks: list[Block] = [
        summary_table(study),
        Plot(
            "efficiency-and-spectrum",
            "Left: the fraction of neutron events kept. Right: the single-hit background after the muon veto and each "
            "filter, divided by that fraction. What lies above the rate of scintillation is noise that passed.",
            figures.efficiency_and_spectrum(study),
        ),
        f"A classifier's threshold in each energy bin {aim}. All modules share it, except one that clearly differs. "
        "Every filter includes the cut on the baseline's RMS, where the input has it. Half of the events "
        "that were not trained on set the thresholds, and every result in this section comes from the other half.",
        Plot("efficiency-by-module", "The efficiency of each module.", figures.module_efficiencies(study)),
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
        "Each classifier on the test events. The Kolmogorov-Smirnov p-values compare their scores with those of the "
        "training events. A small one shows overtraining, which biases no result here. The last two columns use "
        "thresholds that give the paper's BDT's efficiency in each bin.",
        ["classifier", "AUC", "KS p, neutrons", "KS p, blank", "neutrons passing", "blank events passing"],
        rows,
    )
    caption = (
        "Scores of the training (lines) and test populations (points), and of the background at the same energies."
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
    caption = "The training populations, and the background at the same energies."
    against_energy = (
        "Three features against energy, for all events of each sample. The blank module's energy is that of as many "
        "photoelectrons in a crystal."
    )
    blocks: list[Block] = [
        Plot("features-against-energy", against_energy, figures.features_against_energy(study)),
        Plot("features", caption, figures.feature_distributions(study)),
        table,
    ]
    if pulses := figures.example_pulses(study):
        blocks.insert(0, Plot("pulses", "Pulses from the first events of the neutron and blank samples.", pulses))
    return Section("Pulses and features", blocks)


def _populations(study: Study) -> Section:
    steps = [step for run in study.samples for step in study.populations.flow if step.sample == run]
    flow = [[run, cut, "not applied: no such column" if left is None else f"{left:,}"] for run, cut, left in steps]
    blocks: list[Block] = [status_table(study), Table("The cut flow.", ["sample", "cut", "events left"], flow)]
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


def _percent(share: float | None) -> str:
    return "no events" if share is None else f"{share:.1%}"
