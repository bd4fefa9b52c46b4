# Any other argument of Lightning's Trainer can be added, as in +trainer.accumulate_grad_batches=2.
accelerator: auto  # cpu | gpu
devices: 1  # processes on this machine, each with a whole batch; under torchrun, that decides
precision: 32-true  # or bf16-mixed, 16-mixed; the geometry and the heads stay in float32
max_steps: null  # for each stage; null takes as many as stages.<name>.events asks for
validations: 5  # the weights with the lowest loss in any of them are kept
validation_events: 6144
checkpoint_every: 500  # steps; a killed run goes on from the latest
log_every_n_steps: 20
