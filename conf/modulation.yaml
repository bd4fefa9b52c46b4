defaults:
  - command
  - _self_

input: ???  # a table of rates (day, detector, counts, exposure), or one or more folders of ANAIS predictions
energy: [1.0, 6.0]  # the range in keV of the events to count, or that a table's counts come from
blind: false  # true hides the amplitude and all that would reveal it

# For predictions alone:
live_times: null  # for predictions: a table of start, stop (s since 1970), and optionally detector and live_fraction
hits: single  # single, or multiple for the control sample, in which dark matter gives no signal
mass: null  # each module's mass in kg, or a list by module; null takes the model's
bin_days: 10.0
allow_fixed_gain: false  # true takes predictions that were not calibrated by period

period: 365.25  # days
phase: 152.5  # the day of the maximum, counted from 1 January

# Each detector's own: exponentials with these lifetimes in days, and a polynomial of this degree (null for none).
# Together these follow anything from short-lived activation to tritium (6,500 days) and lead-210.
background: {lifetimes: [100.0, 1000.0, 6500.0], degree: 0}
other_backgrounds:  # the fit is repeated with each, to show how far the amplitude moves
  - {lifetimes: [100.0, 500.0, 3000.0], degree: 0}
  - {lifetimes: [100.0, 500.0, 3000.0], degree: 1}
  - {lifetimes: [1500.0], degree: 0}
  - {lifetimes: [], degree: 3}

dama:  # DAMA/LIBRA's amplitudes in counts/keV/kg/day: check them against the release that you test
  - {energy: [1.0, 6.0], amplitude: 0.0105, error: 0.0011}
  - {energy: [2.0, 6.0], amplitude: 0.0102, error: 0.0008}

hydra:
  help:
    header: "gvdnn modulation: fit an annual modulation to the rates of NaI(Tl) detectors."
