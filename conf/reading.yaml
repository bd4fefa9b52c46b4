# What every command that reads events has.
format: null  # a column map, shipped or a YAML file; null recognises Baikal-GVD's layouts and our own
detector: null  # shipped or a YAML file; null is the format's, or baikal
exclude:
  runs: []  # as 31, 31-40 or s2020_c04_r0031; one that matches nothing is an error
  channels: []  # as 17 or 72-107, or s2020_c04_r0031:17 for one run
