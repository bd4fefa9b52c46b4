# @package _global_
# The training of `make demo`: it fine-tunes every stage of the shipped model, and adapts it to pseudo-data.
init:
  model: pretrained
data:
  events: {eas: 120000, nu_atm: 60000, nu_cosm: 30000, exp: 30000}
distort:
  share: 0.4
stages:
  eas_suppression: {events: 120000}
  noise_filter: {events: 20000}
  nu_selection: {events: 40000}
  reconstruction: {events: 30000}
encoder:
  eas_suppression: {optimizer: {lr: 2.0e-3}}
  noise_filter: {optimizer: {lr: 5.0e-4}}
  nu_selection: {optimizer: {lr: 5.0e-4}}
  reconstruction: {optimizer: {lr: 5.0e-4}}
trainer:
  validations: 2
  validation_events: 2000
