defaults:
  - command
  - sampling
  - data: simulated
  - simulation: default
  - logger: wandb
  - _self_

model: pretrained  # the bulk of its scores checks the result; the fit itself needs no network, so null will do
seed: 0  # of the simulator
device: auto  # or cpu, cuda, cuda:1
allow_unfamiliar: false  # true takes events that are plainly unlike those that the model was trained on

data:
  events:  # about so many triggers are drawn, evenly from all files; time and memory grow with eas
    eas: 100000
    exp: 300000
    nu_atm: 0  # data is compared with air showers alone
    nu_cosm: 0

hydra:
  help:
    header: "gvdnn calibrate: fit how data.exp differs from data.eas, and write <output>/calibration.json."
