# @package _global_
# A first look, in about a minute. Its figures mean little.
data:
  events: {eas: 20000, nu_atm: 10000, nu_cosm: 10000, exp: 5000}
trainer:
  max_steps: 150
  validations: 2
