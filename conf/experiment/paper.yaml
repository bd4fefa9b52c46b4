# @package _global_
# The published networks and settings, on the samples of `full`. It wants a GPU.
defaults:
  - full
  - override /encoder: paper

stages:
  nu_selection: {events: 5000000}  # the only size that the paper gives
