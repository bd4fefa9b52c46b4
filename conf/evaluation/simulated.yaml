events:  # triggers to simulate
  eas: 100000
  nu_atm: 30000
  nu_cosm: 10000
  exp: 60000  # pseudo-data; 0 for none
