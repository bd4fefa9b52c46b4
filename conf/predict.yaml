defaults:
  - command
  - anais: predict
  - _self_

model: ???  # a model folder, or a TMVA weights file
input: ???  # a file, folder, glob or list, with :name for a tree or group
detector: baikal  # a shipped name, or a YAML file
device: auto  # or cpu, cuda, cuda:1
cascade: true  # false runs every stage on every event that has the hits for it
hits: false  # true adds the noise filter's score for each hit

hydra:
  help:
    header: "gvdnn predict: score files with a model, and write one row for every event."
