defaults:
  - command
  - sampling
  - data: simulated
  - simulation: default
  - logger: wandb
  - _self_

model: pretrained  # the model whose scores check the result; the fit itself needs no network, so null will do
seed: 0  # the seed of the simulator
device: auto  # where the model runs: auto, cpu, cuda or cuda:1
allow_unfamiliar: false  # true takes events that are plainly unlike those that the model was trained on

data:
  events:  # about so many triggers are drawn, evenly from all files; time and memory grow with eas
    eas: 100000
    exp: 300000
    nu_atm: 0  # data is compared with air showers alone
    nu_cosm: 0

hydra:
  help:
    header: "gvdnn calibrate: tune the Monte Carlo to measured events, and write <output>/calibration.json."
