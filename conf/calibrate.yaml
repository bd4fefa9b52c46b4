defaults:
  - command
  - reading
  - data: simulated
  - simulation: default
  - _self_

model: pretrained  # the bulk of its scores checks the result; the fit itself needs no network, so null will do
seed: 0  # of the simulator
cache: ${oc.env:GVDNN_CACHE,'~/.cache/gvdnn'}  # simulated events are kept here
device: auto  # or cpu, cuda, cuda:1

data:
  events:  # about so many triggers are drawn, evenly from all files; time and memory grow with eas
    eas: 100000
    exp: 300000
    nu_atm: 0  # data is compared with air showers alone
    nu_cosm: 0

hydra:
  help:
    header: "gvdnn calibrate: fit how data.exp differs from data.eas, and write <output>/calibration.json."
