"""Does the gain of the extra features survive a change of the noise model?

Each row trains afresh, and counts the noise that passes at 1-2 keV at the paper's BDT's efficiency, in blank events
that nothing was trained or tuned on. It takes about a minute a row.

python studies/anais_noise.py [<change> ...]
"""

import sys

import gvdnn
from gvdnn.anais.simulation.simulator import RUNS
from gvdnn.anais.training.samples import simulate_sample
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.training.study import PAPERS_BDT, run_study
from gvdnn.core.console import show_table

CHANGES = {
    "none": [],
    "look-alikes with a weak flash": ["noise.lookalike.flash=[0,0.2]"],
    "no flash in any slow noise": ["noise.lookalike.flash=[0,0]", "noise.asymmetric.flash=[0,0]"],
    "look-alikes with a strong flash": ["noise.lookalike.flash=[0.2,0.6]"],
    "look-alikes decay in 150 to 350 ns": ["noise.lookalike.decay=[150,350]"],
    "look-alikes shared evenly": ["noise.lookalike.flash_sharing=[0.5,0.6]", "noise.lookalike.glow_sharing=[0.5,0.6]"],
    "wider, more varied photoelectrons": ["pmt.width=16", "pmt.spread=0.5", "pmt.afterpulses=0.05"],
    "scintillation decays in 280 ns": ["scintillation.decay=280"],
}
SEED = 3

rows = []
for change in sys.argv[1:] or CHANGES:
    overrides = CHANGES[change]
    config = gvdnn.configure("train", "stage=anais", *(f"stage.simulator.{override}" for override in overrides))
    stage = Stage.parse(config["stages"]["anais"])
    study = run_study({run: simulate_sample(run, stage, SEED) for run in RUNS}, stage, SEED)
    blank = simulate_sample("blank", stage, SEED + 1).events
    plain = run_study(study.samples, stage.model_copy(update={"features": "paper"}), SEED)
    efficiency, papers = study.at_papers_efficiency(PAPERS_BDT, blank)
    own_efficiency, own = study.at_papers_efficiency("XGBoost", blank)
    counts = [papers.passed, plain.at_papers_efficiency("XGBoost", blank)[1].passed, own.passed]
    rows.append(
        [change, f"{efficiency.value:.1%}, {own_efficiency.value:.1%}", *counts, f"{own.passed / papers.passed:.2f}"]
    )
header = ["change", "efficiencies", "paper's BDT", "XGBoost, 15", "XGBoost, all", "ratio"]
show_table("Simulated blank events that pass", header, rows)
