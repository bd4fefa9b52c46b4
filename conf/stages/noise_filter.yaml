# Tells Cherenkov light from noise, hit by hit, and estimates each hit's |t_res|.
events: 180000  # labelled events to train on, counting repeats
mixture: {eas: 2, nu_atm: 1, nu_cosm: 1}
weighted: false  # true puts the events' weights into the loss, with a mean of 1 in each class
loss: cross_entropy  # focal, or a loss that you have registered
loss_options: {}
t_res_weight: 0.5  # the paper's k1
t_res_knee: 15.0  # ns; larger errors count logarithmically
augmentation:
  sigma: [0.0, 0.0, 0.0, 0.0, 0.0]  # Gaussian noise on q (p.e.), t (ns), x, y, z (m)
  rotate: false
da:
  max_lambda: 1.0
  weight: 1.0e-3  # of the domain loss: the paper's k2
  mixture: ${..mixture}  # the Monte Carlo that is set against measured events
selection: h8s2  # on true hits; figures are quoted after it
threshold: 0.8  # the signal probability from which a hit goes on to nu_selection
