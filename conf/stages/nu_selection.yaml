# Picks neutrino candidates, from the hits that the noise filter keeps.
events: 300000  # labelled events to train on, counting repeats
mixture: {eas: 2, nu_atm: 1, nu_cosm: 1, noise: 0.02, flash: 0.6, double_eas: 0.1}
mining:  # hard negatives: of long streams, the events that the first stage takes for neutrinos
  events: 0  # EAS to stream; their training events then count as seen, and cannot set a threshold
  inclined: 0  # further EAS to simulate within 35 degrees of the horizon, where most false candidates come from
  noise: null  # triggers on noise alone to stream, from data.noise or else the simulator; null is as many as the EAS sample has
  share: 0.15  # of each stream's hard events in a batch, beside the mixture
weighted: false  # true puts the events' weights into the loss, with a mean of 1 in each class
loss: focal  # cross_entropy, or a loss that you have registered
loss_options: {}
focal_gamma: 2.0
min_true_hits: 0  # a neutrino with fewer true signal hits counts as background
min_hits: 5  # events that keep fewer are neither trained on nor scored
augmentation:
  sigma: [0.05, 5.0, 1.0, 1.0, 2.0]  # Gaussian noise on q (p.e.), t (ns), x, y, z (m)
  rotate: true  # in azimuth
da:
  max_lambda: 0.01  # the paper's
  weight: 1.0  # of the domain loss
  mixture: {eas: 1, nu_atm: 0, nu_cosm: 0}  # the Monte Carlo that is set against measured events
selection: h5s1  # hits and strings that a candidate needs, of the hits that the noise filter keeps
suppression: 1.0e+6  # EAS at h8s3 for each false candidate; it sets the threshold
