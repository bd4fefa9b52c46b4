# Offline, nothing leaves the machine; `wandb sync` can upload the run later.
mode: ${oc.env:WANDB_MODE,offline}  # offline | online | disabled
project: ${oc.env:WANDB_PROJECT,gvdnn}
entity: null
name: null
group: null  # in a sweep, null is named after its folder
timeout: 30  # s that a run waits for W&B to answer; ten times that for the last upload
