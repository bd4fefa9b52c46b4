# What the Baikal-GVD simulator sends through the detector. Energies are in GeV, lengths in m and angles in degrees.
# Zenith is the direction of motion: below 90 is up-going.
eas:
  zenith: [94.0, 180.0]
  energy: [3.0e2, 1.0e8]  # of the nucleus
  nuclei: [[1, 0.4], [4, 0.3], [14, 0.15], [56, 0.15]]  # mass number, and share at equal energy below the knee
  spectral_index: 2.7
  knee: 4.0e6  # of protons; it grows with the nucleus's charge
  knee_steepening: 0.4
  max_muons: 400
  separation: 23.0  # the median distance between two muons of a bundle
  horizon: false  # true draws more bundles near the horizon, and their weights restore the spectrum
  horizon_boost: [[94.0, 3000.0], [100.0, 300.0], [110.0, 15.0], [125.0, 1.0]]  # zenith, and how many times more

nu_atm:
  zenith: [0.0, 90.0]
  energy: [20.0, 1.0e5]
  spectral_index: 3.7
  cascade_share: [0.0, 0.0]  # of the neutrino's energy, left at the vertex

nu_cosm:
  zenith: [0.0, 90.0]
  energy: [1.0e2, 1.0e6]
  spectral_index: 2.0
  cascade_share: [0.45, 0.74]

muons:
  ionisation: 0.24  # GeV/m
  radiation: 3.4e-4  # share of the energy lost per m on the way to the detector, where no showers are drawn
  min_shower: 2.0
  # A share of the muon's energy, and the showers per km that take more than that; a power law between the points.
  showers: [[2.0e-8, 900.0], [2.0e-5, 190.0], [2.0e-3, 20.0], [0.02, 5.0], [0.1, 0.5], [1.0, 0.02]]
  shower_light: 4.2  # m of bare muon track that shine like 1 GeV of shower

# A module is not asked whether it triggers if its chance to do so is below this. 0 asks them all, and is slow.
negligible: 2.0e-3

# Pseudo-data: how sample=exp differs from the labelled samples.
exp:
  noise_share: 0.7  # of triggers
  nu_atm_share: 1.0e-5
  nu_cosm_share: 0.0
  detector_seed: 0  # decides which way each string leans, and which modules are weak or dead
  distortions:
    time_smear_ns: 29.0
    scattering_delay_ns_per_m: 0.1
    charge_scale: 1.04
    light_yield: 1.08
    noise_scale: 0.75
    repeated_pulses: 0.1
    afterpulses: 0.005
    tilt_degrees: 0.25
    efficiency_spread: 0.05
    dead_share: 0.0
