# The published networks, with the settings that they were trained with.
eas_suppression: &event_stage
  architecture:
    embedding:
      kind: linear
      mean: [2.0, 0.0, 0.0, 0.0, 0.0]  # of q, t, x, y, z
      spread: [60.0, 1370.0, 40.0, 40.0, 150.0]
      max_charge: 100.0
      time_order: true
    width: 128
    layers: 4
    heads: 4
    feed_forward: 128
    pre_norm: false
    activation: relu
    pooling: class_token
    head: [32, 16]
  optimizer: &optimizer
    kind: adamw
    lr: 1.0e-3
    weight_decay: 0.01
    warmup: 0.0
    decay: false
    max_gradient_norm: null
  batch_size: 512
  faint_share: 1.0
  side_tasks: null
  domain_batch_size: 256
  domain_classifier: [32, 16]
  gpu_batch_factor: 1

noise_filter:
  architecture:
    embedding:
      kind: linear
      mean: [1.295, 0.0, 0.643, 0.248, 30.92]
      spread: [3.671, 1386.0, 40.1, 39.05, 154.6]
      max_charge: null
      time_order: false
    width: 128
    layers: 5
    heads: 1
    feed_forward: 512
    pre_norm: false
    activation: relu
    pooling: mean
    head: [256]
  optimizer: *optimizer
  batch_size: 128
  faint_share: 1.0
  side_tasks: null
  domain_batch_size: 128
  domain_classifier: [128]
  gpu_batch_factor: 1

nu_selection: *event_stage

reconstruction: *event_stage  # the paper has none, so it gets the encoder of the event stages
