# One cluster of Baikal-GVD.
name: baikal
geometry:
  strings:  # (x, y) in m, in channel order
    - [-58.67, -4.28]
    - [-41.63, 44.30]
    - [10.50, 58.09]
    - [49.32, 30.90]
    - [53.10, -21.41]
    - [19.42, -57.28]
    - [-33.25, -49.43]
    - [1.21, -0.88]
  modules_per_string: 36
  spacing: 15.0  # m
