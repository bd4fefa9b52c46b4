events:  # of more, about so many are drawn, evenly from all files; each model keeps about 40 bytes of an event
  eas: 50000000
  nu_atm: 5000000
  nu_cosm: 5000000
  exp: 50000000
