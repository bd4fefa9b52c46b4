defaults:
  - command
  - simulation: default
  - anais: simulate
  - _self_

sample: ???  # eas | nu_atm | nu_cosm | noise | flash | double_eas | exp | anais
events: 100000
seed: null  # null draws a new one for each job, which is printed and stored in the files
detector: baikal  # baikal, or a YAML file that describes your cluster

# Runs with time stamps, for sample=exp. Every 10,000 events are one run, which lasts as long as their live time.
observation:
  start: null  # with sample=exp, the UTC start of the first run, such as 2020-06-01T12:00; null gives no time stamps
  hours_apart: 7.0  # from the start of one run to the start of the next
  cluster: 1
  first_run: 1
  source:  # a point source of neutrinos, with the spectrum of simulation.nu_cosm
    ra: null  # degrees, ICRS
    dec: null
    share: 0.0  # the fraction of the triggers that come from it while it is below the horizon

hydra:
  help:
    header: "gvdnn simulate: write simulated events to <output> as Parquet files."
