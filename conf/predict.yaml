defaults:
  - command
  - reading
  - anais: predict
  - _self_

model: ???  # a model folder, pretrained, or a TMVA weights file
input: ???  # a file, folder, glob or list, with :name for a tree or group
cascade: true  # true stops at the first stage that rejects an event; false gives it every score that it has the hits for
hits: false  # true adds the noise filter's score for each hit
allow_unfamiliar: false  # true scores input that is plainly unlike the events that the model was trained on
root: false  # true also writes the predictions as a ROOT tree
task_size: 100000  # entries that are scored and recorded together; a kill loses only the running tasks
device: auto  # where the networks run: auto, cpu, cuda, or one GPU such as cuda:1
dask: null  # spreads the work with Dask: local for this machine's cores, or the address of a scheduler
workers: null  # of a local cluster; null is up to four for each GPU, or else one for each core

hydra:
  help:
    header: "gvdnn predict: score files with a model, and write one row for every event."
