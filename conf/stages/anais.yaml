# ANAIS-112: tell NaI(Tl) scintillation from PMT noise.
defaults:
  - /anais@simulator: simulator
  - _self_

classifier: xgboost  # xgboost | adaboost, the paper's
features: all  # paper: its 15 | all: also ours, where the samples have them

live_days: null  # of data.background, after the muon veto; without it rates and sensitivities are only relative
light_yield: 15.0  # photoelectrons per keV, or a list by module; used where the input has no energy
photoelectron: measure  # from sparse pulses, or the charges of one photoelectron in the two PMTs, [mV ns, mV ns]
simulated_events: {neutron: 300000, blank: 400000, background: 1000000}

input:
  names:  # ours: yours, or a formula in yours. Any other of our columns can be added, as in +stage.input.names.P1=p1
    pmt0: pmt0
    pmt1: pmt1
    detector: detector
    energy: energy  # keV
    multiplicity: multiplicity  # modules that triggered
    since_muon: since_muon  # s since the last muon veto trigger
  detector: null  # the module's number, for files without that column
  vetoed: false  # true if files without multiplicity or since_muon have had those cuts already
  polarity: negative  # negative | positive
  sampling: 2.0  # GS/s
  samples: 2520  # in a whole record
  millivolts: 0.125  # per count
  limits: [0, 16383]  # counts; a sample at either is saturated

pulses:  # the paper does not give these
  baseline: 200.0  # ns at the start of the record
  trigger_mean: 5.0  # ns of running mean, which must pass
  trigger_level: 1.0  # mV
  low_pass: 5.0  # ns of running mean, applied twice
  peak_level: 0.8  # mV after the low-pass filter
  sparse_peaks: 8  # a PMT's pulse with at most so many peaks gives a single photoelectron,
  photoelectron_window: 40.0  # integrated over so many ns
  decay: 230.0  # ns: the scintillation shape that the features like0 and like1 compare with
  slow_decay: 1200.0
  slow_share: 0.15

populations:
  neutron_energy: [1.0, 2.0]  # keV
  slow_p1: 0.35  # above it a pulse is slow, otherwise fast
  latest_trigger: 400.0  # ns
  blank_nphe: [10.0, 28.0]
  baseline_rms: 0.6  # mV
  fast_share: 0.2
  train_share: 0.7

xgboost: {trees: 160, depth: 4, rate: 0.15, bins: 64}
adaboost: {trees: 200, depth: 3, rate: 0.5, bins: 21, min_node: 0.05}

muon_veto: 1.0  # s
old_cuts:
  peaks: 4  # each PMT needs more
  efficiency: [[1.0, 0.15], [2.0, 0.99]]  # (keV, share of scintillation); the P1 and mu_p cut is tuned to this line

physics:
  bins: [1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 6.0]  # keV
  min_events: 50  # a module's bin with fewer takes its threshold or efficiency from all modules together
  mass: 12.5  # kg per module
  days: 2030.0  # of the search whose sensitivity is forecast
  modulation:  # DAMA/LIBRA's amplitudes in counts/keV/kg/day: check them against the release that you test
    - {energy: [1.0, 6.0], amplitude: 0.0105}
    - {energy: [2.0, 6.0], amplitude: 0.0102}
