# Your own events. Each sample is a file, folder, glob or list, with :name for a tree or group.
simulated: false
eas: null
nu_atm: null
nu_cosm: null
noise: null  # triggers on noise alone, flashes and two EAS in one window; without files, training simulates them
flash: null
double_eas: null
exp: null  # measured events; without them there is no domain adaptation
events:  # about so many at most are drawn, evenly from all files; a million take 2.2 GB of the cache
  eas: 1000000
  nu_atm: 500000
  nu_cosm: 500000
  exp: 500000

# ANAIS-112
neutron: null
blank: null
background: null
