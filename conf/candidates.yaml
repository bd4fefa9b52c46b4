defaults:
  - command
  - _self_

input: ???  # a folder that gvdnn predict has filled, or a list or glob of them
model: null  # a model with the same weights and a newer threshold, from gvdnn threshold; null is each folder's own
threshold: null  # a nu_logit to cut at, in place of the model's threshold
detector: null  # a detector's YAML file, to correct its place or orientation; null keeps the one that was scored with
allow_mixed_models: false  # true joins folders that different models have scored
allow_incomplete: false  # true takes a folder that lacks some of its input

rates_hz: {eas: null, nu_atm: null, nu_cosm: null}  # triggers in one cluster; null is the rate of the model's MC
coincidence_ns: 10000  # triggers of different clusters within this time are one event
max_gap_s: 60.0  # a longer time without a trigger does not count as live time
spot_radius: 5.0  # degrees, of the circle in which the densest spot on the sky is sought

sheets: 3  # the number of best candidates that get a sheet on the page, or a list of their names
alerts: test  # how the GCN notices are marked: test, current or archival; none writes no notices

hydra:
  help:
    header: "gvdnn candidates: make a catalogue and a sky map of the neutrino candidates in folders of predictions."
