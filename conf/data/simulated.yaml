# The built-in simulator supplies the events.
simulated: true
events:  # triggers to simulate: 70% train, 15% validate and 15% test
  eas: 300000
  nu_atm: 100000
  nu_cosm: 100000
  exp: 60000  # pseudo-data; 0 turns domain adaptation off
