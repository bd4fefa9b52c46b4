defaults:
  - command
  - simulation: default
  - anais: simulate
  - _self_

sample: ???  # eas | nu_atm | nu_cosm | exp | anais
events: 100000
seed: 1  # training simulates with 0 by default, so these events are new to it
detector: baikal  # a shipped name, or the path of a YAML file

hydra:
  help:
    header: "gvdnn simulate: write simulated events to <output> as Parquet files."
