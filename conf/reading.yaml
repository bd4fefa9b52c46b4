# What every command that reads events has.
format: null  # km3net, prometheus or a YAML file that names your columns; null recognises Baikal-GVD's files
detector: null  # baikal, orca6 or a YAML file that describes yours; null takes the format's, or else baikal
exclude:
  runs: []  # runs to leave out, such as [31,35-40,s2020_c04_r0031]; each must match something
  channels: []  # channels whose hits are dropped, such as [17,72-107], or [s2020_c04_r0031:17] in one run
