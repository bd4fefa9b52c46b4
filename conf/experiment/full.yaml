# @package _global_
# For physics. Its 5 million triggers take 12 GB of the cache, and as much again if they are simulated; the extra
# backgrounds add about a tenth. Afterwards, gvdnn threshold sets the threshold on as many further EAS as you have.
data:
  events: {eas: 3000000, nu_atm: 1500000, nu_cosm: 600000, exp: 500000}
stages:
  eas_suppression: {events: 4000000}
  noise_filter: {events: 1000000}
  nu_selection: {events: 3000000, mining: {events: 6000000, share: 0.6}}
  reconstruction: {events: 1600000}
trainer:
  validations: 8
  validation_events: 40000
  log_every_n_steps: 100
