defaults:
  - command
  - reading
  - anais: predict
  - _self_

input: ???  # a file, folder, glob or list, with :name for a tree or group
model: null  # a model folder or pretrained, to compare with its training events; null compares with the detector
allow_unfamiliar: false  # true reports other units or conventions as alarms, with exit status 0

hydra:
  help:
    header: "gvdnn check: say what files hold, and look for detector faults, wrong units and other conventions."
