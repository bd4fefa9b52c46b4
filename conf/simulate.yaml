defaults:
  - command
  - simulation: default
  - anais: simulate
  - _self_

sample: ???  # eas | nu_atm | nu_cosm | noise | flash | double_eas | exp | anais
events: 100000
seed: null  # null draws a new one for each job, which is printed and stored in the files
detector: baikal  # a shipped name, or the path of a YAML file

hydra:
  help:
    header: "gvdnn simulate: write simulated events to <output> as Parquet files."
