# One cluster of Baikal-GVD.
name: baikal
geometry:
  strings:  # (x, y) in m, in channel order
    - [-58.67, -4.28]
    - [-41.63, 44.30]
    - [10.50, 58.09]
    - [49.32, 30.90]
    - [53.10, -21.41]
    - [19.42, -57.28]
    - [-33.25, -49.43]
    - [1.21, -0.88]
  modules_per_string: 36
  spacing: 15.0  # m

# Only sky positions need this. It follows an unofficial program, so check it against the collaboration's own.
site:
  telescope: Baikal-GVD  # as alerts name it
  latitude: 51.768  # degrees north
  longitude: 104.399  # degrees east
  x_bearing: 90.0  # degrees from true north towards east: x points east,
  y_bearing: 0.0  # and y north; z is always up
  clock_ahead: 0.0  # s by which the time stamps are ahead of Unix time (UTC), such as 37 for a TAI clock

# Only simulation needs the rest.
water:
  depth: 1006.0  # m, of the cluster's centre
  phase_index: 1.33  # sets the Cherenkov angle
  group_index: 1.37  # sets the speed of light
  # N(rho), a sum of amplitude * exp(-rho / length): what is left of a muon's light at rho m from its track.
  # It folds in absorption (22 m at the best wavelength) and the dimming by scattering.
  transmission: [[0.0652, 5.7], [0.0389, 12.9]]
  reach: 150.0  # m; no light goes further
modules:
  light_yield: 557.4  # a bare muon gives a mean of light_yield * A(c) * N(rho) / rho p.e.
  acceptance: [0.3082, -0.54192, 0.19831, 0.04912]  # A(c), from the constant term up; c = -1 is light from below
  time_jitter: 3.0  # ns
  charge_spread: 0.33  # p.e. for one photoelectron, and growing as the root of their number
  integration: 20.0  # ns; light this soon after a pulse's start adds to it
  merging: 65.0  # ns; after the trigger, a pulse this soon after another overlaps with it, and both make one hit
  saturation: 2000.0  # p.e.
  dead_share: [0.06, 0.36]  # each event is from another period, with a share of dead modules in this range
  dead_channels: []  # dead in every event
  noise_rate: 61.0  # kHz, the mean over live modules
  noise_top_to_bottom: 2.0
  noise_charges:  # p.e., and the share of noise pulses above that; a power law between the points
    [[0.1, 1.0], [0.31, 0.95], [0.6, 0.82], [0.8, 0.66], [0.97, 0.5], [1.2, 0.3], [1.5, 0.12], [2.2, 0.016], [4.5, 0.002], [100.0, 1.0e-6]]
trigger:
  high: 4.5  # p.e. on one module,
  low: 1.5  # and p.e. on its neighbour
  coincidence: 100.0  # ns
  section: 12  # modules; neighbours in different sections do not trigger
  window: 5000.0  # ns, with the trigger in the middle
