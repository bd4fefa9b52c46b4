defaults:
  - command
  - reading
  - anais: predict
  - _self_

model: ???  # a model folder, pretrained, or a TMVA weights file
input: ???  # a file, folder, glob or list, with :name for a tree or group
cascade: true  # false runs every stage on every event that has the hits for it
hits: false  # true adds the noise filter's score for each hit
allow_unfamiliar: false  # true scores input that is plainly unlike the events that the model was trained on
root: false  # true also writes the predictions as a ROOT tree
task_size: 100000  # entries that are scored and recorded together; a kill loses only the running tasks
device: auto  # or cpu, cuda, cuda:1
dask: null  # local, or the address of a running scheduler
workers: null  # of a local cluster; null is up to four for each GPU, or else one for each core

hydra:
  help:
    header: "gvdnn predict: score files with a model, and write one row for every event."
