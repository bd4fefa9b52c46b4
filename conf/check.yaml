defaults:
  - command
  - reading
  - _self_

input: ???  # a file, folder, glob or list, with :name for a tree or group

hydra:
  help:
    header: "gvdnn check: say what files hold, and look for detector faults and wrong units."
