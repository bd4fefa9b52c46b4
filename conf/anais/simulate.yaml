# With sample=anais.
defaults:
  - /anais@simulator: simulator
  - _self_

run: background  # background | neutron | blank
