# Your own events. Each sample is a file, folder, glob or list, with :name for a tree or group.
simulated: false
eas: null
nu_atm: null
nu_cosm: null
exp: null  # measured events; without them there is no domain adaptation

# ANAIS-112
neutron: null
blank: null
background: null
