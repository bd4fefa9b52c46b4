# Gives the muon's direction and energy, with their errors, from the hits that the noise filter keeps.
events: 120000  # labelled events to train on, counting repeats
mixture: {eas: 1, nu_atm: 5, nu_cosm: 4}  # without EAS, it would take every muon to be going up
weighted: false  # true puts the events' weights into the loss, with a mean of 1 in each class
energy: auto  # the truth to learn: muon_energy, or energy, which is the primary's; auto takes the first that there is
t_res_weight: 3.0  # of a loss on the hits' true time residuals, which shows the fit where the track lies
min_hits: 4  # events that keep fewer are neither trained on nor reconstructed
augmentation:
  sigma: [0.05, 0.0, 0.0, 0.0, 0.0]  # Gaussian noise on q (p.e.), t (ns), x, y, z (m); it would widen the errors
  rotate: true  # in azimuth
da:
  max_lambda: 0.0  # the errors can only grow with a timing spread that the encoder is allowed to see
  weight: 1.0  # of the domain loss
  mixture: {eas: 1, nu_atm: 0, nu_cosm: 0}  # the Monte Carlo that is set against measured events
selection: h8s3  # on the kept hits; the closing table's figures are given there
