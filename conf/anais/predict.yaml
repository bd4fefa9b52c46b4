# With an ANAIS-112 model. null keeps what the model was trained with; stage=anais explains the keys.
light_yield: null
photoelectron: null  # measure: from the input, in a first pass
input:
  names:  # others can be added, a TMVA forest's variables too: +anais.input.names.P1=p1
    pmt0: null
    pmt1: null
    detector: null
    energy: null
    multiplicity: null
    since_muon: null
  detector: null  # never taken from the model
  vetoed: false  # never taken from the model
  polarity: null
  sampling: null
  samples: null
  millivolts: null
  limits: null
