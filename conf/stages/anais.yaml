# ANAIS-112: tell NaI(Tl) scintillation from PMT noise.
defaults:
  - /anais@simulator: simulator
  - _self_

classifier: xgboost  # xgboost | adaboost, the paper's
features: all  # paper: its 15 | all: also ours, where the samples have them

# Of data.background after the muon veto, or a list by module. Without it, rates and sensitivities are only relative.
live_days: null
blank_module: null  # its number, if it shares files with the other modules
light_yield: 15.0  # photoelectrons per keV, or a list by module; used where the input has no energy
photoelectron: measure  # from sparse pulses, or the charges of one photoelectron in the two PMTs, [mV ns, mV ns]
periods:  # the photoelectron charge is measured in each
  days: 14
  min_pulses: 100  # sparse pulses in each PMT; a period with fewer joins the next
simulated_events: {neutron: 300000, blank: 400000, background: 1000000}

input:
  names:  # ours: yours, or a formula in yours. Any other of our columns can be added, as in +stage.input.names.P1=p1
    pmt0: pmt0
    pmt1: pmt1
    detector: detector
    energy: energy  # keV
    multiplicity: multiplicity  # modules that triggered
    since_muon: since_muon  # s since the last muon veto trigger
    time: time  # s since 1970, UTC
    run: run
    event: event
  keep: []  # columns of yours to copy into the predictions
  detector: null  # the module's number, for files without that column
  module_prefix: null  # with a file for each module: the text before its number in the name, as _D in run7_D3.root
  coincidence: 1.0e-6  # s between the time stamps of a multiple hit, where the multiplicity is derived from them
  modules: null  # with an entry for each trigger: how many it holds. The names then take {module} or {channel}
  vetoed: false  # true if files without multiplicity or since_muon have had those cuts already
  polarity: negative  # negative | positive
  sampling: 2.0  # GS/s
  samples: 2520  # in a whole record
  millivolts: 0.125  # per count
  limits: [0, 16383]  # counts; a sample at either is saturated

pulses:  # the paper does not give these
  baseline: 200.0  # ns at the start of the record
  trigger: pulse  # pulse: the level's first crossing in the pulse, clear of noise | first: in the whole record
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

muon_veto: 1.0  # s; 0 for none
efficiency: null  # null sets the most sensitive thresholds; a fraction, or points [[keV, fraction], ...], fixes it
old_cuts:
  peaks: 4  # each PMT needs more
  efficiency: [[1.0, 0.15], [2.0, 0.99]]  # (keV, share of scintillation); the P1 and mu_p cut is tuned to this line
baseline:  # your own filter, to stand in the report in place of old_cuts
  flag: null  # a column, or a formula, that is above 0 for the events that pass
  tmva: null  # or a weights file,
  threshold: null  # with its cut, or a list by bin; null tunes it like ours

physics:
  bins: [1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 6.0]  # keV
  min_events: 50  # a module's bin with fewer neutron events takes its efficiency from all modules together
  mass: 12.5  # kg per module, or a list by module
  days: 2030.0  # of the search whose sensitivity is forecast, or a list by module
  modulation:  # DAMA/LIBRA's amplitudes in counts/keV/kg/day: check them against the release that you test
    - {energy: [1.0, 6.0], amplitude: 0.0105}
    - {energy: [2.0, 6.0], amplitude: 0.0102}
