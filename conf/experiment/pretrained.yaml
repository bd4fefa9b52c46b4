# @package _global_
# The recipe of model=pretrained, which is to be of use on data that it was not tuned to.
data:
  events: {eas: 1000000, nu_atm: 600000, nu_cosm: 200000, exp: 0, flash: 100000, noise: 20000, double_eas: 20000}
distort:
  share: 0.4
stages:
  eas_suppression: {events: 1600000, min_true_hits: 5}
  noise_filter: {events: 450000}
  nu_selection:
    events: 1000000
    mixture: {eas: 1, nu_atm: 1.5, nu_cosm: 1, flash: 0.9, double_eas: 0.05}
    mining: {events: 2800000, inclined: 1200000, noise: 2500000, share: 0.6}
    augmentation: {sigma: [0.1, 2.5, 0.5, 0.5, 1.0]}  # the distortions stand in for the rest
  reconstruction: {events: 1600000}
encoder:
  eas_suppression: {faint_share: 0.4, optimizer: {lr: 7.0e-3}}
  noise_filter: {faint_share: 0.5, optimizer: {lr: 5.0e-3}}
  nu_selection:
    architecture: {width: 48, layers: 4, heads: 3, feed_forward: 96}
    optimizer: {lr: 6.0e-3, weight_decay: 0.1}
  reconstruction: {architecture: {layers: 3}, optimizer: {lr: 5.0e-3}}
trainer:
  validations: 3
  validation_events: 20000
  log_every_n_steps: 100
