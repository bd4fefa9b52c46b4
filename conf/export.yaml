defaults:
  - command
  - _self_

model: ???  # a model folder, or pretrained

hydra:
  help:
    header: "gvdnn export: write each stage as an ONNX graph that takes raw hits, and check it against torch."
