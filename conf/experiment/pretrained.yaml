# @package _global_
# The recipe of model=pretrained, which is to be of use on data that it was not tuned to.
data:
  events: {eas: 1000000, nu_atm: 600000, nu_cosm: 200000, exp: 0, flash: 100000, noise: 20000, double_eas: 20000}
distort:
  share: 0.4
stages:
  eas_suppression: {events: 1600000, min_true_hits: 5}
  noise_filter: {events: 450000}
encoder:
  eas_suppression: {faint_share: 0.4, optimizer: {lr: 7.0e-3}}
  noise_filter: {faint_share: 0.5, optimizer: {lr: 5.0e-3}}
trainer:
  validations: 3
  validation_events: 20000
  log_every_n_steps: 100
