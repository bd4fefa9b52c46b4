# @package _global_
# The published networks and settings, on the samples of `full`. It wants a GPU.
defaults:
  - full
  - override /encoder: paper

stages:
  eas_suppression:
    da: {max_lambda: 0.05, mixture: {nu_atm: 1}}
  nu_selection:
    events: 5000000  # the only size that the paper gives
    da: {max_lambda: 0.01, mixture: {nu_atm: 1}}
