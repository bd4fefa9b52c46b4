# @package _global_
# The published networks and settings. The paper gives a size only for its last stage: 5 million events.
defaults:
  - full
  - override /encoder: paper
