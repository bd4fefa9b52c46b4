# What every command that reads events has.
format: null  # a column map, shipped or a YAML file; null recognises Baikal-GVD's layouts and our own
detector: null  # shipped or a YAML file; null is the format's, or baikal
exclude:
  runs: []  # as 31 or s2020_c04_r0031
  channels: []  # as 17, or s2020_c04_r0031:17 for one run
