# The first six strings of KM3NeT/ORCA. The geometry is enough to train and score on its files, but not to simulate.
name: orca6
geometry:
  strings:  # (x, y) in m
    - [431.2, 583.6]
    - [442.4, 567.6]
    - [454.1, 583.3]
    - [464.3, 565.1]
    - [474.1, 583.7]
    - [484.4, 565.0]
  modules_per_string: 18
  spacing: 9.5  # m
centre: [458.4, 574.7, 113.5]  # m, in the frame of the files
