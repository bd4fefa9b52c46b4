# @package _global_
# For physics: 20 million triggers, which take 45 GB of the cache, and as much again if they are simulated.
data:
  events: {eas: 12000000, nu_atm: 4000000, nu_cosm: 3000000, exp: 1000000}
stages:
  eas_suppression: {events: 20000000}
  noise_filter: {events: 8000000}
  nu_selection: {events: 20000000}
trainer:
  validations: 20
  validation_events: 100000
  log_every_n_steps: 100
