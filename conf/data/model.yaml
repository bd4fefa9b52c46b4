# For evaluate: the files that the model was trained on, or else the simulator.
simulated: null
events: {eas: null, nu_atm: null, nu_cosm: null, exp: null}  # null is the number in conf/evaluation/
