# What every command's config starts from.
defaults:
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

output: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
plugins: []  # your own modules or .py files, which register a loss, an embedding, a hit feature or a stage

# Hydra itself writes nothing: the command first has to find that the output is free.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${output}
    subdir: ${hydra.job.num}
  callbacks:
    sweep_folder:
      _target_: gvdnn.core.command.SweepFolder
