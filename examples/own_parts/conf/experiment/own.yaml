# @package _global_
# It uses the parts that own_parts.py registers.
stages:
  eas_suppression:
    loss: smoothed
    loss_options: {doubt: 0.002}
  energy:
    events: 100000
    mixture: {nu_cosm: 1}
    weighted: false
    min_hits: 5
    selection: h8s3
    augmentation: ${..nu_selection.augmentation}
    da: {max_lambda: 0.0, weight: 1.0, mixture: {eas: 1}}

encoder:
  eas_suppression:
    architecture:
      hit_features: [radius]
  energy:
    architecture:
      embedding: {kind: log_charge, length: 100.0}
      width: 32
      layers: 2
      heads: 2
      feed_forward: 64
      pre_norm: true
      activation: gelu
      pooling: mean
      head: [32]
    optimizer: ${..nu_selection.optimizer}
    batch_size: 128
    faint_share: 1.0
    side_tasks: null
    domain_batch_size: 16
    domain_classifier: [32]
