# Stop a stage once its validation loss has stopped falling. Raise trainer.validations to look more often.
early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: val/loss
  patience: 3  # validations
