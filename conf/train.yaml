defaults:
  - command
  - sampling
  - data: simulated
  - simulation: default
  - stages@stages.eas_suppression: eas_suppression
  - stages@stages.noise_filter: noise_filter
  - stages@stages.nu_selection: nu_selection
  - optional stages@stages.reconstruction: reconstruction
  - stages@stages.anais: anais
  - encoder: lightcone
  - trainer: default
  - callbacks: none
  - logger: wandb
  - _self_
  - experiment: null

stage: all  # eas_suppression | noise_filter | nu_selection | reconstruction | all | anais
upstream: null  # a model whose earlier stages are kept; without it, nu_selection first trains a noise filter
calibration: null  # a file from gvdnn calibrate; it distorts the Monte Carlo, for training and thresholds alike
distort:  # a share of the training events is distorted, by strengths that are drawn evenly from these ranges
  share: 0.0
  ranges:  # conf/simulation/default.yaml says what they mean; null leaves one out
    noise_scale: [0.5, 1.3]
    light_yield: [0.85, 1.3]
    scattering_delay_ns_per_m: [0.0, 0.5]
    repeated_pulses: [0.0, 0.2]
    dead_share: [0.0, 0.1]
    afterpulses: [0.0, 0.04]
    charge_scale: [0.9, 1.15]
    time_smear_ns: [0.0, 36.0]
    tilt_degrees: [0.0, 0.5]
init:  # fine-tuning
  model: null  # each stage starts from the same stage of this model,
  stage: null  # or from this one stage's encoder
  freeze: false  # true trains only the head; all trains only the first stage's early exit
seed: 0
rank_by: loss  # what a sweep makes small: the last stage's loss at its threshold, or its `agreement` with data.exp

data:
  # The simulator adds triggers on noise alone, flashes and two EAS in one window, also to your own Monte Carlo.
  extra_backgrounds: true

da:
  max_lambda: null  # overrides each stage's own
  # Both domain samples need so many hits that light links to two others. Most measured triggers are noise alone,
  # which Monte Carlo lacks, and without a cut adaptation would teach the encoder that noise is a muon.
  min_clustered_hits: 5

hydra:
  help:
    header: "gvdnn train: train the networks on Monte Carlo, adapt them to measured events, and write <output>/model."
