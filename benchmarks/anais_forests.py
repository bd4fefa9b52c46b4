"""Training and scoring beside TMVA itself, on simulated ANAIS populations. ROOT is needed for this alone.

python benchmarks/anais_forests.py /path/to/bin/root
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import uproot

import gvdnn
from gvdnn.anais.forests.adaboost import COUNTS, separation
from gvdnn.anais.forests.tmva import read_weights
from gvdnn.anais.simulation.simulator import RUNS
from gvdnn.anais.training.populations import select
from gvdnn.anais.training.samples import simulate_sample
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.waveforms.features import EXTRA, PAPER
from gvdnn.core.console import say, show_table

ROWS = 1_000_000
MACRO = """
void bench() {
  std::vector<std::string> names = {%s};
  TFile in("train.root"), out("tmva.root", "RECREATE");
  TMVA::Factory factory("bench", &out, "!V:!Color:!DrawProgressBar:AnalysisType=Classification:Transformations=I");
  TMVA::DataLoader loader("data");
  for (auto& name : names) loader.AddVariable(name, name == "n0" || name == "n1" ? 'I' : 'F');
  for (auto use : {TMVA::Types::kTraining, TMVA::Types::kTesting}) {
    loader.AddSignalTree(in.Get<TTree>("signal"), 1, use);
    loader.AddBackgroundTree(in.Get<TTree>("noise"), 1, use);
  }
  loader.PrepareTrainingAndTestTree("", "SplitMode=Block:NormMode=EqualNumEvents");
  factory.BookMethod(&loader, TMVA::Types::kBDT, "BDT", "NTrees=200:MaxDepth=3:BoostType=AdaBoost:AdaBoostBeta=0.5");
  factory.TrainAllMethods();

  std::vector<float> row(names.size()), rows(%d * names.size());
  std::ifstream("rows.f32", std::ios::binary).read((char*)rows.data(), 4 * rows.size());
  TMVA::Reader reader("Silent");
  for (size_t i = 0; i < names.size(); i++) reader.AddVariable(names[i], &row[i]);
  reader.BookMVA("BDT", "data/weights/bench_BDT.weights.xml");
  std::vector<double> scores;
  TStopwatch watch;
  for (auto start = rows.begin(); start < rows.end(); start += row.size()) {
    std::copy_n(start, row.size(), row.begin());
    scores.push_back(reader.EvaluateMVA("BDT"));
  }
  std::cout << "scoring took " << watch.CpuTime() << std::endl;
  std::ofstream("scores.f64", std::ios::binary).write((char*)scores.data(), 8 * scores.size());
}
"""


def timed(function, *arguments):
    """Return the result, and the CPU seconds at best of three."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        result = function(*arguments)
        seconds.append(time.process_time() - start)
    return result, min(seconds)


config = gvdnn.configure("train", "stage=anais", "stage.simulated_events.background=300000")
stage = Stage.parse(config["stages"]["anais"])
neutron, blank, background = (simulate_sample(run, stage, seed=0).events for run in RUNS)
train = select(neutron, blank, background, stage.populations, stage.muon_veto, seed=0).train
events = {name: np.resize(background[name], ROWS) for name in (*PAPER, *EXTRA)}

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    with uproot.recreate(folder / "train.root") as file:
        file.mktree("signal", dict(train.take(train.signal).only(*PAPER)))
        file.mktree("noise", dict(train.take(~train.signal).only(*PAPER)))
    np.column_stack([events[name] for name in PAPER]).tofile(folder / "rows.f32")
    (folder / "bench.C").write_text(MACRO % (", ".join(f'"{name}"' for name in PAPER), ROWS))
    log = subprocess.run([sys.argv[1], "-b", "-q", "bench.C"], cwd=folder, capture_output=True, text=True, check=True)
    weights = folder / "data/weights/bench_BDT.weights.xml"
    tmva_training = float(re.search(r'"TrainingTime" value="(.+?)"', weights.read_text())[1])
    tmva_scoring = float(re.search(r"scoring took (\S+)", log.stdout)[1])
    theirs, responses = read_weights(weights).forest, np.fromfile(folder / "scores.f64")

fits = {
    "AdaBoost, 15 features": timed(stage.adaboost.fit, train, train.signal, PAPER),
    "XGBoost, 15 features": timed(stage.xgboost.fit, train, train.signal, PAPER),
    "XGBoost, all features": timed(stage.xgboost.fit, train, train.signal, (*PAPER, *EXTRA)),
}
scores, seconds = timed(theirs.score, events)
rows = [
    ["TMVA", f"{tmva_training:.2f}", "1.0", f"{ROWS / tmva_scoring:,.0f}", "1.0"],
    ["TMVA's weights file", "", "", f"{ROWS / seconds:,.0f}", f"{tmva_scoring / seconds:.1f}"],
]
for name, ((forest, *_), training) in fits.items():
    seconds = timed(forest.score, events)[1]
    speeds = [f"{tmva_training / training:.1f}", f"{ROWS / seconds:,.0f}", f"{tmva_scoring / seconds:.1f}"]
    rows.append([name, f"{training:.2f}", *speeds])
title = f"{len(train.signal):,} events to train and {ROWS:,} to score, on one core"
show_table(title, ["", "training, s", "ratio", "rows/s", "ratio"], rows)

ours = fits["AdaBoost, 15 features"][0][0]
printed = dict(re.findall(r": +\d+ : (\w+) +: (\S+)", log.stdout.partition("Separation")[2])[: len(PAPER)])
gaps = [abs(separation(train[name], train.signal, name in COUNTS) - float(printed[name])) for name in PAPER]
say(f"Largest difference from TMVA::Reader's responses: {np.abs(scores - responses).max():.2g}")
same = sum(one == other for one, other in zip(ours.splits, theirs.splits, strict=True))
say(f"Trees that our AdaBoost grows as TMVA does: {same} of {len(theirs.splits)}")
say(f"Largest difference from TMVA's printed separations: {max(gaps):.2g}")
