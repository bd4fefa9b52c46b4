# A model of ANAIS-112's pulses. The experiment has published no waveforms: beyond the digitiser, the light yield and
# the kinds of noise, these values are assumptions. A pair is a range from which each event draws its value.
modules: 9
start: 2017-08-03
live_fraction: 1.0  # of the time; a small one spreads few events over years
light_yield: 15.0  # photoelectrons per keV within the record
onset: [245.0, 255.0]  # ns, of the first photoelectron
coincidence: 200.0  # ns between the two PMTs' first photoelectrons
muon_rate: 0.03  # Hz in the veto

pmt:
  height: 3.0  # mV, of a mean photoelectron
  width: 12.0  # ns at half height
  spread: 0.4  # of its charge
  gain_spread: 0.1  # the PMTs' gains lie within this share of the mean
  gain_drift: 0.0  # the relative amplitude of a seasonal change, which is highest on 2 June
  jitter: 2.0  # ns
  afterpulses: 0.02  # per photoelectron,
  afterpulse_delay: [100.0, 1000.0]  # ns later
  dark_rate: 1000.0  # Hz
  baseline_rms: [0.3, 0.5]  # mV

scintillation:
  decay: 230.0  # ns
  slow_decay: 1200.0
  slow_share: 0.15
  sharing: [0.5, 0.56]  # of the light, in the nearer PMT
  energy: [0.5, 8.0]  # keV
  rate: 3.0  # counts/keV/kg/day in a background run, flat
  modulation: 0.0  # the amplitude in its single hits, in the same unit, and highest on 2 June
  mass: 12.5  # kg
  multiple_hits: 0.1  # share in a background run

neutrons:
  rate: 300000.0  # per module and day
  mean_energy: 2.5  # keV, exponential
  multiple_hits: 0.6
  delayed: 0.1  # share of the multiple hits that start late,
  delay: 200.0  # by so many ns on average

# Light that is not scintillation: a flash, and a glow that decays. Rates and sizes are set by what the paper reports:
# fast events dominate the blank module, and the old cuts leave a 50% excess at 1-2 keV and little above.
#   rate            per module and day, before the coincidence
#   size            mean number of photoelectrons, exponential
#   flash           share of the light in the flash
#   flash_sharing   share of the flash, and
#   glow_sharing    of the glow, in the nearer PMT
#   decay           ns, of the glow; drawn evenly in its logarithm
noise:
  cherenkov:
    {rate: 3000.0, size: 20.0, flash: [0.8, 1.0], flash_sharing: [0.6, 0.95], glow_sharing: [0.5, 0.9], decay: [20.0, 300.0]}
  asymmetric:
    {rate: 2000.0, size: 7.0, flash: [0.0, 0.5], flash_sharing: [0.85, 0.98], glow_sharing: [0.85, 0.98], decay: [50.0, 1000.0]}
  lookalike:
    {rate: 1700.0, size: 5.5, flash: [0.0, 0.5], flash_sharing: [0.6, 0.95], glow_sharing: [0.5, 0.8], decay: [50.0, 1000.0]}
dark_coincidences: 100.0  # per module and day
pickup: {rate: 100.0, amplitude: [1.0, 5.0], frequency: [2.0, 50.0]}  # mV, MHz
muon_tails: {rate: 100.0, size: 10.0, decay: 0.1}  # photoelectrons in the record; s after the muon
