# What the simulator sends through the detector. docs/simulation.md says which values were tuned, and to what.
# Energies are in GeV, lengths in m and angles in degrees. Zenith is the direction of motion: below 90 is up-going.
eas:
  zenith: [90.0, 180.0]
  energy: [2.0e2, 1.0e8]  # of the nucleus
  flux: 0.95e-4  # nuclei per m^2, s, sr and GeV at 1 TeV; lower than in nature, since yield_cutoff is
  nuclei:  # mass number, abundance at 1 TeV, spectral index
    [[1, 0.38, 2.66], [4, 0.3, 2.58], [18, 0.195, 2.64], [56, 0.125, 2.63]]
  knee: 3.0e6  # of protons; it grows with the nucleus's charge
  knee_steepening: 0.45  # added to the index above the knee
  yield_cutoff: 1.5  # how fast muons get rare as their energy nears a nucleon's: the power of (1 - x)
  max_muons: 400
  separation: 26.0  # the median distance between two muons of a bundle, before the trigger
  horizon: false  # true draws more bundles near the horizon, and gives them weights that restore the spectrum
  horizon_boost:  # a zenith, and how many times more
    [[92.0, 3.0e7], [94.0, 3.0e4], [96.0, 1.0e3], [100.0, 80.0], [105.0, 25.0], [115.0, 8.0], [130.0, 1.0]]

nu_atm:
  zenith: [0.0, 90.0]
  energy: [20.0, 1.0e5]
  # The flux is flux * (E / 1 TeV)^-spectral_index * the sum over mesons of share / (cos(zenith) + critical / E).
  flux: 3.52e-7  # neutrinos and antineutrinos per m^2, s, sr and GeV
  spectral_index: 3.7
  mesons: [[0.086, 11.6], [0.914, 530.0]]  # share and critical energy, fitted to Honda 2006; [] is isotropic
  cascade_share: [0.0, 0.85]  # of the neutrino's energy, left at the vertex

nu_cosm:
  zenith: [0.0, 90.0]
  energy: [1.0e2, 1.0e7]
  flux: 6.3e-10  # 1.44e-14 at 100 TeV, about as IceCube measures
  spectral_index: 2.32
  mesons: []
  cascade_share: [0.45, 0.74]

noise:  # triggers on noise alone
  scale: 0.7  # the median factor on the detector's noise rate
  spread: 0.3  # the sigma of that factor's logarithm, from one period to another

flash:  # of LEDs and lasers
  energy: [1.0, 1.0e8]  # of a shower that gives as much light; the flashes are spread evenly in its logarithm
  margin: 100.0  # round the cluster, within which they can be
  module_share: 0.5  # of the flashes come from a module, and the others from anywhere
  beam_share: 0.5  # of the flashes are directed, and the others isotropic
  beam_width: [5.0, 120.0]  # the full width at half maximum
  per_day: 1.0  # flashes that trigger in a physics run; no figure is public, so set your own

muons:
  ionisation: 0.24  # GeV/m
  radiation: 3.5e-4  # the mean share of the energy lost per m on the way to the cluster, where no showers are drawn
  straggling: 0.28  # how unevenly EAS muons lose it: the variance of the e-foldings lost, over their mean
  min_shower: 2.0
  showers:  # a share of the muon's energy, and the showers per km that take more; a power law between the points
    [[2.0e-8, 900.0], [2.0e-5, 190.0], [2.0e-3, 20.0], [0.02, 5.0], [0.1, 0.5], [1.0, 0.02]]
  shower_light: 5.3  # m of bare muon track that shine like 1 GeV of shower

# The trigger is not tried on a module whose chance of a high pulse is below this. 0 tries all, and is slow.
negligible: 0.01

# Pseudo-data: how sample=exp differs from the labelled samples. What is not noise or a neutrino is EAS.
exp:
  noise_share: 0.7  # of triggers
  nu_atm_share: 1.0e-5
  nu_cosm_share: 0.0
  detector_seed: 0  # decides which way each string leans, and which modules are weak or dead
  distortions:
    noise_scale: 0.7  # a factor on the number of noise hits
    noise_spread: 0.245  # the sigma of the logarithm of a further factor, for each event
    light_yield: 1.16  # a factor on the charge of signal hits
    scattering_delay_ns_per_m: 0.1  # the mean delay of a signal hit, for each m from the track
    repeated_pulses: 0.05  # the chance that a signal hit is followed by a second one
    dead_share: 0.0  # of the modules, dead in every event, besides the detector's own
    efficiency_spread: 0.05  # a module loses a share of its light: the size of a Gaussian with this sigma
    afterpulses: 0.02  # the chance of one, for each p.e.
    charge_scale: 1.04  # gain: a factor on every hit's charge
    time_smear_ns: 29.0  # the sigma of a Gaussian, for every hit
    tilt_degrees: 0.25  # of every string
