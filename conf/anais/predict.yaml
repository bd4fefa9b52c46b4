# With an ANAIS-112 model. null keeps what the model was trained with; stage=anais explains the keys.
light_yield: null
photoelectron: null  # measure: on the input, by period | model: the training's | two charges in mV ns
periods: {days: null, min_pulses: null}
muon_veto: null
input:
  names:  # others can be added, a TMVA forest's variables too: +anais.input.names.P1=p1
    pmt0: null
    pmt1: null
    detector: null
    energy: null
    multiplicity: null
    since_muon: null
    time: null
    run: null
    event: null
  keep: null
  detector: null  # never taken from the model
  module_prefix: null  # false drops the model's
  coincidence: null
  modules: null  # false drops the model's
  vetoed: false  # never taken from the model
  polarity: null
  sampling: null
  samples: null
  millivolts: null
  limits: null
