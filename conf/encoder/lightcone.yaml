# Small networks that are handed the geometry of light cones.
eas_suppression:
  architecture:
    embedding: {kind: lightcone, best_hits: 16, screen: null, pair_width: 16}
    width: 32
    layers: 3
    heads: 2
    feed_forward: 64
    pre_norm: true
    activation: gelu
    pooling: attention  # or mean
    head: [32]
    gate: {width: 24, neighbours: 14, max_charge: 100.0}  # an early exit; null sends every event through the encoder
  optimizer: &optimizer
    kind: muon  # Muon on the hidden matrices and AdamW on the rest; or adamw
    lr: 1.0e-2
    weight_decay: 0.01
    warmup: 0.05  # the share of the steps over which the rate rises
    decay: true  # the rate falls to 0 over the second half
    max_gradient_norm: 1.0
  batch_size: 256
  faint_share: 0.1  # of the events with under 6 true signal hits, only this share is trained on
  side_tasks: &side_tasks  # the weights of two more losses, which only shape the encoder
    direction: 0.5  # the error in the cosine of the zenith
    hits: 0.1  # which of the attended hits are signal
  domain_batch_size: 16  # measured events in a step, and as many of Monte Carlo
  domain_classifier: [32, 16]
  gpu_batch_factor: 1  # on a GPU, both batch sizes are multiplied by this, and lr by its root

noise_filter:
  architecture:
    embedding: {kind: lightcone, best_hits: 512, screen: -4.5, pair_width: 16}  # the screen is a logit: 1%
    width: 32
    layers: 3
    heads: 2
    feed_forward: 64
    pre_norm: true
    activation: gelu
    pooling: mean
    head: [32]
  optimizer: *optimizer
  batch_size: 96
  faint_share: 0.3
  side_tasks: null
  domain_batch_size: 4
  domain_classifier: [32]
  gpu_batch_factor: 1  # with 4, its loss ends higher

nu_selection:
  architecture:
    embedding: {kind: lightcone, best_hits: 64, screen: null, pair_width: 16}
    width: 32
    layers: 3
    heads: 2
    feed_forward: 64
    pre_norm: true
    activation: gelu
    pooling: attention
    head: [32]
    doubtful_hits: -2.5  # it sees the hits from this hit_logit on, which is 8%; null is the noise filter's threshold
    veto: true  # a second head stops flashes; without it, they are one more background of the first
  optimizer: *optimizer
  batch_size: 256
  faint_share: 1.0
  side_tasks: *side_tasks
  domain_batch_size: 16
  domain_classifier: [32, 16]
  gpu_batch_factor: 4

reconstruction:
  architecture:
    embedding: {kind: lightcone, best_hits: 48, screen: null, pair_width: 16}
    width: 48
    layers: 2
    heads: 2
    feed_forward: 96
    pre_norm: true
    activation: gelu
    pooling: attention
    head: [64]  # of the errors and the energy
    doubtful_hits: -1.0
  optimizer: {<<: *optimizer, lr: 6.0e-3}
  batch_size: 256
  faint_share: 0.2
  side_tasks: null
  domain_batch_size: 4
  domain_classifier: [32]
  gpu_batch_factor: 4
