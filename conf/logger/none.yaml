# No W&B run. Training still writes its CSV logs.
mode: disabled
