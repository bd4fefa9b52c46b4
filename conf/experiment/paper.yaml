# @package _global_
# The published networks and settings, on the samples of `full`. It wants a GPU.
defaults:
  - full
  - override /encoder: paper

data:
  extra_backgrounds: false
stages:
  eas_suppression:
    da: {mixture: {nu_atm: 1}}
  nu_selection:
    events: 5000000  # the only size that the paper gives
    selection: h8s3
    mining: {events: 0}
    da: {mixture: {nu_atm: 1}}
