# @package _global_
# With -m, Optuna searches the first stage's learning rate and lambda. It needs the extra `optuna`.
defaults:
  - override /hydra/sweeper: optuna

stage: eas_suppression

hydra:
  sweeper:
    direction: minimize
    n_trials: 20
    n_jobs: 1
    sampler:
      seed: 0  # so that a sweep that is taken up again asks for the same trials
    params:
      encoder.eas_suppression.optimizer.lr: tag(log, interval(1e-3, 3e-2))
      da.max_lambda: interval(0, 0.1)
