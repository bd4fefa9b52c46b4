events:  # of more, about so many are drawn, evenly from all files; a million take about 50 MB for each model
  eas: 50000000
  nu_atm: 5000000
  nu_cosm: 5000000
  exp: 50000000
