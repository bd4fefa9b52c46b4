# Offline, nothing leaves the machine; `wandb sync` can upload the run later.
mode: ${oc.env:WANDB_MODE,auto}  # offline | online | disabled | auto: offline, except under `wandb agent`
project: ${oc.env:WANDB_PROJECT,gvdnn}
entity: null
name: ${oc.env:WANDB_NAME,null}  # null is the command and its output folder
group: null  # in a sweep, null is named after its folder
tags: []
notes: null
timeout: 30  # s that a run waits for W&B to answer; ten times that for the last upload
# Training takes any other logger of Lightning as a block: +logger.board._target_=lightning.pytorch.loggers.TensorBoardLogger
