defaults:
  - command
  - sampling
  - data: model  # or simulated; naming a sample, as in data.eas=, chooses files
  - optional evaluation@data: ${data}  # how many events
  - simulation: default
  - logger: wandb
  - _self_

model: ???  # a model folder, pretrained, or a list [a,b] of them to put side by side
calibration: null  # tunes the Monte Carlo: a file from gvdnn calibrate, or none; null takes each model's own
seed: 1  # the seed of the simulator; training uses 0, and what a model has seen is left out with any seed
device: auto  # where the networks run: auto, cpu, cuda or cuda:1
allow_unfamiliar: false  # true evaluates events that are plainly unlike those that the model was trained on

data:
  known: null  # neutrino candidates that another analysis has found

suppressions: [1.0e+1, 1.0e+2, 1.0e+3, 1.0e+4, 1.0e+5, 1.0e+6]  # working points, as suppressions of EAS
recalls: [0.9, 0.99, 0.999]  # working points, as fractions of the selected neutrinos
run_suppression: 1.0e+2  # the working point at which runs and clusters are compared
neutrino_weights: true  # false counts every neutrino alike, as training does

exposure:
  live_days: null  # a live time, for which the report gives the expected numbers of events
  rates_hz: {eas: null, nu_atm: null, nu_cosm: null}  # the rates of triggers; null takes the rate from the events' live time

systematics:  # with a calibration, the report gives the band that its errors imply
  scan: []  # distortions to scan through all stages, or all
  strengths:  # conf/simulation/default.yaml says what they mean
    time_smear_ns: [0, 10, 20, 30, 40]
    scattering_delay_ns_per_m: [0, 0.25, 0.5, 1]
    charge_scale: [0.8, 0.9, 1, 1.1, 1.2]
    light_yield: [0.8, 0.9, 1, 1.1, 1.2]
    noise_scale: [0.5, 0.75, 1, 1.5]
    noise_spread: [0, 0.25, 0.5]
    repeated_pulses: [0, 0.1, 0.2, 0.4]
    afterpulses: [0, 0.02, 0.05]
    dead_share: [0, 0.1, 0.2]
    efficiency_spread: [0, 0.1, 0.2]
    tilt_degrees: [0, 0.5, 1]
  suppression: 1.0e+3  # the working point at which the last stage's fake rate is followed
  events: {eas: 30000, nu_atm: 3000, nu_cosm: 3000}  # at most so many are held in memory, at 4 kB each

extra_backgrounds: {noise: 0.2, flash: 0.02, double_eas: 0.02}  # triggers to simulate for each EAS
pseudo_neutrinos: 15000  # neutrinos to simulate as pseudo-data, which otherwise holds almost none
sizes:  # figures that need hits rest on at most so many selected events of each sample, drawn evenly
  hits: 10000  # hit precision, recall and |t_res|
  fits: 400  # scan-fit and the angular error
  probe: 5000  # the domain probe, and hit scores in data
candidates: 1000  # so many of the highest candidates in the data are listed
sheets: 25  # so many of the highest candidates are drawn
umap: false  # true maps the latent vectors, which needs pip install '.[umap]' and about a minute

hydra:
  help:
    header: "gvdnn evaluate: measure how well a model selects neutrinos, and write <output>/report.html."
