defaults:
  - command
  - data: simulated
  - logger: wandb
  - _self_

stage: all  # eas_suppression | noise_filter | nu_selection | all | anais
seed: 0
cache: ${oc.env:GVDNN_CACHE,'~/.cache/gvdnn'}  # simulated events are kept here

hydra:
  help:
    header: "gvdnn train: train one stage, or all three, and write <output>/model."
