# Removes most air showers (EAS) from the raw hits, and keeps nearly all neutrinos.
events: 500000  # labelled events to train on, counting repeats
# Extra backgrounds are left to the last stage: flashes look like neutrino cascades, and here they cost EAS suppression.
mixture: {eas: 2, nu_atm: 1, nu_cosm: 1, noise: 0, flash: 0, double_eas: 0}
weighted: false  # true puts the events' weights into the loss, with a mean of 1 in each class
loss: focal  # cross_entropy, or a loss that you have registered
loss_options: {}
focal_gamma: 2.0
min_true_hits: 6  # a neutrino with fewer true signal hits counts as background
augmentation:
  sigma: [0.05, 5.0, 1.0, 1.0, 2.0]  # Gaussian noise on q (p.e.), t (ns), x, y, z (m)
  rotate: true  # in azimuth
da:
  max_lambda: 0.05  # the paper's
  weight: 1.0  # of the domain loss
  mixture: {eas: 1, nu_atm: 0, nu_cosm: 0}  # the Monte Carlo that is set against measured events
selection: h8s2  # on true hits
recall: 0.99  # of the neutrinos that pass the selection; it sets the threshold
