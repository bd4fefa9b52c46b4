# What `gvdnn <verb> --help` shows below that verb's hydra.help.header: examples, and the settings that most users need.
# A bare key gets the default and the comment that stand on its line in conf/. A pair gives a key that has no such line.
# A verb without `settings` shows every top-level key of its own file that has a comment.
check:
  examples: [input=runs, input=runs model=run1/model, input=waveforms format=anais]
  settings: [input, model, allow_unfamiliar, format, detector, exclude.runs, exclude.channels]

calibrate:
  examples: ["data.eas=mc.h5:muatm data.exp=runs output=fit"]
  settings:
    - data.eas=FILES: Monte Carlo of air showers; without any files, the simulator supplies the events
    - data.exp=FILES: measured events
    - data.events.eas=N: the number of events to draw from the files; data.events.exp is the same for measured ones
    - model
    - exclude.runs
    - exclude.channels

train:
  examples:
    - experiment=quick
    - data.eas=mc.h5:muatm data.nu_atm=mc.h5:nuatm data.nu_cosm=mc.h5:nue2 data.exp=runs output=run1
    - stage=anais
  settings:
    - stage
    - data.eas=FILES: Monte Carlo of air showers; without any files, the simulator supplies the events
    - &nu_atm {data.nu_atm=FILES: Monte Carlo of atmospheric neutrinos}
    - &nu_cosm {data.nu_cosm=FILES: Monte Carlo of astrophysical neutrinos}
    - data.exp=FILES: measured events, which the networks are adapted to
    - &events {data.events.eas=N: "the number of events to draw or simulate; each sample has such a key"}
    - calibration
    - experiment=NAME: a recipe, such as quick (a first look), full (for physics) or paper (the published networks)
    - stages.nu_selection.events=N: the number of events to train on, counting repeats; each stage has such a key
    - upstream
    - init.model=MODEL: a model to fine-tune, such as pretrained
    - trainer.devices=N: the number of GPUs
    - logger.mode=online: sends the logs to W&B; by default they stay on this machine
    - exclude.runs
    - exclude.channels
    - stage.KEY=VALUE: short for stages.<the chosen stage>.KEY

predict:
  examples: [model=pretrained input=runs output=scores, "model=run1/model input=mc.h5:muatm cascade=false"]
  settings: [model, input, cascade, hits, root, dask, device, allow_unfamiliar, format, exclude.runs, exclude.channels]

evaluate:
  examples: [model=run1/model output=report, "model='[run1/model,pretrained]' data.eas=mc.h5:muatm data.nu_atm=mc.h5:nuatm"]
  settings:
    - model
    - data.eas=FILES: Monte Carlo of air showers; without any files, the model's own are used, or else the simulator
    - *nu_atm
    - *nu_cosm
    - data.exp=FILES: measured events, which the Monte Carlo is compared with
    - *events
    - calibration
    - exposure.live_days
    - systematics.scan
    - exclude.runs
    - exclude.channels

candidates:
  examples: [input=scores output=sky, "input='[scores-2020,scores-2021]' model=tight/model"]
  settings: [input, model, threshold, sheets, alerts, detector]

threshold:
  examples:
    - model=run1/model data.eas=mc.h5:muatm data.nu_atm=mc.h5:nuatm output=tight
    - model=tight/model suppression=null data.eas=fresh.h5:muatm output=proof
  settings:
    - model
    - suppression
    - data.eas=FILES: Monte Carlo of air showers, or a folder of its predictions; without any files, they are simulated
    - *nu_atm
    - data.events.eas=N: the number of triggers to simulate
    - calibration
    - dask

export:
  examples: [model=run1/model output=graphs]

simulate:
  examples: [sample=nu_atm events=10000 output=events, sample=exp observation.start=2020-06-01, sample=anais]
  settings:
    - sample
    - events=N: the number of triggers
    - seed
    - detector
    - observation.start
    - anais.run=KIND: with sample=anais, the kind of run, which is background, neutron or blank

modulation:
  examples: [input=rates.csv, input=scores live_times=live.csv blind=true]
  settings: [input, energy, blind, live_times, hits, mass]
