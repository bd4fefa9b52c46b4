defaults:
  - command
  - reading
  - data: model  # the simulator, if the model was trained on it; naming a class, as in data.eas=, chooses files
  - simulation: default
  - _self_

model: ???  # a model folder, or pretrained
suppression: 1.0e+6  # one false candidate for so many air showers with 8 signal hits on 3 strings; null only measures
calibration: null  # tunes the Monte Carlo: a file from gvdnn calibrate, or none; null takes the model's own

data:  # files are read whole, and a class may also be one folder of the model's predictions
  events:  # triggers to simulate; beside files, a class other than the EAS is simulated if its number is given
    {eas: 6000000, nu_atm: null, nu_cosm: null, noise: null, flash: null, double_eas: null, exp: null}
per_eas: {nu_atm: 0.05, nu_cosm: 0.01, noise: 1.0, flash: 0.005, double_eas: 0.01}  # without files, for each null above
seed: null  # the simulator's seed; null is the lowest from 2 on that the model has not seen

allow_unfamiliar: false  # true takes events that are plainly unlike those that the model was trained on
task_size: 100000  # entries that are scored and recorded together
device: auto  # or cpu, cuda, cuda:1
dask: null  # spreads the work with Dask: local for this machine's cores, or the address of a scheduler
workers: null  # of a local cluster; null is up to four for each GPU, or else one for each core

hydra:
  help:
    header: "gvdnn threshold: set the last threshold for a suppression, or measure it, on any amount of Monte Carlo."
